"""Share buffers and images between compute and graphics APIs, without a trip through host memory.

Everything public is in `__all__`.
"""

from ._core.errors import (
    ContextError,
    DriverError,
    Error,
    FallbackWarning,
    StateError,
    Unsupported,
    WaitTimeout,
)
from ._core.natives import GLBuffer, GLFramebuffer, GLRenderbuffer, GLTexture
from ._resources.create import buffer, image, share, stats
from ._resources.devices import Device, device, devices
from ._resources.pointer import from_pointer
from ._resources.resource import Buffer, Image, access
from ._routes.route import Route

__version__ = "0.1.0"

__all__ = [
    "Buffer",
    "ContextError",
    "Device",
    "DriverError",
    "Error",
    "FallbackWarning",
    "GLBuffer",
    "GLFramebuffer",
    "GLRenderbuffer",
    "GLTexture",
    "Image",
    "Route",
    "StateError",
    "Unsupported",
    "WaitTimeout",
    "access",
    "buffer",
    "device",
    "devices",
    "from_pointer",
    "image",
    "share",
    "stats",
]

# Tracebacks and pickles then use the public names.
for _name in __all__:
    globals()[_name].__module__ = __name__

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
from ._core.handles import Handle
from ._core.natives import GLBuffer, GLFramebuffer, GLRenderbuffer, GLTexture
from ._core.vulkan_natives import VulkanBuffer, VulkanImage
from ._resources.create import buffer, image, stats
from ._resources.device import Device
from ._resources.devices import device, devices
from ._resources.importing import from_handle
from ._resources.pointer import from_pointer
from ._resources.resource import Buffer, Image, access
from ._resources.sharing import share
from ._resources.vulkan_device import VulkanDevice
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
    "Handle",
    "Image",
    "Route",
    "StateError",
    "Unsupported",
    "VulkanBuffer",
    "VulkanDevice",
    "VulkanImage",
    "WaitTimeout",
    "access",
    "buffer",
    "device",
    "devices",
    "from_handle",
    "from_pointer",
    "image",
    "share",
    "stats",
]

# Tracebacks and pickles then use the public names.
for _name in __all__:
    globals()[_name].__module__ = __name__

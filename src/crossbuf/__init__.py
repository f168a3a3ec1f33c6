"""Share buffers and images between compute and graphics APIs, without a trip through host memory.

Everything public is in `__all__`.
"""

import importlib
from typing import TYPE_CHECKING, Any

from ._adapters import register_adapter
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
from ._core.untraced import hide_from_tracer as _hide_from_tracer
from ._resources.adopting import share
from ._resources.create import buffer, image, stats
from ._resources.device import Device
from ._resources.devices import device, devices, egl_index
from ._resources.pointer import from_pointer
from ._resources.resource import Buffer, Image, access
from ._routes.route import Route

if TYPE_CHECKING:
    from ._adapters.yuv import YUV
    from ._core.d3d12_natives import D3D12Resource
    from ._core.vulkan_natives import VulkanBuffer, VulkanImage
    from ._feeds import Disconnected, Frame, Publisher, Subscriber, publish, subscribe
    from ._resources.arrayfire import connect_arrayfire
    from ._resources.batches import read, write
    from ._resources.d3d12_device import D3D12Device
    from ._resources.importing import from_handle
    from ._resources.timeline import timeline
    from ._resources.vulkan_device import VulkanDevice
    from ._resources.wgpu import connect_wgpu
    from ._viewer import Window, show

__version__ = "0.1.0"

__all__ = [
    "YUV",
    "Buffer",
    "ContextError",
    "D3D12Device",
    "D3D12Resource",
    "Device",
    "Disconnected",
    "DriverError",
    "Error",
    "FallbackWarning",
    "Frame",
    "GLBuffer",
    "GLFramebuffer",
    "GLRenderbuffer",
    "GLTexture",
    "Handle",
    "Image",
    "Publisher",
    "Route",
    "StateError",
    "Subscriber",
    "Unsupported",
    "VulkanBuffer",
    "VulkanDevice",
    "VulkanImage",
    "WaitTimeout",
    "Window",
    "access",
    "buffer",
    "connect_arrayfire",
    "connect_wgpu",
    "device",
    "devices",
    "egl_index",
    "from_handle",
    "from_pointer",
    "image",
    "publish",
    "read",
    "register_adapter",
    "share",
    "show",
    "stats",
    "subscribe",
    "timeline",
    "write",
]

# These load on first use, to keep the import short.
_LAZY = {
    **dict.fromkeys(("Disconnected", "Frame", "Publisher", "Subscriber", "publish", "subscribe"), "._feeds"),
    **dict.fromkeys(("Window", "show"), "._viewer"),
    **dict.fromkeys(("read", "write"), "._resources.batches"),
    "YUV": "._adapters.yuv",
    "VulkanDevice": "._resources.vulkan_device",
    "from_handle": "._resources.importing",
    "timeline": "._resources.timeline",
    "D3D12Device": "._resources.d3d12_device",
    "connect_arrayfire": "._resources.arrayfire",
    "connect_wgpu": "._resources.wgpu",
    "VulkanBuffer": "._core.vulkan_natives",
    "VulkanImage": "._core.vulkan_natives",
    "D3D12Resource": "._core.d3d12_natives",
}

# Tracebacks and pickles then use the public names.
for _name in set(__all__).difference(_LAZY):
    globals()[_name].__module__ = __name__

_hide_from_tracer()

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module 'crossbuf' has no attribute {name!r}")
        found = globals()[name] = getattr(importlib.import_module(_LAZY[name], __name__), name)
        found.__module__ = __name__
        _hide_from_tracer()
        return found


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

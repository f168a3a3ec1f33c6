"""`connect_wgpu`, which lets wgpu's objects stay on the device."""

from .._apis.wgpu import layer
from .._core.errors import FallbackWarning, Unsupported
from .._core.user_warnings import warn_user


def connect_wgpu() -> None:
    """Let wgpu, pygfx and fastplotlib share memory with other APIs, instead of copying through the host.

    Call it before wgpu's first adapter request, which importing fastplotlib makes. It can be repeated.
    It puts a Vulkan layer under wgpu's instance in this process, and leaves the environment and the disk as
    they were.

    If it comes too late, or the layer is not built for this system, it gives a `FallbackWarning`. Then, and
    on a device whose back end is not Vulkan, wgpu's objects are staged, and their route says why.

    Raises:
        Unsupported: wgpu is not installed.
    """
    try:
        from .._adapters.wgpu import around_instance_creation
    except ImportError as error:
        raise Unsupported(f"connect_wgpu needs the package wgpu: {error}") from None
    if obstacle := layer.connect(around_instance_creation):
        warn_user(f"wgpu's objects are copied through host memory: {obstacle}.", FallbackWarning)

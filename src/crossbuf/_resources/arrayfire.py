"""`connect_arrayfire`, which moves ArrayFire to the OpenCL context that shares with OpenGL."""

from .. import _apis
from .device import Device
from .devices import DeviceSpec, resolve


def connect_arrayfire(*, near: DeviceSpec = None) -> Device:
    """Make ArrayFire's OpenCL back end use the context that shares with OpenGL.

    Call it once the OpenGL context exists. Arrays made earlier stay in their own context, and still
    work, but may get a slower route. The call changes nothing on the CPU and CUDA back ends, or where
    no OpenCL driver shares with the OpenGL context.

    Args:
        near: The OpenGL device; by default, the current context.

    Returns:
        ArrayFire's active device and queue, for `guests=` and `route`.
    """
    from .._adapters.arrayfire_library import OPENCL, Library

    library = Library()
    if library.backend == OPENCL:
        graphics = resolve("opengl" if near is None else near, None)._context
        if not graphics.registrable:
            raise ValueError(f"near= is an OpenGL device, not {graphics}.")
        graphics.check()
        sharing = _apis.load("opencl").choose(graphics)
        if sharing.registrar and sharing.registrar.obstacle(graphics) is None:
            library.adopt_queue(sharing.native(sharing.default_queue))
    return Device(*library.active_queue())

"""Finds OpenCL devices, and makes contexts that share with OpenGL."""

from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

import pyopencl as cl

from ..._core.context import Context
from ..._core.errors import DriverError, Unsupported
from .binding import create, pyopencl_errors
from .context import CLContext, context_of, device_uuid, first_use
from .faults import prepare_for_gl
from .registration import device_for_gl, knows_system, sharing_properties

_plain: dict[Any, CLContext] = {}
_chosen: WeakKeyDictionary[Context, CLContext] = WeakKeyDictionary()


def _devices() -> list[Any]:
    devices = []
    with suppress(cl.Error):
        for platform in cl.get_platforms():
            with suppress(cl.Error):
                devices += platform.get_devices()
    if not devices:
        raise Unsupported(
            "OpenCL has no device. Install your GPU's driver or, on Debian, pocl-opencl-icd for the CPU."
        )
    return devices


def plain_context(device: Any) -> CLContext:
    if device not in _plain:
        with first_use, pyopencl_errors():
            if device not in _plain:
                _plain[device] = context_of(cl.Context([device]), device)
    return _plain[device]


def _sharing_context(device: Any, graphics: Context) -> CLContext | None:
    if graphics.gl_handles is None or not graphics.usable():
        return None
    if "cl_khr_gl_sharing" not in device.extensions.split() or not knows_system(graphics.gl_handles):
        return None
    properties = sharing_properties(device, graphics.gl_handles)
    try:
        if prepare_for_gl(device, graphics) or device_for_gl(device, properties) != device.int_ptr:
            return None
        handle = create("CreateContext", properties, 1, [device.int_ptr], 0, 0)
    except (DriverError, Unsupported):
        return None
    # Our reference is never released: doing so after the GL context has gone is undefined.
    return context_of(cl.Context.from_int_ptr(handle, True), device)


def contexts() -> list[Context]:
    return [plain_context(device) for device in _devices()]


def choose(near: Context | None) -> CLContext:
    if isinstance(near, CLContext):
        return near
    if near is not None and near in _chosen:
        return _chosen[near]
    devices = _devices()

    def preference(device: Any) -> tuple[bool, bool]:
        same_gpu = near is not None and near.uuid is not None and device_uuid(device) == near.uuid
        # Beside a software renderer, the CPU is the same device.
        wanted = (
            cl.device_type.CPU if near is not None and near.graphics and near.software else cl.device_type.GPU
        )
        return same_gpu, bool(device.type & wanted)

    # Some runtimes name their first device whichever GPU runs OpenGL, so the order matters for sharing too.
    devices.sort(key=preference, reverse=True)
    sharing = (_sharing_context(device, near) for device in devices if near is not None)
    context = next(filter(None, sharing), None) or plain_context(devices[0])
    if near is not None and near.usable():
        _chosen[near] = context
    return context

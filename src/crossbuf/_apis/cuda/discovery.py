"""Finds CUDA devices."""

import threading

from ..._core.errors import DriverError, Unsupported
from ..._core.protocol import Context
from .binding import call, cu, initialise
from .context import CudaContext
from .registration import devices_for_gl
from .streams import as_stream

_numbered: dict[int, CudaContext] = {}
_making = threading.Lock()


def _count() -> int:
    initialise()
    return int(call(cu.cuDeviceGetCount))


def numbered(ordinal: int) -> CudaContext:
    if ordinal not in _numbered:
        if not 0 <= ordinal < _count():
            raise Unsupported(f"There is no CUDA device {ordinal}: the driver shows {_count()}.")
        with _making:
            if ordinal not in _numbered:
                _numbered[ordinal] = CudaContext(ordinal)
    return _numbered[ordinal]


def contexts() -> list[Context]:
    return [numbered(ordinal) for ordinal in range(_count())]


def _current() -> CudaContext:
    initialise()
    code, device = cu.cuCtxGetDevice()
    return numbered(0 if code else int(device))


def choose(near: Context | None) -> Context:
    if isinstance(near, CudaContext):
        return near
    if near is not None and near.gl_handles is not None and near.usable():
        try:
            with _current().current():
                return numbered(devices_for_gl()[0])
        except (DriverError, IndexError):
            pass
    if near is not None and near.uuid is not None:
        return next((context for context in contexts() if context.uuid == near.uuid), None) or _current()
    return _current()


def context_of_pointer(pointer: int) -> CudaContext:
    with _current().current():
        code, ordinal = cu.cuPointerGetAttribute(
            cu.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, pointer
        )
    if code:
        raise ValueError(f"0x{pointer:x} is not an address that CUDA knows ({code.name}).")
    return numbered(int(ordinal))


def context_of_stream(stream: object) -> tuple[CudaContext, int]:
    handle = as_stream(stream)
    with _current().current():
        owner = int(call(cu.cuStreamGetCtx, handle))
        call(cu.cuCtxPushCurrent, owner)
        try:
            context = numbered(int(call(cu.cuCtxGetDevice)))
        finally:
            call(cu.cuCtxPopCurrent)
    if owner != context.handle:
        raise Unsupported("The stream belongs to a CUDA context other than its device's primary one.")
    return context, handle

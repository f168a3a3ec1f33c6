"""Finds CUDA devices."""

from contextlib import suppress

from ..._core.context import Context
from ..._core.errors import DriverError, Unsupported
from ..streamed.discovery import Devices
from .binding import call, cu
from .context import CudaContext
from .driver import DRIVER
from .registration import devices_for_gl

DEVICES = Devices(lambda: DRIVER, CudaContext)


def choose(near: Context | None) -> CudaContext:
    if near is not None and near.gl_handles is not None and near.usable():
        with suppress(DriverError, IndexError):
            return DEVICES.numbered(devices_for_gl()[0])
    return DEVICES.choose(near)


def context_of_stream(stream: object, ordinal: int | None = None) -> tuple[CudaContext, int]:
    context, handle = DEVICES.context_of_stream(stream, ordinal)
    with context.current():
        if int(call(cu.cuStreamGetCtx, handle)) != context.handle:
            raise Unsupported("The stream belongs to a CUDA context other than its device's primary one.")
    return context, handle

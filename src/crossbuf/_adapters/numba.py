"""Numba's CUDA arrays and devices. Its streams have `__cuda_stream__`."""

from contextlib import nullcontext
from typing import Any

from numba import cuda
from numba.cuda.cudadrv import devicearray, devices, driver

from .. import _apis
from .._arrays.strided import Strided
from .._core.context import Context, Queue
from .._core.layout import as_dtype


def device(spec: Any) -> tuple[Context, Queue] | None:
    # The second kind is that of the items of `cuda.gpus`.
    if not isinstance(spec, driver.Device | devices._DeviceContextManager):
        return None
    context = _apis.load("cuda").numbered(int(spec.id))
    return context, context.queue_for(cuda.default_stream())


def new_array(like: Any, shape: tuple[int, ...], dtype: Any) -> Any:
    if not isinstance(like, devicearray.DeviceNDArray):
        return None
    context = (
        _apis.load("cuda").context_of_pointer(like.__cuda_array_interface__["data"][0]) if like.size else None
    )
    with cuda.gpus[context.ordinal] if context else nullcontext():
        return cuda.device_array(shape, as_dtype(dtype), stream=like.stream)


def describe(array: Any, stream: object) -> Strided | None:
    """Numba has no current stream: each array has one, on which its own copies run."""
    if not isinstance(array, devicearray.DeviceNDArray):
        return None
    api = _apis.load("cuda")
    address = array.__cuda_array_interface__["data"][0]
    context = api.context_of_pointer(address) if array.size else api.choose(None)
    # Its interface leaves out the fields of a record.
    described = Strided(context, None, address, array.shape, tuple(array.strides), array.dtype, array)
    described.queue, described.ordered = context.queue_for(array.stream), True
    return described

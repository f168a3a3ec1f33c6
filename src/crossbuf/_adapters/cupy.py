"""CuPy's arrays, devices and streams, on CUDA and ROCm."""

from typing import Any

import cupy
import numpy as np

from .. import _apis
from .._arrays.strided import Recogniser, Strided
from .._core.context import Context, Queue
from .._core.layout import as_dtype

_API: _apis.StreamedName = "hip" if cupy.cuda.runtime.is_hip else "cuda"


def device(spec: Any) -> tuple[Context, Queue] | None:
    """A `cupy.cuda.Device` stands for the stream that is current on it."""
    if isinstance(spec, cupy.cuda.Device):
        context = _apis.load(_API).numbered(spec.id)
        return context, context.queue_for(cupy.cuda.get_current_stream(spec.id).ptr)
    if not isinstance(spec, cupy.cuda.Stream | cupy.cuda.ExternalStream):
        return None
    # CuPy knows no device for its default streams, nor for an external one unless it was told.
    ordinal = cupy.cuda.Device().id if spec.device_id < 0 else spec.device_id
    return _apis.load(_API).context_of_stream(spec.ptr, ordinal)


def new_array(like: Any, shape: tuple[int, ...], dtype: Any) -> Any:
    if not isinstance(like, cupy.ndarray):
        return None
    with like.device:
        return cupy.empty(shape, as_dtype(dtype))


def describe(array: Any, stream: object) -> Strided | None:
    if not isinstance(array, cupy.ndarray):
        return None
    where = device(array.device)
    assert where is not None
    bfloat16 = array.dtype.kind == "V" and array.dtype.name == "bfloat16"
    dtype = np.dtype(np.uint16) if bfloat16 else array.dtype
    described = Strided(where[0], None, array.data.ptr, array.shape, array.strides, dtype, array, where[1])
    described.ordered, described.bfloat16, described.recogniser = True, bfloat16, _recogniser
    return described


def _recogniser(array: Any, _: Strided) -> Recogniser:
    ordinal, stream_of = array.device.id, cupy.cuda.get_current_stream
    form = array.shape, array.strides, array.dtype, ordinal, stream_of(ordinal).ptr

    def address_of(other: Any) -> int | None:
        alike = (other.shape, other.strides, other.dtype, other.device.id, stream_of(ordinal).ptr) == form
        return other.data.ptr if alike else None

    return Recogniser(address_of)

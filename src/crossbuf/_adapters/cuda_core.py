"""The buffers, views and devices of `cuda.core`. Its streams have `__cuda_stream__`.

It has no current stream, so a copy that is given none runs on the default one, and the host waits.
"""

from typing import Any

import numpy as np
from cuda.core import Buffer, Device
from cuda.core.utils import StridedMemoryView

from .. import _apis
from .._apis.cpu.context import HOST
from .._arrays.strided import Strided
from .._core.context import Context, Queue
from .._core.errors import StateError
from .._core.layout import c_strides


def device(spec: Any) -> tuple[Context, Queue] | None:
    if not isinstance(spec, Device):
        return None
    context = _apis.load("cuda").numbered(spec.device_id)
    return context, context.queue_for(int(spec.default_stream.handle))


def describe(array: Any, stream: object) -> Strided | None:
    if isinstance(array, Buffer):
        described = Strided(HOST, None, int(array.handle), (array.size,), (1,), np.dtype(np.uint8), array)
        buffer = array
    elif isinstance(array, StridedMemoryView):
        described, buffer = _describe_view(array), array.exporting_obj
    else:
        return None

    cuda = _apis.load("cuda")
    if not isinstance(buffer, Buffer):
        on_host = array.device_id < 0
    elif buffer.is_closed:
        raise StateError("This cuda.core buffer has been closed.")
    else:
        on_host = buffer.is_host_accessible and not buffer.is_managed
    if not on_host and 0 not in described.shape:
        described.context = context = cuda.context_of_pointer(described.offset)
        described.queue = context.default_queue if stream is None else context.queue_for(stream)
    elif stream is not None:
        # The stream may still be filling or reading pinned memory.
        context, queue = cuda.context_of_stream(stream)
        context.wait(queue)
    return described


def _describe_view(view: Any) -> Strided:
    if view.dtype is None:
        raise TypeError("This StridedMemoryView has no dtype. Make it with dtype=.")
    bfloat16 = view.dtype.name == "bfloat16"
    dtype = np.dtype(np.uint16) if bfloat16 else view.dtype
    if view.strides is None:
        strides = c_strides(view.shape, dtype.itemsize)
    else:
        strides = tuple(step * dtype.itemsize for step in view.strides)
    described = Strided(HOST, None, view.ptr, view.shape, strides, dtype, view, bfloat16=bfloat16)
    described.read_only = "it is a read-only view" if view.readonly else None
    return described

"""PyOpenCL's arrays, buffers, queues, contexts and devices."""

from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array

from .._apis import opencl
from .._apis.opencl.context import find_queue
from .._apis.opencl.convert import note_parent
from .._arrays.strided import Strided
from .._core.context import Context, Queue


def device(spec: Any) -> tuple[Context, Queue] | None:
    if isinstance(spec, cl.CommandQueue):
        return find_queue(spec)
    if isinstance(spec, cl.Context):
        context = opencl.context_of(spec, spec.devices[0])
    elif isinstance(spec, cl.Device):
        context = opencl.plain_context(spec)
    else:
        return None
    return context, context.default_queue


def describe(array: Any, stream: object) -> Strided | None:
    if isinstance(array, cl.Buffer):
        queue = stream if isinstance(stream, cl.CommandQueue) and stream.context == array.context else None
        return describe(
            pyopencl.array.Array(queue or array.context, array.size, np.uint8, data=array), stream
        )
    if not isinstance(array, pyopencl.array.Array):
        return None
    where = device(array.queue or array.context)
    assert where is not None
    described = Strided(
        where[0], array.base_data, array.offset, array.shape, array.strides, array.dtype, array, where[1]
    )
    note_parent(described)
    described.ordered = array.queue is not None
    return described

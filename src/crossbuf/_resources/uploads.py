"""`write(device=)`: a host array's bytes go to that device as they are, and are converted there."""

from dataclasses import replace

import numpy as np

from .._arrays.strided import Strided
from .._core.context import Context, Queue
from .._core.hostmem import array_at
from .._core.layout import Box, buffer_layout
from .devices import DeviceSpec
from .state import State


def on_device(state: State, array: Strided, spec: DeviceSpec, stream: object) -> Strided:
    device = state.device(spec)
    context = device._context
    if context is array.context:
        return array
    if context.converter is None:
        raise ValueError(f"device= names where the array is converted, and {context.api} converts none.")
    if not array.context.is_host:
        raise ValueError(f"device= is for an array on the host, and this one is on {array.context}.")
    context.check()
    queue = device._queue if stream is None else context.queue_for(stream)
    if state.upload_queue not in (None, queue):
        # The last conversion may still be reading the staging memory. The home's queue is ordered after it.
        state.wait_for_home()
    state.upload_queue = queue
    planes = tuple(_uploaded(state, index, plane, context, queue) for index, plane in enumerate(array.planes))
    return replace(planes[0], yuv=array.yuv._replace(planes=planes)) if array.yuv else planes[0]


def _uploaded(state: State, index: int, plane: Strided, context: Context, queue: Queue) -> Strided:
    low, high = plane.extent()
    memory = state.staging(("upload", index), context, queue, buffer_layout(high - low, np.uint8))
    if high > low:
        rows = array_at(low, (1, 1, high - low), owner=plane.owner)
        memory.upload(rows, Box(0, 0, 0, high - low, 1, 1), queue)
    offset = memory.offset + plane.offset - low
    return Strided(
        context,
        memory.data,
        offset,
        plane.shape,
        plane.strides,
        plane.dtype,
        None,
        queue,
        True,
        None,
        plane.bfloat16,
    )

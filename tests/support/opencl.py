"""OpenCL's party, on pyopencl."""

import functools
import math
from contextlib import contextmanager

import numpy as np
import pyopencl as cl
import pyopencl.array

from .party import Party

_SOURCE = """
kernel void slow_copy(global const uchar *source, global uchar *target, int size, int spins) {
    volatile uint noise = 1;
    for (int i = 0; i < spins; i++) noise = noise * 3 + 2;
    for (int i = 0; i < size; i++) target[i] = source[i];
}
"""
_SWAP_RED_AND_BLUE = [2, 1, 0, 3]


@functools.cache
def _kernel(context):
    return cl.Program(context, _SOURCE).build().slow_copy


@functools.cache
def own_context(device, key=None):
    """A context that crossbuf did not make. It reads a context's extensions once, so each set has a `key`."""
    return cl.Context([device])


def cpu_device():
    """PoCL's."""
    platform = next(found for found in cl.get_platforms() if found.name == "Portable Computing Language")
    return platform.get_devices(cl.device_type.CPU)[0]


def unordered_queue(context):
    return cl.CommandQueue(context, properties=cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE)


def _is_bgra(native):
    return isinstance(native, cl.Image) and native.format.channel_order == cl.channel_order.BGRA


class CLParty(Party):
    """On an out-of-order queue it orders its own commands, and no others."""

    def __init__(self, cleanup, queue):
        super().__init__(cleanup)
        self.spec = self.queue = queue
        self._last = []
        self._in_use = []
        cleanup.callback(queue.finish)

    def new(self, data, like=None):
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
        stored = np.ascontiguousarray(data[..., _SWAP_RED_AND_BLUE] if _is_bgra(like) else data)
        buffer = cl.Buffer(self.queue.context, flags, hostbuf=stored)
        self._in_use.append(buffer)
        return pyopencl.array.Array(self.queue, data.shape, data.dtype, data=buffer)

    def start_reading(self, native, *shape):
        result = super().start_reading(native, *shape)
        return (lambda: result()[..., _SWAP_RED_AND_BLUE]) if _is_bgra(native) else result

    def copy(self, source, target, shape):
        ends = [end if isinstance(end, cl.Image) else end.data for end in (source, target)]
        linear = [end for end in ends if not isinstance(end, cl.Image)]
        size = math.prod(shape) if len(linear) == 2 else 0
        arguments = (linear[0], linear[-1], np.int32(size), np.int32(100_000 * self.slowness))
        self._last = [_kernel(self.queue.context)(self.queue, (1,), (1,), *arguments, wait_for=self._last)]
        if not size:
            whole = {"offset": 0, "origin": (0, 0), "region": shape[1::-1]}
            self._last = [cl.enqueue_copy(self.queue, *ends[::-1], **whole, wait_for=self._last)]

    @contextmanager
    def stalled(self):
        gate = cl.UserEvent(self.queue.context)
        cl.enqueue_barrier(self.queue, wait_for=[gate])
        try:
            yield
        finally:
            gate.set_status(cl.command_execution_status.COMPLETE)

    def download(self, own, shape):
        data = np.empty(shape, np.uint8)
        cl.enqueue_copy(self.queue, data, own.data, wait_for=self._last)
        return data

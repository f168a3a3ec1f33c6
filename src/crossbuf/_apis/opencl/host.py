"""OpenCL's part in the `mapped` route: buffers over host memory, mapped while the host has them."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, cast

import numpy as np
import pyopencl as cl

from ..._core.capabilities import HostSharing
from ..._core.errors import Unsupported, null_handle
from ..._core.ffi import ffi
from ..._core.hostmem import PAGE, address_of, array_at, zeroed_pages
from ..._core.layout import Bytes, Layout
from ..._core.lease import Lease
from ..._core.memory import Memory, closed_on_failure, listing
from ..._core.operations import Operation, python_operation
from ..._core.program import execute
from .binding import CL_MAP_READ, CL_MAP_WRITE, calls, check, create, pyopencl_errors
from .memory import Buffer, counted, new_buffer
from .queues import NULL, Queue

if TYPE_CHECKING:
    from .context import CLContext

_READ_WRITE = CL_MAP_READ | CL_MAP_WRITE
_FEW = 4
# Whether a runtime aliases memory can depend on its size up to this multiple: see faults.INTEL_HOST_COPY.
_CACHE_LINE = 64


class CLHostSharing(HostSharing):
    def __init__(self, context: "CLContext") -> None:
        self._context = context
        self._probed: dict[tuple[int, int], bool] = {}

    def obstacle(self) -> str | None:
        context = self._context
        if context.is_cpu or context.cl_device.host_unified_memory:
            return None
        return f"{context} has memory of its own, apart from the host's"

    def import_host(self, host: Bytes, layout: Layout, queue: Queue, *, stable: bool) -> Memory:
        context = self._context
        if not stable and not context.is_cpu:
            raise Unsupported("a GPU cannot keep hold of memory that is mapped anew for each block")
        with pyopencl_errors():
            if not self._aliases(math.gcd(address_of(host), PAGE), math.gcd(host.size, _CACHE_LINE)):
                raise Unsupported(f"a probe showed that {context} keeps a copy of host memory")
            queues: set[Queue] = set()
            kept = _outlasting_work(host, context, queues) if stable else host
            buffer = Buffer(context, layout, self._over(kept), counted(context, "buffer"))
        buffer.host, buffer.stable, buffer.given_to = host, stable, queues
        with closed_on_failure(buffer):
            execute(self.emit_to_host([buffer], queue))
        return buffer

    def _over(self, host: Bytes) -> object:
        return new_buffer(self._context, cl.mem_flags.USE_HOST_PTR, hostbuf=host)

    def _aliases(self, alignment: int, size: int) -> bool:
        """Whether the device sees a host write that it was not told of, at such an address and size."""
        if (alignment, size) not in self._probed:
            context = self._context.cl_context
            host, seen = (
                zeroed_pages(2 * PAGE)[alignment:][: PAGE - _CACHE_LINE + size],
                np.empty(1, np.uint8),
            )
            data, witness = self._over(host), new_buffer(self._context, size=1)
            # A queue of its own, so that the probe waits behind nobody's work.
            queue = cl.CommandQueue(context, self._context.cl_device)
            for value in (1, 2):
                host[0] = value
                cl.enqueue_copy(queue, witness, data, byte_count=1)
                cl.enqueue_copy(queue, seen, witness)
            self._probed[alignment, size] = seen[0] == host[0]
        return self._probed[alignment, size]

    def _in_one_go(self, enqueue: Callable[[], int], count: int, queue: Queue) -> Callable[[], int]:
        """Have many commands start together: waking a CPU runtime's threads costs more than each does."""
        return (
            partial(self._behind_a_gate, enqueue, queue) if count > _FEW and self._context.is_cpu else enqueue
        )

    def _behind_a_gate(self, enqueue: Callable[[], int], queue: Queue) -> int:
        gate, let_through = (
            create("CreateUserEvent", self._context.cl_context.int_ptr),
            calls.SetUserEventStatus,
        )
        try:
            queue.barrier([gate])
            event = enqueue()
            check("SetUserEventStatus", let_through(gate, 0))
            return event
        except BaseException:
            let_through(gate, 0)
            raise
        finally:
            calls.ReleaseEvent(gate)

    def emit_to_host(self, memories: Sequence[Memory], queue: Queue) -> list[Operation]:
        context, enqueue = self._context, _mapper(cast("Sequence[Buffer]", memories), queue)
        enqueue = self._in_one_go(enqueue, len(memories), queue)
        wait = python_operation(
            context, f"map {listing(memories)}, host wait", lambda: queue.wait(context, enqueue())
        )
        return [*context.emit_order(queue, queue), wait]

    def emit_to_device(self, memories: Sequence[Memory], queue: Queue) -> list[Operation]:
        context, enqueue = self._context, partial(_unmap, cast("Sequence[Buffer]", memories), queue)
        unmap = python_operation(
            context, f"unmap {listing(memories)}", self._in_one_go(enqueue, len(memories), queue)
        )
        return [*context.emit_order(queue, queue), unmap, *context.emit_order(queue, queue)]


def _outlasting_work(host: Bytes, context: "CLContext", queues: set[Queue]) -> Bytes:
    """pyopencl lets go of host memory with the user's last array, while kernels may still be using it."""

    def wait() -> None:
        for queue in queues:
            context.drain(queue)

    lease = Lease(context, "opencl host memory", wait, host, waits=True)
    return array_at(address_of(host), host.shape, owner=lease)


def _mapper(buffers: Sequence[Buffer], queue: Queue) -> Callable[[], int]:
    """What enqueues the maps, and returns an event that follows them all, or 0."""
    code, event = ffi.new("int *"), ffi.new("uintptr_t *")
    handle, last = queue.handle, None if queue.unordered else buffers[-1]
    maps = [(buffer, buffer.layout.nbytes or 1, event if buffer is last else NULL) for buffer in buffers]

    def enqueue_maps() -> int:
        enqueue, event[0] = calls.EnqueueMapBuffer, 0
        for buffer, size, done in maps:
            if not buffer.mapped_at:
                buffer.mapped_at = enqueue(
                    handle, buffer.handle, 0, _READ_WRITE, 0, size, 0, NULL, done, code
                )
                if not buffer.mapped_at:
                    check("EnqueueMapBuffer", code[0])
                    raise null_handle("opencl", "clEnqueueMapBuffer")
        return event[0]  # type: ignore[no-any-return]

    return enqueue_maps


def _unmap(buffers: Sequence[Buffer], queue: Queue) -> int:
    unmap, handle = calls.EnqueueUnmapMemObject, queue.handle
    for buffer in buffers:
        if address := buffer.mapped_at:
            try:
                code = unmap(handle, buffer.handle, address, 0, NULL, NULL)
            finally:
                # Python sees Ctrl-C as a call returns, and a second unmap would be an error.
                buffer.mapped_at = 0
            if code:
                buffer.mapped_at = address
                check("EnqueueUnmapMemObject", code)
    return 0

"""OpenCL's part in the `mapped` route: buffers over host memory, mapped while the host has them."""

import math
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

import numpy as np
import pyopencl as cl

from ..._core.errors import Unsupported
from ..._core.ffi import ffi
from ..._core.hostmem import PAGE, address_of, zeroed_pages
from ..._core.layout import Bytes, Layout
from ..._core.protocol import HostSharing, Memory
from .binding import CL_MAP_READ, CL_MAP_WRITE, calls, check, create, pyopencl_errors
from .memory import Buffer, counted
from .queues import NULL, Queue

if TYPE_CHECKING:
    from .context import CLContext

_READ_WRITE = CL_MAP_READ | CL_MAP_WRITE
_FEW = 4
_AS_THEY_COME = nullcontext()


class CLHostSharing(HostSharing):
    def __init__(self, context: "CLContext") -> None:
        self._context = context
        self._probed: dict[int, bool] = {}

    def obstacle(self) -> str | None:
        context = self._context
        if context.software or context.cl_device.host_unified_memory:
            return None
        return f"{context} has memory of its own, apart from the host's"

    def import_host(self, host: Bytes, layout: Layout, queue: Queue, *, stable: bool) -> Memory:
        context = self._context
        if not stable and not context.software:
            raise Unsupported("a GPU cannot keep hold of memory that is mapped anew for each block")
        with pyopencl_errors():
            if not self._aliases(math.gcd(address_of(host), PAGE)):
                raise Unsupported(f"a probe showed that {context} keeps a copy of host memory")
            buffer = Buffer(context, layout, self._over(host), counted(context, "buffer"))
        buffer.host, buffer.stable = host, stable
        self.to_host([buffer], queue)
        return buffer

    def _over(self, host: Bytes) -> object:
        return cl.Buffer(
            self._context.cl_context, cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR, hostbuf=host
        )

    def _aliases(self, alignment: int) -> bool:
        """Whether the device sees a host write that it was not told of, to memory so aligned."""
        if alignment not in self._probed:
            context = self._context.cl_context
            host, seen = zeroed_pages(2 * PAGE)[alignment:][:PAGE], np.empty(1, np.uint8)
            data, witness = self._over(host), cl.Buffer(context, cl.mem_flags.READ_WRITE, 1)
            # A queue of its own, so that the probe waits behind nobody's work.
            queue = cl.CommandQueue(context, self._context.cl_device)
            for value in (1, 2):
                host[0] = value
                cl.enqueue_copy(queue, witness, data, byte_count=1)
                cl.enqueue_copy(queue, seen, witness)
            self._probed[alignment] = seen[0] == host[0]
        return self._probed[alignment]

    def _in_one_go(self, count: int, queue: Queue) -> AbstractContextManager[None]:
        return self._held_back(queue) if count > _FEW and self._context.software else _AS_THEY_COME

    @contextmanager
    def _held_back(self, queue: Queue) -> Iterator[None]:
        """Start the commands together: waking a CPU runtime's threads costs more than each does."""
        gate = create("CreateUserEvent", self._context.cl_context.int_ptr)
        try:
            queue.barrier([gate])
            yield
        finally:
            calls.SetUserEventStatus(gate, 0)
            calls.ReleaseEvent(gate)

    def to_host(self, memories: Sequence[Memory], queue: Queue) -> None:
        code, event = ffi.new("int *"), ffi.new("uintptr_t *")
        buffers: Sequence[Any] = memories
        queue.keep_order()
        with self._in_one_go(len(buffers), queue):
            for buffer in buffers:
                if not buffer.mapped_at:
                    last = event if buffer is buffers[-1] and not queue.unordered else NULL
                    size = buffer.layout.nbytes or 1
                    address = calls.EnqueueMapBuffer(
                        queue.handle, buffer.handle, 0, _READ_WRITE, 0, size, 0, NULL, last, code
                    )
                    check("EnqueueMapBuffer", code[0])
                    buffer.mapped_at = address
        queue.wait(self._context, event[0])

    def to_device(self, memories: Sequence[Memory], queue: Queue) -> None:
        buffers: Sequence[Any] = memories
        queue.keep_order()
        with self._in_one_go(len(buffers), queue):
            for buffer in buffers:
                if buffer.mapped_at:
                    code = calls.EnqueueUnmapMemObject(
                        queue.handle, buffer.handle, buffer.mapped_at, 0, NULL, NULL
                    )
                    check("EnqueueUnmapMemObject", code)
                    buffer.mapped_at = 0
        queue.keep_order()

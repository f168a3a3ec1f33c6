"""A command queue of crossbuf's own, and a marker on it."""

from collections.abc import Sequence
from typing import Any, cast

import pyopencl as cl

from ..._core.cdata import new_integer
from ..._core.hostmem import address_of
from ..._core.layout import Box, Bytes
from ..._core.memory import Memory
from ..tracking import Tracker
from .binding import calls, pyopencl_errors
from .context import CLContext
from .external import CLExternalSharing
from .host import _mapper
from .memory import Buffer
from .queues import Queue, _is_complete


class QueueTracker(Tracker):
    has_own_queue = True
    context: CLContext
    _marker: Any = None

    def __init__(self, context: CLContext) -> None:
        with pyopencl_errors():
            native = cl.CommandQueue(context.cl_context, context.cl_device)
        super().__init__(context, context.wrap_queue(native))

    def release(self, memories: Sequence[Memory], queue: Queue) -> None:
        cast("CLExternalSharing", self.context.external).enqueue_release(memories, queue)

    def to_host(self, memories: Sequence[Memory], queue: Queue) -> None:
        queue.keep_order()
        if event := _mapper(cast("Sequence[Buffer]", memories), queue)():
            calls.ReleaseEvent(event)

    def upload(self, memory: Memory, source: Bytes, box: Box) -> None:
        assert isinstance(memory, Buffer)
        start = memory.offset + box.x
        self.queue.enqueue("EnqueueWriteBuffer", memory.handle, 0, start, box.width, address_of(source))

    def mark(self, queue: Queue) -> None:
        self.context.order(queue, self.queue)
        self._marker = cl.Event.from_int_ptr(self.queue.marker(), False)
        self.queue.flush()

    def passed(self) -> bool:
        return _is_complete(self._marker.int_ptr, new_integer())


new_tracker = QueueTracker

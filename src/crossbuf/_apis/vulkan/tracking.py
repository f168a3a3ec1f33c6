"""A timeline semaphore that the queue signals, and that any thread can ask about."""

from collections.abc import Sequence

from ..._core import handles
from ..._core.context import Queue
from ..._core.external import Point
from ..._core.memory import Memory
from ..._core.tracking import Tracker
from .context import VulkanContext


class TimelineTracker(Tracker):
    context: VulkanContext

    def __init__(self, context: VulkanContext) -> None:
        super().__init__(context)
        self._sharing = context.external
        self._last = Point(self._sharing.semaphore(handles.TIMELINE), 0)

    def release(self, memories: Sequence[Memory], queue: Queue) -> None:
        # The value rises first: if Ctrl-C hides that it was submitted, it must not be signalled again.
        self._last = Point(self._last.semaphore, self._last.value + 1)
        self._sharing.release(memories, queue, self._last)

    def to_host(self, memories: Sequence[Memory], queue: Queue) -> None:
        submitter = self.context.submitter
        submitter.submit([submitter.barrier()])

    def mark(self, queue: Queue) -> None:
        self.release([], queue)

    def passed(self) -> bool:
        return self.wait(0)

    def wait(self, seconds: float) -> bool:
        return self._sharing.reached(self._last, int(seconds * 1e9))

    def close(self) -> None:
        self._last.semaphore.close()


def new_tracker(context: VulkanContext) -> Tracker | None:
    return TimelineTracker(context) if context.external.has_timelines else None

"""A tick of the queue's own fence."""

from ..._core.context import Queue
from ..._core.tracking import Tracker
from .context import D3D12Context


class TickTracker(Tracker):
    context: D3D12Context
    _tick = 0

    def mark(self, queue: Queue) -> None:
        self._tick = self.context.submitter.submit()

    def passed(self) -> bool:
        return self.context.submitter.passed(self._tick)


new_tracker = TickTracker

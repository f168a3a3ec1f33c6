"""A tick of the queue's own fence."""

from ..._core.context import Queue
from ..tracking import Tracker
from .context import D3D12Context
from .queues import Watch


class TickTracker(Tracker):
    context: D3D12Context
    _watch: Watch

    def mark(self, queue: Queue) -> None:
        self._watch = self.context.submitter.watch()

    def passed(self) -> bool:
        return self.wait(0)

    def wait(self, seconds: float) -> bool:
        return self._watch.reached(int(seconds * 1000))


new_tracker = TickTracker

"""Lets any thread follow OpenGL's work: OpenGL signals a semaphore, and a broker's queue waits for it."""

from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress

from .. import _apis
from .._apis.tracking import Tracker
from .._core.context import Context, Queue
from .._core.errors import DriverError, Unsupported
from .._core.external import Point
from .._core.memory import Memory
from .._routes.semaphores import Semaphores, common_semaphore_kinds


class BrokeredTracker(Tracker):
    def __init__(self, local: Tracker, broker: Context) -> None:
        """`local` is the context's own tracker, which stays the caller's."""
        super().__init__(local.context)
        self._local, self._broker = local, broker
        # What the broker signals in return. A binary semaphore must be waited for before it is used again.
        self._answer: Point | None = None
        # Whether a mark was cut short, which may have left a signal without its wait.
        self._unpaired = False
        with ExitStack() as undo:
            remote = _apis.new_tracker(broker)
            assert remote is not None
            self._remote = undo.enter_context(closing(remote))
            self._semaphores = Semaphores(self.context, broker)
            undo.callback(self._close_semaphores)
            with self.context.external.raising_errors():
                self.mark(None)
            self._parts = undo.pop_all()

    def release(self, memories: Sequence[Memory], queue: Queue) -> None:
        self._local.release(memories, queue)

    def mark(self, queue: Queue) -> None:
        if self._unpaired:
            self._close_semaphores()
            self._semaphores, self._answer = Semaphores(self.context, self._broker), None
        ours, theirs = self.context.external, self._broker.external
        self._unpaired = True
        if self._answer:
            ours.acquire([], queue, self._answer)
        ours.release([], queue, self._semaphores.next_signal(to_guest=True))
        theirs.acquire([], None, self._semaphores.last_signal(to_guest=True))
        theirs.release([], None, self._semaphores.next_signal(to_guest=False))
        self._answer = self._semaphores.last_signal(to_guest=False)
        self._remote.mark(None)
        self._unpaired = False

    def passed(self) -> bool:
        return self._remote.passed()

    def wait(self, seconds: float) -> bool:
        return self._remote.wait(seconds)

    def _close_semaphores(self) -> None:
        if self.context.usable():
            self.context.drain(None)
        self._broker.drain(None)
        self._semaphores.close()

    def close(self) -> None:
        self._parts.close()


def for_any_thread(tracker: Tracker) -> Tracker | None:
    """A tracker of the same context that any thread can ask, if the drivers have the semaphores for one."""
    context = tracker.context
    if context.external.semaphore_imports and context.identity.known:
        for broker in _apis.brokers(context.identity, context.driver_uuid):
            if common_semaphore_kinds(context, broker):
                with suppress(Unsupported, DriverError):
                    return BrokeredTracker(tracker, broker)
    return None

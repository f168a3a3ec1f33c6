"""A semaphore for hand-overs that have none, where an API needs one to learn an image's layout."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from .external import Point
from .protocol import Context, Memory, run_all


class Relay:
    """A semaphore between a context and a broker with no work of its own. It is idle between calls."""

    def __init__(self, context: Context, broker: Context, kind: str) -> None:
        self._context, self._broker = context, broker
        self._value = 0
        # A call that was cut short may have left a signal without its wait.
        self.usable = True
        with ExitStack() as undo:
            self._theirs, handle = broker.external.new_semaphore(kind)
            undo.callback(self._theirs.close)
            with handle:
                self._ours = context.external.import_semaphore(handle)
            undo.pop_all()

    def _next(self) -> tuple[Point, Point]:
        self.usable = False
        self._value += 1
        return Point(self._ours, self._value), Point(self._theirs, self._value)

    def inward(self, wait: Callable[[Point], None]) -> None:
        ours, theirs = self._next()
        self._broker.external.release([], self._broker.default_queue, theirs)
        wait(ours)
        self._context.wait(self._context.default_queue)
        self.usable = True

    def outward(self, signal: Callable[[Point], None]) -> None:
        ours, theirs = self._next()
        signal(ours)
        # The broker's queue serves other resources, so it is not made to wait for unfinished work.
        self._context.wait(self._context.default_queue)
        self._broker.external.acquire([], self._broker.default_queue, theirs)
        self._broker.wait(self._broker.default_queue)
        self.usable = True

    def close(self) -> None:
        # Vulkan counts a signal as pending until a fence of its own says otherwise.
        drain = [] if self._broker.lost else [partial(self._broker.drain, self._broker.default_queue)]
        run_all([*drain, self._ours.close, self._theirs.close])


class RelayedImage(Memory):
    """An imported image whose API learns and sets its layout only in a semaphore's wait or signal."""

    relay: Relay | None = None

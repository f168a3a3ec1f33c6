"""Frees a slot's memory without making the feed's user wait for the device."""

import warnings
from collections import deque
from collections.abc import Callable
from functools import partial

import crossbuf

from .._apis.tracking import Tracker
from .threads import FeedThread

# With this many waiting for the device, the next waits too. That bounds the memory of a feed that resizes.
MAX_WAITING = 8


def _close_or_warn(close: Callable[[], None]) -> None:
    try:
        close()
    except crossbuf.Error as error:
        warnings.warn(f"crossbuf could not free a feed's memory: {error}", ResourceWarning, stacklevel=1)


class Disposal:
    def __init__(self) -> None:
        self._threads: deque[FeedThread] = deque()

    def add(self, close: Callable[[], None], tracker: Tracker | None) -> None:
        """`close` waits for the device. Another thread can do that only for memory on a queue of its own."""
        if tracker is None or not tracker.has_own_queue:
            close()
            return
        while self._threads and (len(self._threads) >= MAX_WAITING or not self._threads[0].is_alive()):
            self._threads.popleft().finish()
        thread = FeedThread(partial(_close_or_warn, close))
        # The interpreter must not end in the middle of a driver's call.
        thread.daemon = False
        thread.start()
        self._threads.append(thread)

    def finish(self) -> None:
        while self._threads:
            self._threads.popleft().finish()

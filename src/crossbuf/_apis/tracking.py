"""What each API gives feeds: a way to tell that a device has finished, so that the host need not wait."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

from .._core.context import Context, Queue
from .._core.layout import Box, Bytes
from .._core.memory import Memory

_SHORTEST_SLEEP, _LONGEST_SLEEP = 100e-6, 1e-3


class Tracker(ABC):
    """Follows the work on one piece of memory. Only the last `mark` counts.

    Attributes:
        queue: The queue to allocate or import the memory on.
        has_own_queue: Whether `queue` was made for this tracker. A wait for it is then behind nobody else's
            work, and any thread may use it.
        any_thread: Whether other threads than the context's may call `passed` and `wait`.
    """

    has_own_queue = False
    any_thread = True

    def __init__(self, context: Context, queue: Queue = None) -> None:
        self.context = context
        self.queue = queue

    def release(self, memories: Sequence[Memory], queue: Queue) -> None:  # noqa: B027
        """`ExternalSharing.release` with no semaphore and no host wait."""

    def to_host(self, memories: Sequence[Memory], queue: Queue) -> None:  # noqa: B027
        """What `HostSharing.emit_to_host` does, with no host wait."""

    def upload(self, memory: Memory, source: Bytes, box: Box) -> None:
        """Enqueue a copy to a buffer on the own queue. `source` must last until a later mark has passed."""
        raise NotImplementedError

    @abstractmethod
    def mark(self, queue: Queue) -> None:
        """Mark the end of the work that `queue` has been given, and let the device start it."""

    @abstractmethod
    def passed(self) -> bool:
        """Whether the device has reached the mark."""

    def wait(self, seconds: float) -> bool:
        """Whether it has done so within `seconds`."""
        return poll(self.passed, seconds)

    def close(self) -> None:  # noqa: B027
        """Called after the memory has been closed, and so when the device has finished."""


def poll(done: Callable[[], bool], seconds: float) -> bool:
    """This runs beside the user's thread and competes with it for the GIL, so it never spins."""
    start = time.monotonic()
    while not done():
        if (waited := time.monotonic() - start) > seconds:
            return False
        time.sleep(min(max(waited / 8, _SHORTEST_SLEEP), _LONGEST_SLEEP))
    return True

"""The thread that posts each pending frame once its device has finished it."""

from collections.abc import Callable, Sized
from functools import partial

from .._core.waiting import wait_until
from .ring import Ring
from .slots import SLICE_SECONDS, Slot
from .threads import FeedThread


class Poster:
    def __init__(self, ring: Ring, subscribers: Sized, ring_bells: Callable[[], None]) -> None:
        self._ring = ring
        self._subscribers = subscribers
        self._ring_bells = ring_bells
        self._thread: FeedThread | None = None
        self._stopped = False
        # Why a frame was dropped, until the publisher's thread has been told.
        self._failures: list[Exception] = []

    def submit(self, slot: Slot) -> None:
        """Takes over a filled slot, after `Slot.mark_filled`."""
        if slot.tracker and self._thread is None:
            thread = FeedThread(self._run)
            thread.start()
            self._thread = thread
        if self._ring.submit(slot, slot.tracker is None, len(self._subscribers)):
            self._ring_bells()

    def _run(self) -> None:
        ring = self._ring
        while True:
            with ring.changed:
                ring.changed.wait_for(lambda: ring.pending or self._stopped)
                if self._stopped:
                    return
                slot = ring.pending[0].slot
            try:
                if slot.tracker is None or slot.tracker.wait(SLICE_SECONDS):
                    slot.complete()
                    # A `flush` that returns has rung the bells.
                    with ring.changed:
                        ring.post_oldest(len(self._subscribers))
                        self._ring_bells()
            except Exception as error:
                self._failures[:] = [error]
                ring.drop_oldest()

    def raise_failure(self) -> None:
        if self._failures:
            raise self._failures.pop()

    def flush(self) -> None:
        wait_until(partial(self._ring.await_pending, SLICE_SECONDS), self._ring.form.home._context)

    def stop(self) -> None:
        with self._ring.changed:
            self._stopped = True
            self._ring.changed.notify_all()
        if self._thread:
            self._thread.finish()

"""The slots that a subscriber has locked, for its frames and for its device."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

import crossbuf

from .board import Board, Notice
from .imports import Import
from .routes import Resource

if TYPE_CHECKING:
    from .frame import Frame


class Hold:
    """Kept apart from the frame, so that it can be ended after that has been collected."""

    def __init__(self, imported: Import, notice: Notice) -> None:
        self.imported = imported
        self.notice = notice
        self.ended = False
        # A weak reference to the frame, once there is one.
        self.frame: Callable[[], Frame | None] = lambda: None
        self.lent = False
        # A resource that is shared by handle is its home's only inside a block.
        self._at_home = ExitStack()
        self._native: Any = None

    def _check(self) -> None:
        if self.ended:
            raise crossbuf.StateError("The frame is closed.")
        if self.lent:
            raise crossbuf.StateError("The frame is inside an `access` block.")

    def native(self) -> Any:
        self._check()
        if self._native is None:
            self._native = self._at_home.enter_context(
                self.imported.resource.access(self.imported.home, "read")
            )
        return self._native

    def _leave_home(self) -> bool:
        if self._native is None:
            return False
        self.imported.check_home()
        self._native = None
        self._at_home.close()
        self.imported.mark_read()
        return True

    @contextmanager
    def away(self) -> Iterator[Resource]:
        self._check()
        was_at_home = self._leave_home()
        self.lent = True
        try:
            yield self.imported.resource
        finally:
            self.lent = False
            self.imported.mark_read()
            if was_at_home:
                self.native()

    def leave(self) -> None:
        self._check()
        self._leave_home()


class Holds:
    """A slot stays locked after its frame is closed, until the device has finished reading it."""

    def __init__(self, board: Board) -> None:
        self.by_slot: dict[int, Hold] = {}
        self._board = board
        # A frame may be closed on one thread while another looks for the next.
        self.mutex = threading.RLock()

    def end(self, hold: Hold) -> None:
        if not hold.ended:
            hold.leave()
            with self.mutex:
                hold.ended = True
                self._unlock_if_idle(hold)

    def _unlock_if_idle(self, hold: Hold) -> None:
        if self.by_slot.get(hold.notice.slot) is hold and hold.imported.idle():
            self._unlock(hold.notice.slot)

    def _unlock(self, slot: int) -> None:
        del self.by_slot[slot]
        self._board.unlock(slot)

    def tidy(self) -> None:
        """End the holds of dropped frames, and unlock what the device has finished with."""
        for hold in list(self.by_slot.values()):
            if hold.ended:
                with self.mutex:
                    self._unlock_if_idle(hold)
            elif hold.frame() is None:
                self.end(hold)

    def forget_retired(self, ring: tuple[int, ...]) -> None:
        """The publisher writes no more to a slot that has left its ring, so that needs no lock."""
        with self.mutex:
            for slot, hold in list(self.by_slot.items()):
                if hold.ended and slot not in ring:
                    self._unlock(slot)

    def leave_all(self) -> None:
        for hold in list(self.by_slot.values()):
            if not hold.ended:
                hold.leave()
                hold.ended = True
        self.by_slot.clear()

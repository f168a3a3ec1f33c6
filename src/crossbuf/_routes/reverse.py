"""The guest cannot reach the home's memory, so the home copies to and from an object of the guest's."""

from collections.abc import Sequence
from typing import Self

from .._core.protocol import Memory, free_all
from .link import Link, lend, reclaim
from .share import Share, Turn


class Reversed(Share):
    def __init__(self, memory: Memory, back: Link) -> None:
        """`back` shares the guest's object with the home."""
        self.memory = memory
        self.view = back.memory
        self.name = back.share.name
        self.copies = back.copies + memory.copy_steps
        self._back = back
        self._note_waits()
        # The home's turn with the guest's object, for as long as that is away.
        self._visit: Turn | None = None

    def _note_waits(self) -> None:
        self.blocks, self.wait_reason = self._back.share.blocks, self._back.share.wait_reason

    def _exchange(self, turn: Turn, *, outward: bool) -> None:
        back, home = self._back, self.memory.context
        visit = self._visit = Turn(turn.queue, turn.home_queue, not outward, outward, turn.box)
        lend((back,), visit)
        if self.memory.layout.nbytes:
            ends = (self.memory, back.target) if outward else (back.target, self.memory)
            home.copy(*ends, turn.box or self.memory.layout.whole, turn.home_queue)
        reclaim((back,), visit)
        self._visit = None

    def _end_failed_visit(self) -> None:
        if self._visit:
            reclaim((self._back,), self._visit.idle())
            self._visit = None
            self._note_waits()

    @classmethod
    def lend(cls, shares: Sequence[Self], turn: Turn) -> None:
        # A guest that only overwrites its own object is ordered by the copy back.
        for share in shares:
            share._end_failed_visit()
            if turn.reads:
                share._exchange(turn, outward=True)

    @classmethod
    def reclaim(cls, shares: Sequence[Self], turn: Turn) -> None:
        # A guest that only read its own object is ordered by the next copy out.
        for share in shares:
            share._end_failed_visit()
            if turn.writes:
                share._exchange(turn, outward=False)

    def close(self) -> None:
        free_all([self._back.close, super().close])

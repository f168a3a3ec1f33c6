"""Copies through one reused host buffer. It works between any two devices."""

from collections.abc import Sequence
from functools import partial
from typing import Self

from .._core.layout import Bytes
from .._core.protocol import Context, Memory, Queue, Step, staging_memory
from .share import Share, Turn


class Staged(Share):
    name = "staged"
    on_device = False
    blocks = True

    def __init__(self, memory: Memory, guest: Context, turn: Turn) -> None:
        home, layout = memory.context, memory.layout
        self.memory = memory
        self.copies = (0 if home.is_host else memory.copy_steps) + (0 if guest.is_host else 1)
        # A host that is one of the two ends is the staging buffer itself.
        host = memory.host if home.is_host else None
        self._staging: Bytes | None = staging_memory(layout.nbytes, guest, home) if host is None else host
        if guest.is_host:
            assert guest.host_sharing is not None
            self.view = guest.host_sharing.import_host(self._staging, layout, turn.queue, stable=True)
        else:
            self.view = guest.allocate(layout, turn.queue, image=layout.image and guest.graphics)

    def _moves(
        self, source: Memory, source_queue: Queue, target: Memory, target_queue: Queue, turn: Turn
    ) -> list[Step]:
        assert self._staging is not None
        layout = self.memory.layout
        box = turn.box or layout.whole
        rows = layout.rows(self._staging, box)
        moves: list[Step] = []
        if layout.nbytes and not source.context.is_host:
            moves.append(partial(source.download, rows, box, source_queue))
        if layout.nbytes and not target.context.is_host:
            moves.append(partial(target.upload, rows, box, target_queue))
        return moves

    def fetch(self, view: Memory, turn: Turn) -> None:
        for move in self._moves(self.memory, turn.home_queue, view, turn.queue, turn):
            move()

    def store(self, view: Memory, turn: Turn) -> None:
        for move in self._moves(view, turn.queue, self.memory, turn.home_queue, turn):
            move()

    def steps(self, turn: Turn) -> tuple[list[Step], list[Step]]:
        outward = self._moves(self.memory, turn.home_queue, self.view, turn.queue, turn) if turn.reads else []
        if turn.writes:
            return outward, self._moves(self.view, turn.queue, self.memory, turn.home_queue, turn)
        return outward, [partial(self.view.context.wait, turn.queue)]

    @classmethod
    def lend(cls, shares: Sequence[Self], turn: Turn) -> None:
        if turn.reads:
            for share in shares:
                share.fetch(share.view, turn)

    @classmethod
    def reclaim(cls, shares: Sequence[Self], turn: Turn) -> None:
        if turn.writes:
            for share in shares:
                share.store(share.view, turn)
        else:
            shares[0].view.context.wait(turn.queue)

    def close(self) -> None:
        self._staging = None
        super().close()

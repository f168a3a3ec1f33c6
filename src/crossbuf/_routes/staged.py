"""Copies through one reused host buffer. It works between any two devices."""

from collections.abc import Sequence
from typing import Self

from .._core.layout import Bytes
from .._core.protocol import Context, Memory, Queue, staging_memory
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

    def _move(
        self, source: Memory, source_queue: Queue, target: Memory, target_queue: Queue, turn: Turn
    ) -> None:
        assert self._staging is not None
        layout = self.memory.layout
        if layout.nbytes:
            box = turn.box or layout.whole
            rows = layout.rows(self._staging, box)
            if not source.context.is_host:
                source.download(rows, box, source_queue)
            if not target.context.is_host:
                target.upload(rows, box, target_queue)

    def fetch(self, view: Memory, turn: Turn) -> None:
        self._move(self.memory, turn.home_queue, view, turn.queue, turn)

    def store(self, view: Memory, turn: Turn) -> None:
        self._move(view, turn.queue, self.memory, turn.home_queue, turn)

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

"""Copies through one reused host buffer. It works between any two devices."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

from .._arrays.strided import Operand
from .._core.context import Context, staging_memory
from .._core.hostmem import address_of
from .._core.layout import Bytes
from .._core.memory import Memory
from .._core.operations import HandOver, Operation, python_operation, undone_by
from .mechanism import Access, Mechanism


def _as_one(move: Sequence[Operation]) -> Operation:
    """So that recovery starts again at the first, and sets up the driver's state once more."""
    return replace(move[-1], calls=[call for operation in move for call in operation.calls])


class Staged(Mechanism):
    name = "staged"
    on_device = False
    blocks = True

    def __init__(self, memory: Memory, guest: Context, access: Access) -> None:
        home, layout = memory.context, memory.layout
        self.memory = memory
        self.copies = (0 if home.is_host else memory.copy_steps) + (0 if guest.is_host else 1)
        # If the CPU is the home or the guest, its own memory serves as the host buffer.
        host = memory.host if home.is_host else None
        self._host: Bytes | None = staging_memory(layout.nbytes, guest, home) if host is None else host
        if guest.is_host:
            assert guest.host_sharing is not None
            self.view = guest.host_sharing.import_host(self._host, layout, access.queue, stable=True)
        else:
            self.view = guest.allocate(layout, access.queue, image=layout.image and guest.graphics)

    def emit_through_host(self, view: Memory, access: Access, *, to_guest: bool) -> list[Operation]:
        """A download and an upload between the home's memory and `view`, which may be a user's array."""
        assert self._host is not None
        layout = self.memory.layout
        box = access.box or layout.whole
        rows, ends = layout.rows(self._host, box), [(self.memory, access.home_queue), (view, access.queue)]
        (source, source_queue), (target, target_queue) = ends if to_guest else ends[::-1]
        if not layout.nbytes:
            return []
        if rows.flags.c_contiguous:
            dense = Operand(None, address_of(rows), rows)
            moves = [
                _as_one(source.emit_download(dense, box, source_queue)),
                _as_one(target.emit_upload(dense, box, target_queue)),
            ]
        else:
            moves = [
                python_operation(
                    source.context, f"download {source}", source.download, rows, box, source_queue
                ),
                python_operation(target.context, f"upload {target}", target.upload, rows, box, target_queue),
            ]
        return [move for move in moves if not move.context.is_host]

    @classmethod
    def emit(cls, members: Sequence[Self], access: Access) -> HandOver:
        def host_copies(to_guest: bool) -> list[Operation]:
            return [
                operation
                for member in members
                for operation in member.emit_through_host(member.view, access, to_guest=to_guest)
            ]

        awaited = any(member.awaits_guest(access) for member in members)
        wait = members[0].view.context.emit_wait(access.queue) if awaited else []
        return undone_by(
            wait, host_copies(True) if access.reads else [], host_copies(False) if access.writes else wait
        )

    def close(self) -> None:
        self._host = None
        super().close()

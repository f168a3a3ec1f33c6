"""The guest cannot reach the home's memory, so the home copies to and from an object of the guest's."""

from collections.abc import Sequence
from typing import Self

from .._core.cleanup import free_all
from .._core.memory import Memory
from .._core.operations import HandOver, Operation
from .link import Link, emit_copy, emit_hand_over
from .mechanism import Access, Mechanism


class Reversed(Mechanism):
    def __init__(self, memory: Memory, back: Link) -> None:
        """`back` shares the guest's object with the home, as if the two had changed places."""
        self.memory = memory
        self.view = back.memory
        self.name = back.mechanism.name
        self.copies = back.copies + memory.copy_steps
        self.calls_graphics = back.mechanism.calls_graphics
        self._back = back

    @property
    def blocks(self) -> bool:  # type: ignore[override]
        return self._back.mechanism.blocks

    @property
    def wait_reason(self) -> str:  # type: ignore[override]
        return self._back.mechanism.wait_reason

    @classmethod
    def _emit_exchange(cls, members: Sequence[Self], access: Access, *, to_guest: bool) -> list[Operation]:
        """The home takes the guest's object, copies to or from it, and gives it back."""
        back_access = Access(access.queue, access.home_queue, not to_guest, to_guest, access.box)
        operations = []
        for member in members:
            back, view = member._back, member._back.mechanism.view
            ends = (member.memory, view) if to_guest else (view, member.memory)
            entry, exit = emit_hand_over([(back, view)], back_access)
            operations += entry + emit_copy(*ends, access.box, access.home_queue) + exit
        return operations

    @classmethod
    def emit(cls, members: Sequence[Self], access: Access) -> HandOver:
        # If the mode needs only one copy, that copy's own hand-over orders the two queues.
        return HandOver(
            cls._emit_exchange(members, access, to_guest=True) if access.reads else [],
            cls._emit_exchange(members, access, to_guest=False) if access.writes else [],
        )

    def close(self) -> None:
        free_all([self._back.close, super().close])

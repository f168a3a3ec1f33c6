"""The guest is the home, or another queue of the home's context."""

from collections.abc import Sequence
from typing import Self

from .._core.memory import Memory
from .._core.operations import HandOver, undone_by_exit
from .mechanism import Access, Mechanism


class Direct(Mechanism):
    name = "direct"

    def __init__(self, memory: Memory) -> None:
        self.memory = self.view = memory

    @classmethod
    def emit(cls, members: Sequence[Self], access: Access) -> HandOver:
        context, (home, guest, *_) = members[0].memory.context, access
        return undone_by_exit(
            context.emit_barrier(home) + context.emit_order(home, guest), context.emit_order(guest, home)
        )

    def close(self) -> None:
        pass

"""The guest registers a graphics object once, and maps it for each hand-over."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Self

from .._core.context import Context
from .._core.errors import Unsupported
from .._core.memory import Memory
from .._core.operations import HandOver, undone_by_exit
from .._core.program import try_out
from .mechanism import Access, Aliasing


class Registered(Aliasing):
    name = "registered"
    calls_graphics = True

    @staticmethod
    def obstacle(home: Context, guest: Context) -> str | None:
        if not home.registrable or guest.registrar is None:
            return "only a compute API can register, and only OpenGL's objects"
        return guest.registrar.obstacle(home)

    @staticmethod
    def would_block(home: Context, guest: Context) -> bool:
        return guest.registrar is not None and guest.registrar.blocks

    def __init__(self, memory: Memory, guest: Context, access: Access) -> None:
        assert guest.registrar is not None
        if memory.host is not None and guest.registrar.moves_buffers:
            raise Unsupported("the buffer is mapped for another guest, and registering could move it")
        self.memory = memory
        self.blocks = guest.registrar.blocks
        self._registrar = guest.registrar
        self.view = guest.registrar.register(memory)
        self.view.label = str(memory)
        # Some drivers accept a registration and fail only when it is mapped.
        with ExitStack() as undo:
            undo.callback(self.close)
            inspection = HandOver(guest.registrar.emit_inspection(self.view), [])
            try_out(guest.emit_queue_checks(access.queue), self.emit([self], access).around(inspection))
            undo.pop_all()
        memory.may_move |= guest.registrar.moves_buffers

    @classmethod
    def emit(cls, members: Sequence[Self], access: Access) -> HandOver:
        first = members[0]
        home, guest, registrar = first.memory.context, first.view.context, first._registrar
        mapping = registrar.emit([member.view for member in members], access.queue)
        if not first.blocks:
            return HandOver(home.emit_barrier(access.home_queue), []).around(mapping)
        wait = [] if registrar.unmap_waits else guest.emit_wait(access.queue)
        return undone_by_exit(home.emit_finish(access.home_queue), wait).around(mapping)

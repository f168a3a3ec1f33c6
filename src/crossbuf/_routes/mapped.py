"""Both devices address the same host-visible memory, and the host waits for each in turn."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Self

from .._core.context import Context, Queue
from .._core.errors import Error, Unsupported
from .._core.hostmem import address_of
from .._core.memory import Memory
from .._core.operations import HandOver, python_operation, undone_by_exit
from .._core.program import execute
from .mechanism import Access, Aliasing


class Mapped(Aliasing):
    name = "mapped"
    blocks = True
    host_visible = True

    @staticmethod
    def obstacle(home: Context, guest: Context) -> str | None:
        for context in (guest, home):
            if context.host_sharing is None:
                return f"{context} cannot address host memory"
            if reason := context.host_sharing.obstacle():
                return reason
        assert guest.host_sharing is not None
        return guest.host_sharing.import_obstacle()

    @staticmethod
    def would_block(home: Context, guest: Context) -> bool:
        return True

    def __init__(self, memory: Memory, guest: Context, access: Access) -> None:
        assert memory.context.host_sharing is not None and guest.host_sharing is not None
        if memory.may_move:
            raise Unsupported("the buffer is registered by another guest, whose driver may have moved it")
        self.memory = memory
        self._home = memory.context.host_sharing
        self._guest = guest.host_sharing
        self._home.expose(memory)
        with ExitStack() as undo:
            undo.callback(self._give_back, access)
            execute(self._home.emit_to_host([memory], access.home_queue))
            self.view = self._import(access.queue)
            undo.callback(self.view.close)
            execute(self._home.emit_to_device([memory], access.home_queue))
            undo.pop_all()

    def _give_back(self, access: Access) -> None:
        with suppress(Error):
            execute(self._home.emit_to_device([self.memory], access.home_queue))

    def _import(self, queue: Queue) -> Memory:
        memory = self.memory
        assert memory.host is not None
        view = self._guest.import_host(memory.host, memory.layout, queue, stable=memory.stable)
        view.label = view.label or str(memory)
        return view

    def _follow_mapping(self, queue: Queue) -> None:
        """Memory that is mapped anew for each hand-over may get another address, and need another import."""
        assert self.memory.host is not None and self.view.host is not None
        if address_of(self.memory.host) != address_of(self.view.host):
            self.view.replace_with(self._import(queue))

    @classmethod
    def emit(cls, members: Sequence[Self], access: Access) -> HandOver:
        home, guest = members[0]._home, members[0]._guest
        memories, views = [member.memory for member in members], [member.view for member in members]
        follow = [
            python_operation(member.view.context, "follow the mapping", member._follow_mapping, access.queue)
            for member in members
            if not member.memory.stable
        ]
        awaited = any(member.awaits_guest(access) for member in members)
        back = guest.emit_to_host(views, access.queue) if awaited else []
        return undone_by_exit(
            home.emit_to_host(memories, access.home_queue)
            + follow
            + guest.emit_to_device(views, access.queue),
            back + home.emit_to_device(memories, access.home_queue),
        )

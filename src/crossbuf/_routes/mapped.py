"""Both devices address the same host-visible memory, and take turns through the host."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Self

from .._core.errors import Error, Unsupported
from .._core.hostmem import address_of
from .._core.protocol import Context, Memory, Queue, Step
from .share import Aliasing, Turn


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

    def __init__(self, memory: Memory, guest: Context, turn: Turn) -> None:
        assert memory.context.host_sharing is not None and guest.host_sharing is not None
        if memory.registered:
            raise Unsupported("the buffer is registered by another guest, whose driver may have moved it")
        self.memory = memory
        self._home = memory.context.host_sharing
        self._guest = guest.host_sharing
        self._home.expose(memory)
        with ExitStack() as undo:
            undo.callback(self._settle, turn)
            self._home.to_host([memory], turn.home_queue)
            self.view = self._import(turn.queue)
            undo.callback(self.view.close)
            self._home.to_device([memory], turn.home_queue)
            undo.pop_all()

    def _settle(self, turn: Turn) -> None:
        with suppress(Error):
            self._home.to_device([self.memory], turn.home_queue)

    def _import(self, queue: Queue) -> Memory:
        memory = self.memory
        assert memory.host is not None
        view = self._guest.import_host(memory.host, memory.layout, queue, stable=memory.stable)
        self._address = address_of(memory.host)
        return view

    def _follow_mapping(self, queue: Queue) -> None:
        assert self.memory.host is not None
        if address_of(self.memory.host) != self._address:
            stale, self.view = self.view, self._import(queue)
            stale.close()

    def steps(self, turn: Turn) -> tuple[list[Step], list[Step]]:
        if not self.memory.stable:
            return super().steps(turn)
        from_home, to_home = self._home.steps(self.memory, turn.home_queue)
        from_guest, to_guest = self._guest.steps(self.view, turn.queue)
        self.reclaim_needs_contexts = bool(to_home) or self.view.context.graphics
        return from_home + to_guest, from_guest + to_home

    @classmethod
    def lend(cls, shares: Sequence[Self], turn: Turn) -> None:
        first = shares[0]
        first._home.to_host([share.memory for share in shares], turn.home_queue)
        for share in shares:
            if not share.memory.stable:
                share._follow_mapping(turn.queue)
        first._guest.to_device([share.view for share in shares], turn.queue)

    @classmethod
    def reclaim(cls, shares: Sequence[Self], turn: Turn) -> None:
        first = shares[0]
        first._guest.to_host([share.view for share in shares], turn.queue)
        first._home.to_device([share.memory for share in shares], turn.home_queue)

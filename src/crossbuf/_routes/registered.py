"""The guest registers a graphics object once, and maps it for each block."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Self

from .._core.errors import Error, Unsupported
from .._core.protocol import Context, Memory, Step
from .share import Aliasing, Turn


class Registered(Aliasing):
    name = "registered"

    @staticmethod
    def obstacle(home: Context, guest: Context) -> str | None:
        if home.gl_handles is None or guest.registrar is None:
            return "only a compute API can register, and only OpenGL's objects"
        return guest.registrar.obstacle(home)

    @staticmethod
    def would_block(home: Context, guest: Context) -> bool:
        return guest.registrar is not None and guest.registrar.blocks

    def __init__(self, memory: Memory, guest: Context, turn: Turn) -> None:
        assert guest.registrar is not None
        # A driver may answer a registration with new storage, which an earlier mapping would not follow.
        if memory.host is not None:
            raise Unsupported("the buffer is mapped for another guest, and registering could move it")
        self.memory = memory
        self.blocks = guest.registrar.blocks
        self._registrar = guest.registrar
        self.view = guest.registrar.register(memory)
        # Some drivers accept a registration and fail only when it is mapped.
        with ExitStack() as undo:
            undo.callback(self.close)
            undo.callback(self._settle, turn)
            try:
                self.lend([self], turn)
            finally:
                self.reclaim([self], turn)
            undo.pop_all()
        memory.registered = True

    def _settle(self, turn: Turn) -> None:
        with suppress(Error):
            self.reclaim([self], turn)

    def steps(self, turn: Turn) -> tuple[list[Step], list[Step]]:
        if self.blocks:
            return super().steps(turn)
        publish, registrar, views = self.memory.context.publish, self._registrar, (self.view,)
        outward: list[Step] = [
            partial(publish, turn.home_queue),
            partial(registrar.acquire, views, turn.queue),
        ]
        return outward, [partial(registrar.release, views, turn.queue)]

    @classmethod
    def lend(cls, shares: Sequence[Self], turn: Turn) -> None:
        first = shares[0]
        if first.blocks:
            first.memory.context.finish(turn.home_queue)
        else:
            first.memory.context.publish(turn.home_queue)
        first._registrar.acquire([share.view for share in shares], turn.queue)

    @classmethod
    def reclaim(cls, shares: Sequence[Self], turn: Turn) -> None:
        first = shares[0]
        first._registrar.release([share.view for share in shares], turn.queue)
        if first.blocks and not first._registrar.release_waits:
            first.view.context.wait(turn.queue)

"""The guest is the home, or another queue of the home's context."""

from collections.abc import Sequence
from typing import Self

from .._core.protocol import Memory
from .share import Share, Turn


class Direct(Share):
    name = "direct"

    def __init__(self, memory: Memory) -> None:
        self.memory = self.view = memory

    @classmethod
    def lend(cls, shares: Sequence[Self], turn: Turn) -> None:
        context = shares[0].memory.context
        context.publish(turn.home_queue)
        context.order(turn.home_queue, turn.queue)

    @classmethod
    def reclaim(cls, shares: Sequence[Self], turn: Turn) -> None:
        shares[0].memory.context.order(turn.queue, turn.home_queue)

    def close(self) -> None:
        pass

"""What every route provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import Self

from .._core.layout import Box, Layout
from .._core.protocol import Context, Memory, Queue, Step


class Turn:
    """One visit by a guest: what it does, to which part (`None` is all), and on which queues."""

    __slots__ = ("box", "home_queue", "queue", "reads", "writes")

    def __init__(
        self,
        home_queue: Queue,
        queue: Queue,
        reads: bool = False,
        writes: bool = False,
        box: Box | None = None,
    ) -> None:
        self.home_queue = home_queue
        self.queue = queue
        self.reads = reads
        self.writes = writes
        self.box = box

    def idle(self) -> "Turn":
        """The turn that brings home a guest which has done nothing."""
        return Turn(self.home_queue, self.queue)


class Share(ABC):
    """`memory`, on its home, as `view`, on a guest.

    `lend` and `reclaim` take shares with one home and one guest, to hand them over together.
    `reclaim` also undoes a `lend` that failed part way, and can be repeated if it fails.
    """

    name: str
    copies = 0
    on_device = True
    blocks = False
    # Why the host waits, on a route where it need not always.
    wait_reason = ""
    # Whether memory that is made for this route should be visible to the host.
    host_visible = False
    # Whether `reclaim` may call an API whose context has to be current.
    reclaim_needs_contexts = True

    memory: Memory
    view: Memory

    @classmethod
    @abstractmethod
    def lend(cls, shares: Sequence[Self], turn: Turn) -> None:
        """Order the guest's queue after the home's."""

    @classmethod
    @abstractmethod
    def reclaim(cls, shares: Sequence[Self], turn: Turn) -> None:
        """Order the home's queue after the guest's."""

    def steps(self, turn: Turn) -> tuple[list[Step], list[Step]]:
        """`lend` and `reclaim` for this one share."""
        return [partial(self.lend, (self,), turn)], [partial(self.reclaim, (self,), turn)]

    def close(self) -> None:
        self.view.dispose()


class Aliasing(Share):
    """A route on which the guest addresses the home's very memory."""

    @abstractmethod
    def __init__(self, memory: Memory, guest: Context, turn: Turn) -> None:
        """Raise `Unsupported` or `DriverError` if this memory cannot be shared so."""

    @staticmethod
    @abstractmethod
    def obstacle(home: Context, guest: Context) -> str | None:
        """Why these two contexts can share nothing by this route."""

    @staticmethod
    @abstractmethod
    def would_block(home: Context, guest: Context) -> bool: ...

    @classmethod
    def allocate(cls, home: Context, guest: Context, layout: Layout, queue: Queue, *, image: bool) -> Memory:
        """Memory on `home` that this route can share with `guest`."""
        return home.allocate(layout, queue, image=image, host_visible=cls.host_visible)

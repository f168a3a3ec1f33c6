"""What every route provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple, Self

from .._core.context import Context, Queue
from .._core.layout import Box, Layout
from .._core.memory import Memory
from .._core.operations import HandOver


class Access(NamedTuple):
    """One use of a resource by a guest: on which queues, what it does, and to which part (`None` is all)."""

    home_queue: Queue
    queue: Queue
    reads: bool = False
    writes: bool = False
    box: Box | None = None


class Mechanism(ABC):
    """One route, set up for one piece of memory: the guest sees the home's `memory` as its own `view`."""

    name: str
    copies = 0
    on_device = True
    blocks = False
    # Why the host waits, on a route where it need not always.
    wait_reason = ""
    # Whether memory that is made for this route should be visible to the host.
    host_visible = False
    # Whether the guest's driver calls OpenGL, whose context must then be current even if crossbuf does not.
    calls_graphics = False
    # An exit does not wait for these queues of the guest, if they only read. A feed tracks when they finish.
    unawaited_queues: tuple[Queue, ...] = ()

    memory: Memory
    view: Memory

    @classmethod
    @abstractmethod
    def emit(cls, members: Sequence[Self], access: Access) -> HandOver:
        """One hand-over of all `members`, which have the same home and guest.

        Its entry orders the guest's queue after the home's, and its exit the home's after the guest's.
        """

    def awaits_guest(self, access: Access) -> bool:
        return access.writes or access.queue not in self.unawaited_queues

    def close(self) -> None:
        self.view.dispose()


class Aliasing(Mechanism):
    """A route on which both sides address one allocation: the resource's own, or its staging."""

    @abstractmethod
    def __init__(self, memory: Memory, guest: Context, access: Access) -> None:
        """Raise `Unsupported` or `DriverError` if this route cannot share `memory`."""

    @staticmethod
    @abstractmethod
    def obstacle(home: Context, guest: Context) -> str | None:
        """Why these two contexts can share nothing by this route."""

    @staticmethod
    @abstractmethod
    def would_block(home: Context, guest: Context) -> bool:
        """Whether the host is expected to wait in a hand-over. Only a trial can tell for certain."""

    @classmethod
    def allocate(cls, home: Context, guest: Context, layout: Layout, queue: Queue, *, image: bool) -> Memory:
        """Memory on `home` that this route can share with `guest`."""
        return home.allocate(layout, queue, image=image, host_visible=cls.host_visible)

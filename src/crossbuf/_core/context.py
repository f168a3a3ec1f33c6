"""The context that an API package implements.

The layers above validate every request, so implementations only translate. A *queue* is whatever
the API orders work by (a CUDA stream, an OpenCL queue); contexts with a single one use `None`.
"""

import os
import warnings
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Sequence, Sized
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol
from weakref import WeakSet

from .driver_faults import DriverFault
from .errors import ContextError, DriverError, Error, WaitTimeout
from .hostmem import zeroed_pages
from .identity import Identity
from .layout import Box, Bytes, Layout
from .operations import Call, Operation, expect_false, python_operation

if TYPE_CHECKING:
    from .capabilities import Converter, HostSharing, Registrar
    from .external import ExternalSharing
    from .memory import Memory

Queue = Any


# The contexts that have retired objects waiting to be freed.
_untidy: set["Context"] = set()
_contexts: WeakSet["Context"] = WeakSet()
_apis_used: set[str] = set()
# No driver survives a fork: its threads are gone, and its device state is the parent's.
_apis_inherited: set[str] = set()


class GLHandles(NamedTuple):
    """An OpenGL context as its window system (`"egl"`, `"glx"`, `"wgl"` or `"cgl"`) knows it."""

    system: str
    context: int
    display: int


class Activation(Protocol):
    """Makes a toolkit's context current for the length of one call."""

    def enter(self, context: "Context | None") -> Callable[[], None] | None:
        """Make the context current unless it is, and return what puts things back."""


class Context(ABC):
    """One API's address space on one device. Its queues all reach its memory."""

    api: str
    name: str
    driver = ""
    uuid: bytes | None = None
    luid: bytes | None = None
    pci: tuple[int, int, int, int] | None = None
    driver_uuid: bytes | None = None
    # CUDA's or HIP's number for the device.
    ordinal: int
    software = False
    # Graphics APIs take images as images; compute APIs take them as arrays.
    graphics = False
    # The host itself, which addresses any host memory and has no image type.
    is_host = False
    # Whether compute APIs can register its objects. It then has `gl_handles` for them.
    registrable = False
    # Whether the API's name means whichever context is current, and so may mean another one next time.
    named_by_being_current = False
    # Whether the driver keeps a deleted object for as long as the context's own queued work uses it.
    keeps_objects_in_use = False
    # The driver has destroyed the context and, with it, its objects.
    lost = False
    default_queue: Queue = None
    # The public object for `default_queue`, once one has been asked for.
    default_device: Any = None
    gl_handles: GLHandles | None = None
    # The API's whole table, of which `faults` picks this driver's rows.
    known_faults: Sequence[DriverFault] = ()

    converter: "Converter | None" = None
    host_sharing: "HostSharing | None" = None
    registrar: "Registrar | None" = None

    def __init__(self) -> None:
        # Frees that a finalizer asked for. It may run on any thread, so the context's next call makes them.
        self.retired: deque[Callable[[], None]] = deque()
        # Frees whose wait timed out. The device may still use those objects, so only `stats` tries again.
        self.overdue: list[Callable[[], None]] = []
        if not self.is_host:
            refuse_if_inherited(self.api)
            _apis_used.add(self.api)
        _contexts.add(self)

    def __str__(self) -> str:
        return f"{self.api} on {self.name}"

    @property
    def identity(self) -> Identity:
        return Identity(self.uuid, self.luid, self.pci)

    @cached_property
    def faults(self) -> tuple[DriverFault, ...]:
        return tuple(fault for fault in self.known_faults if fault.affects(self))

    @cached_property
    def external(self) -> "ExternalSharing":
        """An API that takes or makes handles sets its own."""
        from .external import NoHandles

        return NoHandles(f"{self.api} neither imports nor exports memory")

    def usable(self) -> bool:
        """Whether this thread may use the context now."""
        return not self.lost

    def can_free(self) -> bool:
        """Whether this thread may free the context's objects now. A lost context's are simply forgotten."""
        return self.usable() or self.lost

    def check(self) -> None:
        """Raise in the child of a fork, and free what was retired. OpenGL's also raises unless `usable()`."""
        if self.lost:
            refuse_if_inherited(self.api)
        if self.retired:
            self.collect()

    def collect_if_due(self) -> None:
        """Free what was retired, in a context that is known to be usable."""
        if self.retired:
            self.collect()

    def retire(self, free: Callable[[], None]) -> None:
        """Have `free`, which can be repeated, run by the context's next call. Safe in a finalizer."""
        self.retired.append(free)
        _untidy.add(self)

    def collect(self) -> None:
        # A free may itself call `collect`. The queue is emptied first, or those calls would nest deeply.
        due: deque[Callable[[], None]] = deque()
        try:
            _untidy.discard(self)
            while self.retired:
                # This moves them all in one C call, so neither Ctrl-C nor another thread can lose one.
                with suppress(IndexError):
                    due.extend(iter(self.retired.popleft, None))
                while due:
                    self._free_first(due)
        except BaseException:
            self.retired.extend(due)
            _untidy.add(self)
            raise

    def _free_first(self, due: deque[Callable[[], None]]) -> None:
        try:
            due[0]()
        except Error as error:
            if isinstance(error, WaitTimeout):
                self.overdue.append(due[0])
            due.popleft()
            warnings.warn(f"crossbuf could not free an object: {error}", ResourceWarning, stacklevel=1)
        except Exception:
            due.popleft()
            raise
        else:
            due.popleft()

    def how_to_join(self, other: "Context") -> str | None:
        """What a user can do to get a context of this API on `other`'s GPU, if there is advice to give."""
        return None

    def queue_for(self, stream: object) -> Queue:
        """The queue that a user's `stream=` names."""
        raise ValueError(f"{self.api} has no streams to choose from: leave out stream=.")

    def native(self, queue: Queue) -> Any:
        return queue

    @abstractmethod
    def allocate(self, layout: Layout, queue: Queue, *, image: bool, host_visible: bool = False) -> "Memory":
        """Zeroed memory, ready for any queue. It is `host_visible` only if the API can make it so."""

    def pads(self, layout: Layout) -> bool:
        """Whether it has no image of these three channels, so that `allocate` makes a `padded` one."""
        return False

    def allocate_staging(self, nbytes: int) -> Bytes | None:
        """Host memory that this context copies especially fast, if it has such a kind."""
        return None

    @abstractmethod
    def copy(self, source: "Memory", target: "Memory", box: Box, queue: Queue) -> None:
        """Queue a copy between two memories of this context that have one layout."""

    def copies_to_images(self, image: "Memory") -> bool:
        """Whether `copy` takes `image` with an imported image, and not only with linear memory."""
        return False

    @abstractmethod
    def wait(self, queue: Queue) -> None:
        """Wait on the host until the queue's work is done."""

    def drain(self, queue: Queue) -> None:
        """`wait` before freeing. A device that fails twice is taken to be lost, and so to run nothing."""
        for _ in range(2):
            with suppress(DriverError):
                self.wait(queue)
                return

    def order(self, first: Queue, then: Queue) -> None:  # noqa: B027
        """Order later work on `then` after earlier work on `first`, without a host wait."""

    # The methods below give operations for a program. The defaults for a copy and a wait call the methods
    # above, and an API overrides one where it can give its driver's own calls, which cost no Python frame.
    # An API that overrides `order` must override `emit_order` too.

    def emit_checks(self) -> list[Operation]:
        """That the context is usable. The objects are the same every time, so a batch can drop duplicates."""
        return [self._check]

    @cached_property
    def _check(self) -> Operation:
        """It calls `check` only if that has something to do."""

        def check(_: object) -> None:
            self.check()

        calls = [expect_false(bool, backlog, otherwise=check) for backlog in self._backlogs()]
        calls.append(expect_false(getattr, self, "lost", otherwise=check))
        return Operation(self, "check the context", calls)

    def _backlogs(self) -> list[Sized]:
        """The pending frees that `check` runs."""
        return [self.retired]

    def operation(self, text: str, *calls: Call, keeps: object = None) -> Operation:
        return Operation(self, text, calls, keeps=keeps)

    def emit_queue_checks(self, queue: Queue) -> list[Operation]:
        """That the queue can take work."""
        return []

    def emit_barrier(self, queue: Queue) -> list[Operation]:
        """Make the writes of earlier work visible to whatever the queue does next."""
        return []

    def emit_copy(self, source: "Memory", target: "Memory", box: Box, queue: Queue) -> list[Operation]:
        return [python_operation(self, copy_text(source, target, box), self.copy, source, target, box, queue)]

    def emit_order(self, first: Queue, then: Queue) -> list[Operation]:
        return []

    def emit_wait(self, queue: Queue) -> list[Operation]:
        return [python_operation(self, "host wait", self.wait, queue)]

    def emit_finish(self, queue: Queue) -> list[Operation]:
        """A host wait, with `glFinish` where OpenCL's specification and HIP ask for it."""
        return self.emit_wait(queue)


def copy_text(source: "Memory", target: "Memory", box: Box) -> str:
    layout = source.layout
    size = (
        " x ".join(map(str, box[3 : 5 + layout.volume])) + " texels" if layout.image else f"{box.width} bytes"
    )
    return f"copy {source} -> {target}, {size}"


def refuse_if_inherited(api: str) -> None:
    if api in _apis_inherited:
        raise ContextError(
            f"This process was forked after its parent had used {api}, and drivers do not survive "
            'that. Start it with multiprocessing\'s "spawn" method, and send it a Handle.'
        )


def _disown_drivers() -> None:
    _apis_inherited.update(_apis_used)
    for context in _contexts:
        context.lost |= not context.is_host


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_drivers)


def collect_lost() -> None:
    """Let go of what was retired in destroyed contexts, which will have no next call to do that."""
    for context in list(_untidy):
        if context.lost:
            context.collect()


def collect_everywhere() -> None:
    """Free what was retired in every context that this thread can use."""
    for context in _contexts.copy():
        while context.overdue:
            context.retire(context.overdue.pop())
        # A converter keeps users' arrays alive until their copies finish, and `collect` checks on them.
        if context.retired or (context.converter and not context.lost):
            _untidy.add(context)
    while ready := [context for context in list(_untidy) if context.can_free()]:
        for context in ready:
            context.collect()


def staging_memory(nbytes: int, *contexts: Context) -> Bytes:
    for context in contexts:
        if (memory := context.allocate_staging(nbytes)) is not None:
            return memory
    return zeroed_pages(nbytes)

"""A context's part in the `external` route, and in `export` and `from_handle`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple, NoReturn

from .context import Queue
from .errors import Unsupported
from .handles import Handle, duplicate
from .layout import Layout
from .lease import Lease
from .memory import Exporter, Memory
from .operations import Call, Cell, in_python


class Semaphore:
    """One context's end of a semaphore. `value` is the API's handle for it."""

    def __init__(self, kind: str, value: Any, lease: Lease) -> None:
        self.kind = kind
        self.value = value
        self.close = lease.release


class Point(NamedTuple):
    """A semaphore and, unless it is binary, a value on it."""

    semaphore: Semaphore
    value: int


class ExternalSharing(ABC):
    """Imports and exports memory and semaphores, and passes that memory to and from other APIs.

    The context owns memory that it has just allocated, and does not own memory that it has just imported.
    `acquire` and `release` skip memory that is already as they would leave it, so each can be repeated.
    """

    # The kinds of handle that it takes and makes, best first.
    memory_imports: tuple[str, ...] = ()
    memory_exports: tuple[str, ...] = ()
    semaphore_imports: tuple[str, ...] = ()
    semaphore_exports: tuple[str, ...] = ()
    # Whether it can import an image whose texels are packed like an array's.
    takes_packed_images = True
    # Whether an image that users work on can be exported or imported. If not, it imports one only to copy it.
    shares_images = True
    # Why it imports no memory, if it does not.
    lack = ""
    # Why it takes no semaphores, if there is more to say than that.
    semaphore_lack = ""

    def allocate(
        self, layout: Layout, queue: Queue, kinds: Sequence[str], *, image: bool, host_visible: bool
    ) -> Memory:
        """Zeroed memory with an `exporter` for the first of `kinds`, and for the rest if it can."""
        raise Unsupported("it cannot export memory")

    @abstractmethod
    def import_memory(self, handle: Handle, layout: Layout, queue: Queue) -> Memory:
        """An image if the handle's is tiled, else linear memory. The handle stays the caller's."""

    @abstractmethod
    def acquire(self, memories: Sequence[Memory], queue: Queue, wait: Point | None) -> None:
        """Take ownership of the memory, for work that the queue starts once `wait` is reached."""

    @abstractmethod
    def release(self, memories: Sequence[Memory], queue: Queue, signal: Point | None) -> None:
        """Give up ownership after the queue's work, and `signal`. Without a semaphore, the host waits."""

    def acquire_calls(
        self, memories: Sequence[Memory], queue: Queue, semaphore: Semaphore | None, value: Cell
    ) -> Sequence[Call]:
        """`acquire` as a program's calls. As they run, `value` holds the timeline's value, or 0."""
        return [in_python(lambda: self.acquire(memories, queue, _point(semaphore, value)))]

    def release_calls(
        self, memories: Sequence[Memory], queue: Queue, semaphore: Semaphore | None, value: Cell
    ) -> Sequence[Call]:
        """Likewise `release`."""
        return [in_python(lambda: self.release(memories, queue, _point(semaphore, value)))]

    def prepare_for_host_waits(self, memory: Memory) -> None:  # noqa: B027
        """Let memory that it has imported be acquired and released without a semaphore."""

    def raising_errors(self) -> AbstractContextManager[object]:
        """For trials. Some APIs report errors only when asked, which this does at the end of the block."""
        return nullcontext()

    def new_semaphore(self, kind: str) -> tuple[Semaphore, Handle]:
        raise Unsupported("it cannot export semaphores")

    def import_semaphore(self, handle: Handle) -> Semaphore:
        raise Unsupported("it cannot import semaphores")

    def wait_on_host(self, point: Point) -> None:
        raise Unsupported("the host cannot wait for its semaphores")

    def signal_on_host(self, point: Point) -> None:
        raise Unsupported("the host cannot signal its semaphores")


def _point(semaphore: Semaphore | None, value: Cell) -> Point | None:
    return Point(semaphore, value.item()) if semaphore else None


class NoHandles(ExternalSharing):
    """For an API that neither takes nor makes handles."""

    def __init__(self, lack: str) -> None:
        self.lack = lack

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise Unsupported(self.lack)

    import_memory = acquire = release = _refuse


def is_tiled(handle: Handle) -> bool:
    return handle.tiling not in (None, "packed")


def describe(handle: Handle, memory: Memory) -> Handle:
    """Fill in the fields of a new handle that are the same for every API."""
    layout, context = memory.layout, memory.context
    handle.shape, handle.dtype = layout.shape, layout.dtype
    handle.device_uuid, handle.driver_uuid, handle.exporter = context.uuid, context.driver_uuid, context.api
    handle.device_luid = context.luid
    if layout.image:
        handle.normalized, handle.tiling = layout.normalized, handle.tiling or "packed"
        handle.stored_channels = 4 if memory.padded else None
    return handle


class KeptHandle(Exporter):
    """Exports memory by duplicating a handle that it owns."""

    def __init__(self, handle: Handle) -> None:
        self.kinds = (handle.kind,)
        self._handle = handle

    def export(self, kind: str) -> Handle:
        return duplicate(self._handle)

    def close(self) -> None:
        self._handle.close()

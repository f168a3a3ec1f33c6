"""The memory that an API package implements. The layers above check every request, so it only translates."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar

from .cleanup import free_all
from .context import Context, Queue
from .errors import Unsupported
from .hostmem import array_at
from .layout import Box, Bytes, Layout
from .operations import Operation, python_operation

if TYPE_CHECKING:
    from .._arrays.strided import Operand
    from .handles import Handle


class GLObject(NamedTuple):
    """An OpenGL object to register. `target` is 0 for a buffer."""

    name: int
    target: int
    # The leases that delete it, if crossbuf made it. They must outlast the registration.
    leases: Sequence[object] = ()
    # Whether a buffer is mapped, which its owner may have done persistently.
    mapped: bool = False


class Exporter(ABC):
    """Makes handles to one allocation."""

    kinds: tuple[str, ...]

    @abstractmethod
    def export(self, kind: str) -> "Handle":
        """A handle that the caller closes."""

    def close(self) -> None:  # noqa: B027
        """Called once the memory that it exports is closed."""


class Memory(ABC):
    """A resource's bytes as one context addresses them: linear, or in the API's own image type."""

    image = False
    # Whether it is an image of three channels that is stored as four, the last of which is opaque.
    padded = False
    # What `explain` calls it.
    label = ""
    # Linear memory starts `offset` bytes into the API's buffer object `data`, or at that address.
    data: Any = None
    offset = 0
    # The same bytes for the host, once `HostSharing` has exposed or imported them.
    host: Bytes | None = None
    # Whether the memory stays addressable, at one address, between hand-overs.
    stable = True
    # How many device copies `Context.copy` needs between this memory and a linear one.
    copy_steps = 1
    # Why the memory cannot be written, if it cannot.
    read_only: str | None = None
    exporter: Exporter | None = None
    # Whether others may be using the memory while a route is planned, so that no trial may acquire it.
    held_by_others = False
    # Whether it is registered with a driver that may give it new storage, so that it must not be mapped.
    may_move = False
    # Whether it is a link's staging buffer, which on its home only crossbuf's own copies read and write.
    is_staging = False
    # For a view that users cannot be given, so that they get a copy of it: why not.
    only_for_copies = ""
    # Whether `end_block` has anything to do.
    has_block_end = False

    def __init__(self, context: Context, layout: Layout) -> None:
        self.context = context
        self.layout = layout

    def __str__(self) -> str:
        return self.label or ("image" if self.image else "buffer")

    @property
    def copy_layout(self) -> Layout:
        """That of the linear memory which `Context.copy` pairs it with."""
        return self.layout.padded() if self.padded else self.layout

    @abstractmethod
    def native(self, queue: Queue) -> Any:
        """The object that users of this context work with."""

    def end_block(self, native: Any, queue: Queue) -> None:  # noqa: B027
        """End a block that was given `native`: order `queue` after the work known to use it."""

    @abstractmethod
    def upload(self, rows: Bytes, box: Box, queue: Queue) -> None:
        """Fill `box` from `rows`, shaped as by `Layout.rows`, which are free again on return."""

    @abstractmethod
    def download(self, rows: Bytes, box: Box, queue: Queue) -> None:
        """Fill `rows` from `box`, after the queue's earlier work."""

    def check(self) -> None:  # noqa: B027
        """Raise `StateError` if the object was deleted or respecified."""

    def check_copyable(self) -> None:  # noqa: B027
        """Raise `Unsupported` if `Context.copy` cannot reach this memory."""

    def emit_checks(self) -> list[Operation]:
        """The context's checks. A class that overrides `check` must add it here."""
        return self.context.emit_checks()

    def emit_upload(self, rows: "Operand", box: Box, queue: Queue) -> list[Operation]:
        """`upload` from dense rows at the operand's address.

        The last operation moves the data. Any before it prepare for that, in a way that lasts only until the
        program stops, so none may be resumed without them. The same goes for `emit_download`.
        """
        return [python_operation(self.context, f"upload {self}", self._move, self.upload, rows, box, queue)]

    def emit_download(self, rows: "Operand", box: Box, queue: Queue) -> list[Operation]:
        text = f"download {self}"
        return [python_operation(self.context, text, self._move, self.download, rows, box, queue)]

    def _move(
        self, move: Callable[[Bytes, Box, Queue], None], rows: "Operand", box: Box, queue: Queue
    ) -> None:
        shape = (box.depth, box.height, box.width * self.layout.texel)
        move(array_at(rows.address.item(), shape, owner=rows.owner), box, queue)

    def emit_written(self) -> list[Operation]:
        """What must follow each change to a resource's own memory, such as making its mipmaps."""
        return []

    def replace_with(self, other: Self) -> None:
        """Become `other`, and close what this was. Operations that read its attributes as they run follow."""
        self.__dict__, other.__dict__ = other.__dict__, self.__dict__
        other.close()

    def gl_object(self) -> GLObject:
        raise Unsupported(f"{self.context.api} memory cannot be registered")

    @abstractmethod
    def close(self) -> None:
        """Give up the memory. No queue has work on it any more."""

    def dispose(self) -> None:
        """Close the memory, and then its exporter, which may hold the allocation behind it."""
        exporter, self.exporter = self.exporter, None
        free_all([self.close, exporter.close] if exporter else [self.close])


AnyMemory = TypeVar("AnyMemory", bound=Memory)


@contextmanager
def closed_on_failure(memory: AnyMemory) -> Iterator[AnyMemory]:
    try:
        yield memory
    except BaseException:
        memory.dispose()
        raise


def listing(memories: Sequence[Memory]) -> str:
    return str(memories[0]) if len(memories) == 1 else f"{len(memories)} objects"

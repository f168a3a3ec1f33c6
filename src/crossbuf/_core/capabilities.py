"""What a context may offer to the `mapped` and `registered` routes, and to `write` and `read`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .context import Context, Queue
from .errors import Unsupported
from .layout import Bytes, Layout
from .memory import Memory
from .operations import HandOver, Operation

if TYPE_CHECKING:
    from .._arrays.passes import Pass
    from .._arrays.strided import Operand, Strided


class HostSharing(ABC):
    """A context's part in the `mapped` route.

    After `expose`, the device has the memory. After `import_host`, the host has it.
    The operations skip memory that is already on the side they move it to, so each can be repeated.
    """

    def obstacle(self) -> str | None:
        """Why this device cannot share memory with the host at all."""
        return None

    def import_obstacle(self) -> str | None:
        """Why this device cannot import host memory, though it may expose its own."""
        return None

    def expose(self, memory: Memory) -> None:
        """Let the host address `memory`, or raise `Unsupported`."""
        if memory.host is None:
            raise Unsupported(f"the {memory.context.api} memory was not allocated where the host can see it")

    @abstractmethod
    def import_host(self, host: Bytes, layout: Layout, queue: Queue, *, stable: bool) -> Memory:
        """Address `host` without a copy, or raise `Unsupported`.

        If `host` is not `stable`, it is a mapping that its owner ends after each hand-over.
        """

    @abstractmethod
    def emit_to_host(self, memories: Sequence[Memory], queue: Queue) -> list[Operation]:
        """Wait for the queue's work, and make each `memory.host` current."""

    def emit_to_device(self, memories: Sequence[Memory], queue: Queue) -> list[Operation]:
        """Let later work on the queue see what the host wrote."""
        return []


class Registrar(ABC):
    """A compute context's part in the `registered` route."""

    # Whether the host has to wait for each side in turn, since the driver does not order them.
    blocks = False
    # Whether the unmap itself waits on the host.
    unmap_waits = False
    # Whether registering may give a buffer new storage, which a mapping of it would not follow.
    moves_buffers = False

    @abstractmethod
    def obstacle(self, graphics: Context) -> str | None:
        """Why this device can register nothing of `graphics`."""

    @abstractmethod
    def register(self, memory: Memory) -> Memory:
        """Register another context's memory, or raise `Unsupported`."""

    @abstractmethod
    def emit(self, views: Sequence[Memory], queue: Queue) -> HandOver:
        """Map the views for work on the queue, and unmap them."""

    def emit_inspection(self, view: Memory) -> list[Operation]:
        """Raise `Unsupported` if what the driver has just mapped is not what was registered."""
        return []


class Converter(ABC):
    """A compute context's part in `write` and `read` of its own arrays."""

    def can_address(self, image: Memory) -> bool:
        """Whether a pass can reach this image's texels."""
        return False

    def borrow(self, operand: "Operand", layout: Layout) -> Memory | None:
        """A dense operand as memory, if the API can copy it. It always refers to the operand's array."""
        return None

    @abstractmethod
    def empty(self, layout: Layout, queue: Queue) -> Any:
        """A new array of the kind that users of this context work with."""

    def adopt_pointer(self, array: "Strided") -> None:  # noqa: B027
        """Check an array whose `offset` is a user's raw pointer, and put that in the API's terms."""

    def emit_before(self, operand: "Operand", queue: Queue) -> list[Operation]:
        """Order the queue after the work that produces the operand."""
        return []

    @abstractmethod
    def emit_pass(self, step: "Pass", operand: "Operand", memory: Memory, queue: Queue) -> list[Operation]:
        """One pass of a conversion between the operand and `memory`."""

    def emit_after(self, operand: "Operand", memory: Memory, queue: Queue) -> list[Operation]:
        """Keep the operand alive until the work just queued is done."""
        return []

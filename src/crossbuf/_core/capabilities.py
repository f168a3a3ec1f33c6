"""What a context may offer to the `mapped` and `registered` routes, and to `write` and `read`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from .errors import Unsupported
from .layout import Bytes, Layout
from .protocol import Context, Memory, Queue, Step

if TYPE_CHECKING:
    from .._arrays.passes import Pass
    from .._arrays.strided import Strided


class HostSharing(ABC):
    """A context's part in the `mapped` route.

    Exposed memory starts with the device, and imported memory with the host. Both hand-overs
    pass over memory that is already where they would put it, so a failed one can be repeated.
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

        Memory that is not `stable` is valid only while the host has it from its owner.
        """

    @abstractmethod
    def to_host(self, memories: Sequence[Memory], queue: Queue) -> None:
        """Wait for the queue's work, and make `memory.host` current."""

    def to_device(self, memories: Sequence[Memory], queue: Queue) -> None:  # noqa: B027
        """Let later work on the queue see what the host wrote."""

    def steps(self, memory: Memory, queue: Queue) -> tuple[list[Step], list[Step]]:
        """`to_host` and `to_device` for this one memory, less whatever would do nothing."""
        return [partial(self.to_host, (memory,), queue)], [partial(self.to_device, (memory,), queue)]


class Registrar(ABC):
    """A compute context's part in the `registered` route. Hand-overs repeat as `HostSharing`'s do."""

    # Whether the host has to wait for each side in turn, since the driver does not order them.
    blocks = False
    # Whether `release` has waited on the host by the time it returns.
    release_waits = False

    @abstractmethod
    def obstacle(self, graphics: Context) -> str | None:
        """Why this device can register nothing of `graphics`."""

    @abstractmethod
    def register(self, memory: Memory) -> Memory:
        """Register another context's memory, or raise `Unsupported`."""

    @abstractmethod
    def acquire(self, views: Sequence[Memory], queue: Queue) -> None: ...

    @abstractmethod
    def release(self, views: Sequence[Memory], queue: Queue) -> None: ...


class Converter(ABC):
    """A compute context's part in `write` and `read` of its own arrays."""

    def addresses(self, image: Memory) -> bool:
        """Whether `run` can reach this image's texels."""
        return False

    def borrow(self, array: "Strided", layout: Layout) -> Memory | None:
        """A dense array as memory to copy to or from, if the API can copy it."""
        return None

    @abstractmethod
    def empty(self, layout: Layout, queue: Queue) -> Any:
        """A new array of the kind that users of this context work with."""

    @abstractmethod
    def run(self, step: "Pass", array: "Strided", memory: Memory, queue: Queue) -> None:
        """Queue one pass of a conversion."""

    def adopt_pointer(self, array: "Strided") -> None:  # noqa: B027
        """Check an array whose `offset` is a user's raw pointer, and put that in the API's terms."""

    def begin(self, array: "Strided", queue: Queue) -> None:
        """Order the queue after the work that produces `array`."""
        array.context.order(array.queue, queue)

    def finish(self, array: "Strided", queue: Queue) -> None:  # noqa: B027
        """Keep `array` alive until the work just queued is done."""

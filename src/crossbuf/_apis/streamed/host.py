"""The part in the `mapped` route, on GPUs that use the host's memory."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..._core.capabilities import HostSharing
from ..._core.errors import Unsupported
from ..._core.hostmem import address_of, array_at
from ..._core.layout import Bytes, Layout
from ..._core.memory import Memory
from ..._core.operations import Operation
from .driver import HOST_MAPPED
from .memory import Linear

if TYPE_CHECKING:
    from .context import StreamedContext


class PinnedSharing(HostSharing):
    """The drivers promise that mapped host memory is the same memory, so it needs no probe."""

    def __init__(self, context: "StreamedContext") -> None:
        self._context = context

    def obstacle(self) -> str | None:
        if self._context.uses_host_memory():
            return None
        return f"{self._context} has memory of its own, apart from the host's"

    def allocate(self, layout: Layout, queue: int) -> Memory:
        context, size = self._context, max(layout.nbytes, 1)
        with context.current(), context.relaxed():
            address = context.calls.allocate_host(size, HOST_MAPPED)
            lease = context.lease("pinned memory", context.calls.free_host, address)
            memory = Linear(context, layout, context.calls.device_address(address), lease)
        memory.host = array_at(address, (size,), owner=lease)
        memory.host[:] = 0
        return memory

    def import_host(self, host: Bytes, layout: Layout, queue: int, *, stable: bool) -> Memory:
        if not stable:
            raise Unsupported("a GPU cannot keep hold of memory that is mapped anew for each block")
        context, address = self._context, address_of(host)
        with context.current(), context.relaxed():
            context.calls.register_host(address, host.size, HOST_MAPPED)
            lease = context.lease("host registration", context.calls.unregister_host, address, host)
            memory = Linear(context, layout, context.calls.device_address(address), lease)
        memory.host = host
        return memory

    def emit_to_host(self, memories: Sequence[Memory], queue: int) -> list[Operation]:
        return self._context.emit_wait(queue)

"""CUDA's part in the `mapped` route, on GPUs that use the host's memory."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..._core.errors import Unsupported
from ..._core.hostmem import address_of, array_at
from ..._core.layout import Bytes, Layout
from ..._core.protocol import HostSharing, Memory
from .binding import call, create, cu
from .memory import Linear

if TYPE_CHECKING:
    from .context import CudaContext


class CudaHostSharing(HostSharing):
    """CUDA promises that mapped host memory is the same memory, so it needs no probe."""

    def __init__(self, context: "CudaContext") -> None:
        self._context = context

    def obstacle(self) -> str | None:
        if self._context.attribute("INTEGRATED") and self._context.attribute("CAN_MAP_HOST_MEMORY"):
            return None
        return f"{self._context} has memory of its own, apart from the host's"

    def allocate(self, layout: Layout, queue: int) -> Memory:
        context, size = self._context, max(layout.nbytes, 1)
        with context.current():
            address = int(create(cu.cuMemHostAlloc, size, cu.CU_MEMHOSTALLOC_DEVICEMAP))
            lease = context.lease("pinned memory", cu.cuMemFreeHost, address)
            memory = Linear(context, layout, int(create(cu.cuMemHostGetDevicePointer, address, 0)), lease)
        memory.host = array_at(address, (size,), owner=lease)
        memory.host[:] = 0
        return memory

    def import_host(self, host: Bytes, layout: Layout, queue: int, *, stable: bool) -> Memory:
        if not stable:
            raise Unsupported("a GPU cannot keep hold of memory that is mapped anew for each block")
        context, address = self._context, address_of(host)
        with context.current():
            call(cu.cuMemHostRegister, address, host.size, cu.CU_MEMHOSTREGISTER_DEVICEMAP)
            lease = context.lease("host registration", cu.cuMemHostUnregister, address, host)
            memory = Linear(context, layout, int(create(cu.cuMemHostGetDevicePointer, address, 0)), lease)
        memory.host = host
        return memory

    def to_host(self, memories: Sequence[Memory], queue: int) -> None:
        self._context.wait(queue)

"""CUDA memory that can be exported: `cuMemCreate` and its address ranges."""

from functools import partial
from typing import TYPE_CHECKING, Any

from ..._core import handles
from ..._core.external import describe
from ..._core.handles import Handle
from ..._core.hostmem import round_up
from ..._core.layout import Layout
from ..._core.lease import Lease
from ..._core.memory import Exporter, closed_on_failure
from ..streamed.memory import Linear, check_size
from .binding import call, create, cu

if TYPE_CHECKING:
    from .context import CudaContext

_DESCRIPTOR = cu.CUmemAllocationHandleType.CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR


def can_export(context: "CudaContext") -> bool:
    """On Windows it would need a security descriptor, so another API allocates there."""
    needs = ("VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED", "HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED")
    return not handles.WINDOWS and all(map(context.attribute, needs))


class _Exporter(Exporter):
    kinds = (handles.OPAQUE,)

    def __init__(self, memory: Linear, allocation: Any, size: int) -> None:
        self._memory = memory
        self._allocation = allocation
        self._size = size

    def export(self, kind: str) -> Handle:
        with self._memory.context.current(), self._memory.context.relaxed():
            descriptor = int(call(cu.cuMemExportToShareableHandle, self._allocation, _DESCRIPTOR, 0))
        return describe(handles.owning(Handle(kind, descriptor, self._size)), self._memory)


def _locate(location: Any, context: "CudaContext") -> None:
    location.type, location.id = cu.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE, int(context.device)


def _map(context: "CudaContext", allocation: Any, size: int) -> tuple[int, Lease]:
    """Take over `allocation`. Each lease holds the one before, so they are freed in reverse."""
    lease = context.lease("allocation", partial(call, cu.cuMemRelease), allocation)
    address = int(create(cu.cuMemAddressReserve, size, 0, 0, 0))
    lease = context.lease(
        "address range", lambda start: call(cu.cuMemAddressFree, start, size), address, lease
    )
    call(cu.cuMemMap, address, size, 0, allocation, 0)
    lease = context.lease("memory", lambda start: call(cu.cuMemUnmap, start, size), address, lease)
    access = cu.CUmemAccessDesc()
    _locate(access.location, context)
    access.flags = cu.CUmemAccess_flags.CU_MEM_ACCESS_FLAGS_PROT_READWRITE
    call(cu.cuMemSetAccess, address, size, [access], 1)
    return address, lease


def allocate(context: "CudaContext", layout: Layout, stream: int) -> Linear:
    check_size(context, layout)
    context.refuse_capture(stream)
    wanted = cu.CUmemAllocationProp()
    wanted.type, wanted.requestedHandleTypes = (
        cu.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED,
        _DESCRIPTOR,
    )
    _locate(wanted.location, context)
    with context.current(), context.relaxed():
        smallest = cu.CUmemAllocationGranularity_flags.CU_MEM_ALLOC_GRANULARITY_MINIMUM
        # Importers may need a few spare bytes.
        size = round_up(layout.nbytes + 16, call(cu.cuMemGetAllocationGranularity, wanted, smallest))
        allocation = create(cu.cuMemCreate, size, wanted, 0)
        with closed_on_failure(Linear(context, layout, *_map(context, allocation, size))) as memory:
            call(cu.cuMemsetD8Async, memory.offset, 0, size, stream)
            context.wait_while_current(stream)
    memory.exporter = _Exporter(memory, allocation, size)
    return memory


def import_memory(context: "CudaContext", handle: Handle, layout: Layout) -> Linear:
    with context.current(), context.relaxed():
        # Unlike `cuImportExternalMemory`, this leaves the descriptor with its caller.
        allocation = create(cu.cuMemImportFromShareableHandle, handle.value, _DESCRIPTOR)
        address, lease = _map(context, allocation, handle.size)
    return Linear(context, layout, address + handle.offset, lease)

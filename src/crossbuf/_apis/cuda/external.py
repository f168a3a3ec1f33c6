"""CUDA's part in the `external` route."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..._core import handles
from ..._core.errors import Unsupported
from ..._core.external import ExternalSharing, Point, Semaphore, is_tiled
from ..._core.handles import Handle
from ..._core.layout import Layout
from ..._core.lease import Lease
from ..._core.protocol import Memory
from . import virtual
from .binding import call, create, cu
from .memory import Array, Linear, array_description

if TYPE_CHECKING:
    from .context import CudaContext

_MEMORY_TYPES = {"opaque-fd": "OPAQUE_FD", "opaque-win32": "OPAQUE_WIN32", handles.KMT: "OPAQUE_WIN32_KMT"}
_SEMAPHORE_TYPES = {
    "binary-fd": "OPAQUE_FD",
    "binary-win32": "OPAQUE_WIN32",
    "timeline-fd": "TIMELINE_SEMAPHORE_FD",
    "timeline-win32": "TIMELINE_SEMAPHORE_WIN32",
}
_VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT = 0x10


class CudaExternalSharing(ExternalSharing):
    """CUDA has no ownership to transfer, so a hand-over is a semaphore operation alone."""

    memory_imports = (handles.OPAQUE, handles.KMT) if handles.WINDOWS else (handles.OPAQUE,)

    def __init__(self, context: "CudaContext") -> None:
        self._context = context
        timelines = context.attribute("TIMELINE_SEMAPHORE_INTEROP_SUPPORTED")
        self.semaphore_imports = (handles.TIMELINE, handles.BINARY) if timelines else (handles.BINARY,)
        self.memory_exports = (handles.OPAQUE,) if virtual.can_export(context) else ()

    def allocate(
        self, layout: Layout, queue: int, kinds: Sequence[str], *, image: bool, host_visible: bool
    ) -> Memory:
        return virtual.allocate(self._context, layout, queue)

    def _import(self, function: Any, description: Any, handle: Handle) -> Any:
        with handles.consumed(handle) as value:
            if handle.kind in handles.FD_KINDS:
                description.handle.fd = value
            else:
                description.handle.win32.handle = value
            return create(function, description)

    def import_memory(self, handle: Handle, layout: Layout, queue: int) -> Memory:
        context = self._context
        if handle.exporter == context.api:
            return virtual.import_memory(context, handle, layout)
        if is_tiled(handle) and (handle.tiling != "optimal" or layout.channels == 3):
            raise Unsupported("CUDA imports only optimally tiled images, of 1, 2 or 4 channels")
        description = cu.CUDA_EXTERNAL_MEMORY_HANDLE_DESC()
        description.type = getattr(
            cu.CUexternalMemoryHandleType, f"CU_EXTERNAL_MEMORY_HANDLE_TYPE_{_MEMORY_TYPES[handle.kind]}"
        )
        description.size = handle.size
        description.flags = cu.CUDA_EXTERNAL_MEMORY_DEDICATED if handle.dedicated else 0
        with context.current():
            imported = self._import(cu.cuImportExternalMemory, description, handle)
            lease = context.lease("import", cu.cuDestroyExternalMemory, imported)
            return (self._array if is_tiled(handle) else self._linear)(imported, lease, handle, layout)

    def _linear(self, imported: Any, lease: Lease, handle: Handle, layout: Layout) -> Memory:
        description = cu.CUDA_EXTERNAL_MEMORY_BUFFER_DESC()
        description.offset, description.size = handle.offset, max(layout.nbytes, 1)
        address = int(create(cu.cuExternalMemoryGetMappedBuffer, imported, description))
        return Linear(
            self._context, layout, address, self._context.lease("memory", cu.cuMemFree, address, lease)
        )

    def _array(self, imported: Any, lease: Lease, handle: Handle, layout: Layout) -> Memory:
        array = array_description(layout)
        if handle.usage is None or handle.usage & _VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT:
            array.Flags |= cu.CUDA_ARRAY3D_COLOR_ATTACHMENT
        description = cu.CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC()
        description.offset, description.arrayDesc, description.numLevels = handle.offset, array, 1
        levels = create(cu.cuExternalMemoryGetMappedMipmappedArray, imported, description)
        levels_lease = self._context.lease("array", cu.cuMipmappedArrayDestroy, levels, lease)
        return Array(self._context, layout, create(cu.cuMipmappedArrayGetLevel, levels, 0), levels_lease)

    def import_semaphore(self, handle: Handle) -> Semaphore:
        description = cu.CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC()
        name = f"CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_{_SEMAPHORE_TYPES[handle.kind]}"
        description.type = getattr(cu.CUexternalSemaphoreHandleType, name)
        with self._context.current():
            semaphore = self._import(cu.cuImportExternalSemaphore, description, handle)
        return Semaphore(
            handle.kind, semaphore, self._context.lease("semaphore", cu.cuDestroyExternalSemaphore, semaphore)
        )

    def _queue(self, function: Any, parameters: Any, point: Point, stream: int) -> None:
        if point.semaphore.kind in handles.COUNTER_KINDS:
            parameters.params.fence.value = point.value
        with self._context.current():
            call(function, [point.semaphore.value], [parameters], 1, stream)

    def acquire(self, memories: Sequence[Memory], queue: int, wait: Point | None) -> None:
        if wait:
            self._queue(
                cu.cuWaitExternalSemaphoresAsync, cu.CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS(), wait, queue
            )

    def release(self, memories: Sequence[Memory], queue: int, signal: Point | None) -> None:
        if signal:
            self._queue(
                cu.cuSignalExternalSemaphoresAsync, cu.CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS(), signal, queue
            )
        else:
            self._context.wait(queue)

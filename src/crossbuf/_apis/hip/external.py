"""HIP's part in the `external` route."""

from typing import TYPE_CHECKING

from ..._core import handles
from ..._core.errors import Unsupported
from ..._core.external import Semaphore, is_tiled
from ..._core.handles import Handle
from ..._core.layout import Layout
from ..._core.lease import Lease
from ..._core.memory import Memory
from ..streamed.external import WINDOWS_MEMORY, Importer
from ..streamed.memory import Array, Linear
from .faults import NO_SEMAPHORES

if TYPE_CHECKING:
    from .context import HipContext


class HipImporter(Importer):
    # On Linux HIP takes every descriptor for a dma-buf, which the opaque ones of AMD's drivers are.
    memory_imports = WINDOWS_MEMORY if handles.WINDOWS else (handles.OPAQUE, handles.DMA_BUF)
    _context: "HipContext"

    def __init__(self, context: "HipContext") -> None:
        super().__init__(context)
        if NO_SEMAPHORES in context.faults:
            self.semaphore_lack = str(NO_SEMAPHORES)
        else:
            # Timelines are declared but refused.
            self.semaphore_imports = (handles.D3D12_FENCE, *handles.BINARY_KINDS)

    def import_memory(self, handle: Handle, layout: Layout, queue: int) -> Memory:
        if is_tiled(handle):
            self._context.calls.check_arrays()
        if is_tiled(handle) and not self._context.calls.imports_images:
            raise Unsupported(f"{self._context.driver} cannot import images on this operating system")
        return super().import_memory(handle, layout, queue)

    def _linear(self, imported: int, lease: Lease, handle: Handle, layout: Layout) -> Linear:
        # See `faults.MAPPING_OFFSET_IGNORED`.
        context, calls = self._context, self._calls
        start = calls.imported_buffer(imported, 0, handle.offset + max(layout.nbytes, 1))
        return Linear(
            context, layout, start + handle.offset, context.lease("memory", calls.free, start, lease)
        )

    def _array(self, imported: int, lease: Lease, handle: Handle, layout: Layout) -> Array:
        array = super()._array(imported, lease, handle, layout)
        # A level is a new array, and ours to destroy.
        array.lease = self._context.lease("array", self._calls.destroy_array, array.handle, array.lease)
        return array

    def import_semaphore(self, handle: Handle) -> Semaphore:
        if handle.kind not in self.semaphore_imports:
            raise Unsupported(f"HIP cannot import a {handle.kind} semaphore")
        return super().import_semaphore(handle)

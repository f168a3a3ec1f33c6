"""CUDA's part in the `external` route."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..._core import handles
from ..._core.external import Semaphore
from ..._core.handles import Handle
from ..._core.hostmem import array_at
from ..._core.layout import Layout
from ..._core.memory import Memory
from ..._core.operations import Call, Cell, copy_cell, new_cell, pointer_to
from ..streamed.external import WINDOWS_MEMORY, Importer
from . import virtual
from .binding import cu

if TYPE_CHECKING:
    from .context import CudaContext


class CudaImporter(Importer):
    memory_imports = WINDOWS_MEMORY if handles.WINDOWS else (handles.OPAQUE,)
    _context: "CudaContext"

    def __init__(self, context: "CudaContext") -> None:
        super().__init__(context)
        timelines = (handles.TIMELINE,) if context.attribute("TIMELINE_SEMAPHORE_INTEROP_SUPPORTED") else ()
        fences = (handles.D3D12_FENCE,) if handles.WINDOWS else ()
        self.semaphore_imports = (*timelines, *fences, *handles.BINARY_KINDS)
        self.memory_exports = (handles.OPAQUE,) if virtual.can_export(context) else ()

    def allocate(
        self, layout: Layout, queue: int, kinds: Sequence[str], *, image: bool, host_visible: bool
    ) -> Memory:
        return virtual.allocate(self._context, layout, queue)

    def import_memory(self, handle: Handle, layout: Layout, queue: int) -> Memory:
        if handle.exporter == self._context.api:
            return virtual.import_memory(self._context, handle, layout)
        return super().import_memory(handle, layout, queue)

    def acquire_calls(
        self, memories: Sequence[Memory], queue: int, semaphore: Semaphore | None, value: Cell
    ) -> Sequence[Call]:
        if semaphore is None:
            return []
        return self._queueing("Wait", cu.CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS(), queue, semaphore, value)

    def release_calls(
        self, memories: Sequence[Memory], queue: int, semaphore: Semaphore | None, value: Cell
    ) -> Sequence[Call]:
        if semaphore is None:
            return super().release_calls(memories, queue, None, value)
        return self._queueing("Signal", cu.CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS(), queue, semaphore, value)

    def _queueing(
        self, verb: str, parameters: Any, queue: int, semaphore: Semaphore, value: Cell
    ) -> list[Call]:
        # The first field of both structures is the timeline's value.
        field = array_at(parameters.getPtr(), (), value.dtype, owner=parameters)
        handle = new_cell(int(semaphore.value))
        arguments = pointer_to(handle), pointer_to(field), 1, queue
        return [copy_cell(field, value), self._calls.checked(f"{verb}ExternalSemaphoresAsync", *arguments)]

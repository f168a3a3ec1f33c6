"""The part in the `external` route."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from ..._core import handles
from ..._core.errors import Unsupported
from ..._core.external import ExternalSharing, Point, Semaphore, is_tiled
from ..._core.handles import Handle
from ..._core.layout import Layout
from ..._core.lease import Lease
from ..._core.memory import Memory, closed_on_failure
from .driver import Opaque
from .inspection import check_array, check_mapped_size
from .memory import Array, Linear, array_shape

if TYPE_CHECKING:
    from .context import StreamedContext

WINDOWS_MEMORY = ("opaque-win32", handles.KMT, *handles.D3D12_MEMORY)
_VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT = 0x10


class Importer(ExternalSharing):
    """There is no ownership to transfer, so a hand-over is a semaphore operation alone."""

    def __init__(self, context: "StreamedContext") -> None:
        self._context = context
        self._calls = context.calls

    def import_memory(self, handle: Handle, layout: Layout, queue: int) -> Memory:
        context, calls = self._context, self._calls
        if is_tiled(handle) and (handle.tiling != "optimal" or layout.channels == 3):
            raise Unsupported(f"{calls.title} imports only optimally tiled images, of 1, 2 or 4 channels")
        with context.current(), context.relaxed():
            imported = calls.import_memory(handle)
            lease = context.lease("import", calls.destroy_import, imported)
            if is_tiled(handle):
                with closed_on_failure(self._array(imported, lease, handle, layout)) as array:
                    check_array(array, "ExternalMemoryGetMappedMipmappedArray")
                return array
            with closed_on_failure(self._linear(imported, lease, handle, layout)) as linear:
                size = calls.size_of_allocation(linear.offset)
                check_mapped_size(linear, size, "ExternalMemoryGetMappedBuffer")
            return linear

    def _linear(self, imported: Opaque, lease: Lease, handle: Handle, layout: Layout) -> Linear:
        context, calls = self._context, self._calls
        address = calls.imported_buffer(imported, handle.offset, max(layout.nbytes, 1))
        return Linear(context, layout, address, context.lease("memory", calls.free, address, lease))

    def _array(self, imported: Opaque, lease: Lease, handle: Handle, layout: Layout) -> Array:
        context, calls = self._context, self._calls
        drawn_to = handle.usage is None or bool(handle.usage & _VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT)
        levels = calls.imported_levels(imported, handle.offset, array_shape(calls, layout), drawn_to)
        levels_lease = context.lease("array", calls.destroy_levels, levels, lease)
        return Array(context, layout, calls.first_level(levels), levels_lease)

    def import_semaphore(self, handle: Handle) -> Semaphore:
        with self._context.current(), self._context.relaxed():
            semaphore = self._calls.import_semaphore(handle)
        lease = self._context.lease("semaphore", self._calls.destroy_semaphore, semaphore)
        return Semaphore(handle.kind, semaphore, lease)

    def _queue(self, operation: Callable[[Opaque, int, int], None], point: Point, stream: int) -> None:
        semaphore = point.semaphore
        with self._context.current():
            operation(semaphore.value, point.value if semaphore.kind in handles.COUNTER_KINDS else 0, stream)

    def acquire(self, memories: Sequence[Memory], queue: int, wait: Point | None) -> None:
        if wait:
            self._queue(self._calls.wait_for_semaphore, wait, queue)

    def release(self, memories: Sequence[Memory], queue: int, signal: Point | None) -> None:
        if signal:
            self._queue(self._calls.signal_semaphore, signal, queue)
        else:
            with self._context.current():
                self._context.wait_while_current(queue)

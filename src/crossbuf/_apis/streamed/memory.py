"""Linear memory and arrays."""

from abc import abstractmethod
from collections.abc import Callable
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

from ..._core.context import copy_text
from ..._core.errors import Unsupported
from ..._core.hostmem import address_of
from ..._core.layout import Box, Bytes, Layout
from ..._core.lease import Lease
from ..._core.memory import Memory
from ..._core.operations import Operation, copy_cell, new_cell
from .array import DeviceArray
from .driver import ArrayShape, Driver, Opaque, Place

if TYPE_CHECKING:
    from .context import StreamedContext


def _copy_fields(source: Place, target: Place, layout: Layout, box: Box) -> dict[str, Any]:
    """Those of a 3D copy, but for the two memory types."""
    fields: dict[str, Any] = {
        "WidthInBytes": box.width * layout.texel,
        "Height": box.height,
        "Depth": box.depth,
    }
    for end, place in (("src", source), ("dst", target)):
        fields[end + place.kind] = place.handle
        if place.kind == "Array":
            fields |= {end + "XInBytes": box.x * layout.texel, end + "Y": box.y, end + "Z": box.z}
        else:
            fields |= {end + "Pitch": place.row_pitch, end + "Height": place.slice_pitch // place.row_pitch}
    return fields


@lru_cache(maxsize=256)
def box_copy(calls: Driver, source: Place, target: Place, layout: Layout, box: Box) -> Callable[[int], None]:
    """What queues the copy on a stream. Describing one takes longer than queuing it."""
    row = box.width * layout.texel
    if source.dense(row, box) and target.dense(row, box):
        return partial(calls.copy_bytes, source, target, row * box.height * box.depth)
    return partial(
        calls.copy_box,
        calls.describe_copy(_copy_fields(source, target, layout, box), source.kind, target.kind),
    )


def emit_whole_copy(source: "DeviceMemory", target: "DeviceMemory", stream: int) -> Operation:
    """It takes both addresses from their cells, since a map or another array may have changed them."""
    context, layout = source.context, source.layout
    calls, text = context.calls, copy_text(source, target, layout.whole)
    if not (source.image or target.image):
        return context.operation(text, calls.copying_bytes(target.cell, source.cell, layout.nbytes, stream))
    ends = source.place(layout.whole), target.place(layout.whole)
    copy = calls.describe_copy(_copy_fields(*ends, layout, layout.whole), ends[0].kind, ends[1].kind)
    return context.operation(
        text,
        copy_cell(calls.field_of_copy(copy, "src" + ends[0].kind), source.cell),
        copy_cell(calls.field_of_copy(copy, "dst" + ends[1].kind), target.cell),
        calls.copying_box(copy, stream),
        keeps=copy,
    )


class DeviceMemory(Memory):
    context: "StreamedContext"

    def __init__(
        self, context: "StreamedContext", layout: Layout, start: Opaque, lease: Lease | None
    ) -> None:
        super().__init__(context, layout)
        self.lease = lease
        # The address of linear memory, or the handle of an array.
        self.cell = new_cell(int(start))
        # For a registered object: its handle, and the size that the last map gave.
        self.resource = 0
        self.mapped_size = new_cell()

    @abstractmethod
    def place(self, box: Box) -> Place: ...

    def upload(self, rows: Bytes, box: Box, queue: int) -> None:
        self._transfer(_host_place(rows), self.place(box), box, queue)

    def download(self, rows: Bytes, box: Box, queue: int) -> None:
        self._transfer(self.place(box), _host_place(rows), box, queue)

    def _transfer(self, source: Place, target: Place, box: Box, stream: int) -> None:
        # Behind other work a copy could block, or outlive the host memory after a timeout.
        self.context.wait(stream)
        with self.context.current(), self.context.relaxed():
            box_copy(self.context.calls, source, target, self.layout, box)(stream)
            self.context.calls.synchronize(stream)

    def close(self) -> None:
        if self.resource and self.lease:
            self.lease.release()
        self.lease = self.host = None


def _host_place(rows: Bytes) -> Place:
    return Place("Host", address_of(rows), rows.strides[1], rows.strides[0])


class Linear(DeviceMemory):
    has_block_end = True

    @property
    def offset(self) -> int:  # type: ignore[override]
        return self.cell.item()

    def place(self, box: Box) -> Place:
        layout = self.layout
        start = self.offset if box is layout.whole else self.offset + layout.offset(box)
        return Place("Device", start, layout.row_pitch, layout.slice_pitch)

    def native(self, queue: int) -> DeviceArray:
        return DeviceArray(self.context, self.layout, self.cell.item(), queue, self.lease)

    def end_block(self, native: DeviceArray, queue: int) -> None:
        if not self.stable:
            native._address = 0
        for stream in native._consumers:
            self.context.order(stream, queue)


class Array(DeviceMemory):
    image = True

    def __init__(
        self, context: "StreamedContext", layout: Layout, handle: Opaque, lease: Lease | None
    ) -> None:
        super().__init__(context, layout, handle, lease)
        # The handle and lease of a driver object that was made from the image, and so must go first.
        self.dependent: tuple[int, Lease] | None = None
        # Surface objects that were made for one launch each. `Events.emit_hold` takes them over.
        self.spent_surfaces: list[int] = []

    @property
    def handle(self) -> int:
        return self.cell.item()

    def place(self, box: Box) -> Place:
        return Place("Array", self.handle)

    def native(self, queue: int) -> Any:
        return self.context.calls.array_for_users(self.handle)

    def close(self) -> None:
        while self.spent_surfaces:
            # The launch that they were made for failed, so nothing took them over.
            surface = self.spent_surfaces.pop()
            self.context.lease("surface", self.context.calls.destroy_surface, surface).release()
        if self.dependent is not None:
            self.dependent[1].release()
        super().close()


def check_size(context: "StreamedContext", layout: Layout) -> None:
    if layout.nbytes > (total := context.total_memory()):
        raise Unsupported(f"{layout.nbytes:,} bytes are past the limit of {context}, which has {total:,}.")


def allocate_linear(
    context: "StreamedContext", layout: Layout, stream: int, *, zeroed: bool = True
) -> Linear:
    size = max(layout.nbytes, 1)
    check_size(context, layout)
    context.refuse_capture(stream)
    with context.current(), context.relaxed():
        address = context.calls.allocate(size)
        memory = Linear(context, layout, address, context.lease("memory", context.calls.free, address))
        if zeroed:
            context.calls.fill(address, 0, size, stream)
            context.wait_while_current(stream)
    return memory


def array_shape(calls: Driver, layout: Layout) -> ArrayShape:
    if layout.channels == 3:
        raise Unsupported(f"{calls.title} has no arrays of three channels. Leave out raw=True, or use four.")
    whole = layout.whole
    depth = whole.depth if layout.volume else 0
    return ArrayShape(whole.width, whole.height, depth, layout.dtype.str[1:], layout.channels)


def allocate_array(context: "StreamedContext", layout: Layout) -> Array:
    with context.current(), context.relaxed():
        handle = context.calls.new_array(array_shape(context.calls, layout))
    return Array(context, layout, handle, context.lease("array", context.calls.destroy_array, handle))

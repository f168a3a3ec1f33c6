"""CUDA's linear memory and arrays."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Any, NamedTuple

from ..._core.errors import Unsupported
from ..._core.hostmem import address_of
from ..._core.layout import Box, Bytes, Layout
from ..._core.lease import Lease
from ..._core.protocol import Memory
from .array import DeviceArray
from .binding import call, create, cu

if TYPE_CHECKING:
    from .context import CudaContext

_LINEAR_COPIES = {
    ("Host", "Device"): cu.cuMemcpyHtoDAsync,
    ("Device", "Host"): cu.cuMemcpyDtoHAsync,
    ("Device", "Device"): cu.cuMemcpyDtoDAsync,
}


class Place(NamedTuple):
    """One end of a copy. `kind` is `"Host"`, `"Device"` or `"Array"`, as in `CUDA_MEMCPY3D`."""

    kind: str
    handle: Any
    row_pitch: int = 0
    slice_pitch: int = 0

    def dense(self, row: int, box: Box) -> bool:
        rows_join = box.height == 1 or self.row_pitch == row
        return self.kind != "Array" and rows_join and (box.depth == 1 or self.slice_pitch == row * box.height)


def copy_box(source: Place, target: Place, layout: Layout, box: Box, stream: int) -> None:
    row = box.width * layout.texel
    if source.dense(row, box) and target.dense(row, box):
        size = row * box.height * box.depth
        call(_LINEAR_COPIES[source.kind, target.kind], target.handle, source.handle, size, stream)
        return
    copy = cu.CUDA_MEMCPY3D()
    copy.WidthInBytes, copy.Height, copy.Depth = row, box.height, box.depth
    for end, place in (("src", source), ("dst", target)):
        fields = {
            place.kind: place.handle,
            "MemoryType": getattr(cu.CUmemorytype, f"CU_MEMORYTYPE_{place.kind.upper()}"),
        }
        if place.kind == "Array":
            fields |= {"XInBytes": box.x * layout.texel, "Y": box.y, "Z": box.z}
        else:
            fields |= {"Pitch": place.row_pitch, "Height": place.slice_pitch // place.row_pitch}
        for name, value in fields.items():
            setattr(copy, end + name, value)
    call(cu.cuMemcpy3DAsync, copy, stream)


class CudaMemory(Memory):
    context: "CudaContext"

    def __init__(self, context: "CudaContext", layout: Layout, lease: Lease | None) -> None:
        super().__init__(context, layout)
        self.lease = lease
        # For a registered object: its handle, and whether it is mapped.
        self.resource = 0
        self.mapped = False

    @abstractmethod
    def place(self, box: Box) -> Place: ...

    def upload(self, rows: Bytes, box: Box, queue: int) -> None:
        self._transfer(_host_place(rows), self.place(box), box, queue)

    def download(self, rows: Bytes, box: Box, queue: int) -> None:
        self._transfer(self.place(box), _host_place(rows), box, queue)

    def _transfer(self, source: Place, target: Place, box: Box, stream: int) -> None:
        # Behind other work a copy could block, or outlive the host memory after a timeout.
        self.context.wait(stream)
        with self.context.current():
            copy_box(source, target, self.layout, box, stream)
            call(cu.cuStreamSynchronize, stream)

    def close(self) -> None:
        if self.resource and self.lease:
            self.lease.release()
        self.lease = self.host = None


def _host_place(rows: Bytes) -> Place:
    return Place("Host", address_of(rows), rows.strides[1], rows.strides[0])


class Linear(CudaMemory):
    def __init__(self, context: "CudaContext", layout: Layout, address: int, lease: Lease | None) -> None:
        super().__init__(context, layout, lease)
        self.offset = address

    def place(self, box: Box) -> Place:
        layout = self.layout
        return Place("Device", self.offset + layout.offset(box), layout.row_pitch, layout.slice_pitch)

    def native(self, queue: int) -> DeviceArray:
        return DeviceArray(self.context, self.layout, self.offset, queue, self.lease)

    def expire(self, native: DeviceArray, queue: int) -> None:
        for stream in native._end_block(self.stable):
            self.context.order(stream, queue)


class Array(CudaMemory):
    image = True

    def __init__(self, context: "CudaContext", layout: Layout, handle: Any, lease: Lease | None) -> None:
        super().__init__(context, layout, lease)
        self.handle = handle
        self._surface: tuple[int, int, Lease] | None = None

    def place(self, box: Box) -> Place:
        return Place("Array", self.handle)

    def native(self, queue: int) -> Any:
        return self.handle

    def surface(self) -> tuple[int, Lease]:
        """A surface object for the array, which a registered image may swap at each map."""
        if self._surface is None or self._surface[0] != int(self.handle):
            description = cu.CUDA_RESOURCE_DESC()
            description.resType = cu.CUresourcetype.CU_RESOURCE_TYPE_ARRAY
            description.res.array.hArray = self.handle
            surface = int(create(cu.cuSurfObjectCreate, description))
            self._surface = (
                int(self.handle),
                surface,
                self.context.lease("surface", cu.cuSurfObjectDestroy, surface),
            )
        return self._surface[1:]

    def close(self) -> None:
        if self._surface is not None:
            self._surface[2].release()
        super().close()


def check_size(context: "CudaContext", layout: Layout) -> None:
    if layout.nbytes > (total := call(cu.cuDeviceTotalMem, context.device)):
        raise Unsupported(f"{layout.nbytes:,} bytes are past the limit of {context}, which has {total:,}.")


def allocate_linear(context: "CudaContext", layout: Layout, stream: int, *, zeroed: bool = True) -> Linear:
    size = max(layout.nbytes, 1)
    check_size(context, layout)
    with context.current():
        address = int(create(cu.cuMemAlloc, size))
        memory = Linear(context, layout, address, context.lease("memory", cu.cuMemFree, address))
        if zeroed:
            call(cu.cuMemsetD8Async, address, 0, size, stream)
            context.wait(stream)
    return memory


def array_description(layout: Layout) -> Any:
    if layout.channels == 3:
        raise Unsupported("CUDA has no arrays of three channels. Leave out raw=True, or use four.")
    dtype = layout.dtype
    if dtype.kind == "f":
        format = "FLOAT" if dtype.itemsize == 4 else "HALF"
    else:
        format = f"{'UN' if dtype.kind == 'u' else ''}SIGNED_INT{8 * dtype.itemsize}"
    description = cu.CUDA_ARRAY3D_DESCRIPTOR()
    description.Width, description.Height = layout.whole.width, layout.whole.height
    description.Depth = layout.whole.depth if layout.volume else 0
    description.Format = getattr(cu.CUarray_format, f"CU_AD_FORMAT_{format}")
    description.NumChannels = layout.channels
    description.Flags = cu.CUDA_ARRAY3D_SURFACE_LDST
    return description


def allocate_array(context: "CudaContext", layout: Layout) -> Array:
    with context.current():
        handle = create(cu.cuArray3DCreate, array_description(layout))
    return Array(context, layout, handle, context.lease("array", cu.cuArrayDestroy, handle))

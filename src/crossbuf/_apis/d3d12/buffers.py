"""Direct3D 12 buffers."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from ..._core.context import Queue
from ..._core.errors import Unsupported
from ..._core.ffi import ffi
from ..._core.hostmem import array_at, round_up
from ..._core.layout import Box, Bytes, Layout
from ..._core.lease import Lease
from ..._core.memory import closed_on_failure
from . import declarations as c
from .binding import Com, struct
from .memory import D3D12Memory, copying

if TYPE_CHECKING:
    from .context import D3D12Context

DEFAULT_HEAP = {"Type": c.HEAP_TYPE_DEFAULT}
# Unlike upload and readback heaps, this is cached and goes both ways.
_HOST_HEAP = {
    "Type": c.HEAP_TYPE_CUSTOM,
    "CPUPageProperty": c.CPU_PAGE_PROPERTY_WRITE_BACK,
    "MemoryPoolPreference": c.MEMORY_POOL_L0,
}
# The ranges that the host will read, for `Map`, or has written, for `Unmap`.
_NO_BYTES, _ALL_BYTES = struct("D3D12_RANGE"), ffi.NULL


class Buffer(D3D12Memory):
    """One lasting mapping fixes its address. On ARM the host's cache follows only the nested ones."""

    _with_host = False

    def map(self) -> None:
        resource = self.resource
        address = resource.receive("Map", 0, _NO_BYTES)
        self.lease = Lease(self.context, "d3d12 mapping", lambda: resource.Unmap(0, _NO_BYTES), self.lease)
        self.host = array_at(address, (max(self.layout.nbytes, 1),), owner=self.lease)

    def _remap(self, read: Any, written: Any) -> None:
        self.resource.receive("Map", 0, read)
        self.resource.Unmap(0, written)

    def to_host(self) -> None:
        """Let the host see what the device has finished writing."""
        if not self._with_host:
            self._remap(_ALL_BYTES, _NO_BYTES)
            self._with_host = True

    def to_device(self) -> None:
        if self._with_host:
            self._with_host = False
            self._remap(_NO_BYTES, _ALL_BYTES)

    @contextmanager
    def host_rows(self, box: Box) -> Iterator[Bytes]:
        """Part of a mapped buffer that the device is not using."""
        assert self.host is not None
        self.to_host()
        try:
            yield self.layout.rows(self.host, box)
        finally:
            self.to_device()

    def check_copyable(self) -> None:
        if not self.plain:
            raise Unsupported("the device copies only one way in an upload or readback heap")

    def staging_layout(self) -> Layout:
        return self.layout

    def record_copy(self, commands: Com, other: D3D12Memory, box: Box, inward: bool) -> None:
        source, target = (other, self) if inward else (self, other)
        lengths = source.layout.run_length(box), target.layout.run_length(box)
        if lengths[0] and lengths[1]:
            length, runs = lengths[0], [box]
        else:
            length = box.width * self.layout.texel
            runs = [
                box._replace(y=box.y + y, z=box.z + z) for z in range(box.depth) for y in range(box.height)
            ]
        with copying(commands, source, target):
            for run in runs:
                ends = [(end.resource.pointer, end.layout.offset(run)) for end in (target, source)]
                commands.CopyBufferRegion(*ends[0], *ends[1], length)

    def record_zeroing(self, commands: Com, zeros: "Buffer") -> None:
        step, size = zeros.layout.nbytes, self.layout.nbytes
        for start in range(0, size, step):
            commands.CopyBufferRegion(
                self.resource.pointer, start, zeros.resource.pointer, 0, min(step, size - start)
            )

    def upload(self, rows: Bytes, box: Box, queue: Queue) -> None:
        if self.host is None:
            super().upload(rows, box, queue)
        else:
            self.context.wait(queue)
            with self.host_rows(box) as mapped:
                mapped[...] = rows

    def download(self, rows: Bytes, box: Box, queue: Queue) -> None:
        if self.host is None:
            super().download(rows, box, queue)
        else:
            self.context.wait(queue)
            with self.host_rows(box) as mapped:
                rows[...] = mapped


def buffer_description(layout: Layout) -> Any:
    return struct(
        "D3D12_RESOURCE_DESC",
        Dimension=c.RESOURCE_DIMENSION_BUFFER,
        Width=round_up(layout.nbytes or 1, 4),
        Height=1,
        DepthOrArraySize=1,
        MipLevels=1,
        SampleDesc=(1, 0),
        Layout=c.TEXTURE_LAYOUT_ROW_MAJOR,
        Flags=c.RESOURCE_FLAG_ALLOW_UNORDERED_ACCESS,
    )


def committed(context: "D3D12Context", description: Any, heap: dict[str, int], flags: int = 0) -> Com:
    properties = struct("D3D12_HEAP_PROPERTIES", **heap)
    return context.device.create(
        "CreateCommittedResource",
        "ID3D12Resource",
        properties,
        flags,
        description,
        c.RESOURCE_STATE_COMMON,
        0,
    )


def new_buffer(context: "D3D12Context", layout: Layout, *, host_visible: bool) -> Buffer:
    """An unshared buffer, whose contents are unspecified."""
    resource = committed(context, buffer_description(layout), _HOST_HEAP if host_visible else DEFAULT_HEAP)
    with closed_on_failure(Buffer(context, layout, resource)) as buffer:
        if host_visible:
            buffer.map()
    return buffer

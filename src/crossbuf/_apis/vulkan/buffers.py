"""Vulkan buffers."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..._core.context import Queue
from ..._core.external import describe
from ..._core.handles import D3D12_MEMORY, DMA_BUF, Handle
from ..._core.hostmem import round_up
from ..._core.layout import Box, Bytes, Layout
from ..._core.memory import Exporter, closed_on_failure
from ..._core.vulkan_natives import VulkanBuffer
from . import faults
from . import generated as c
from .allocation import (
    bind_imported,
    bind_new,
    check_importable,
    check_size,
    exportable_together,
    must_be_dedicated,
    type_bits,
)
from .binding import NULL, create, struct
from .memory import VulkanMemory
from .physical import BUFFER_USAGE
from .queues import ALL_COMMANDS, ANY_ACCESS

if TYPE_CHECKING:
    from .context import VulkanContext

_SPARE_BYTES = 16


class Buffer(VulkanMemory):
    size = 0
    usage: int | None = BUFFER_USAGE

    def create(self, size: int, kinds: Sequence[str]) -> None:
        context = self.context
        check_size(self, size, context.physical.max_allocation)
        sharing = struct("VkExternalMemoryBufferCreateInfo", handleTypes=type_bits(kinds)) if kinds else None
        info = struct("VkBufferCreateInfo", sharing, size=size, usage=self.usage)
        vk = context.vk
        self.size, self.handle = size, create(vk, "vkCreateBuffer", context.device, info, 0)
        self.lease = context.lease("buffer", vk.DestroyBuffer, self.handle)

    def describe(self) -> VulkanBuffer:
        return VulkanBuffer(
            self.context.default_device, self.handle, self.layout.nbytes, **self.memory_details()
        )

    def record_copy(self, commands: int, other: VulkanMemory, box: Box, inward: bool) -> None:
        vk, layout = self.context.vk, self.layout
        if length := layout.run_length(box):
            starts = [layout.offset(box)]
        else:
            length, first = box.width * layout.texel, layout.offset(box)
            starts = [
                first + z * layout.slice_pitch + y * layout.row_pitch
                for z in range(box.depth)
                for y in range(box.height)
            ]
        ends = (other.handle, self.handle) if inward else (self.handle, other.handle)
        vk.CmdCopyBuffer(commands, *ends, len(starts), [(start, start, length) for start in starts])

    def record_transfer(self, commands: int, families: tuple[int, int], inward: bool) -> None:
        vk = self.context.vk
        barrier = struct(
            "VkBufferMemoryBarrier",
            srcAccessMask=0 if inward else c.ACCESS_MEMORY_WRITE_BIT,
            dstAccessMask=ANY_ACCESS if inward else 0,
            srcQueueFamilyIndex=families[0],
            dstQueueFamilyIndex=families[1],
            buffer=self.handle,
            size=c.WHOLE_SIZE,
        )
        vk.CmdPipelineBarrier(commands, ALL_COMMANDS, ALL_COMMANDS, 0, 0, NULL, 1, barrier, 0, NULL)

    def host_rows(self, box: Box) -> Bytes:
        """Part of a mapped buffer, once the device is done with it."""
        assert self.host is not None
        submitter = self.context.submitter
        submitter.submit([submitter.barrier()], host_waits=True)
        return self.layout.rows(self.host, box)

    def upload(self, rows: Bytes, box: Box, queue: Queue) -> None:
        if self.host is None:
            super().upload(rows, box, queue)
        else:
            self.host_rows(box)[...] = rows

    def download(self, rows: Bytes, box: Box, queue: Queue) -> None:
        if self.host is None:
            super().download(rows, box, queue)
        else:
            rows[...] = self.host_rows(box)


class BufferExporter(Exporter):
    def __init__(self, buffer: Buffer) -> None:
        assert buffer.allocation is not None
        self.kinds = buffer.allocation.kinds
        self._buffer = buffer

    def export(self, kind: str) -> Handle:
        buffer = self._buffer
        assert buffer.allocation is not None
        return describe(buffer.allocation.export(kind, buffer_size=buffer.size, usage=buffer.usage), buffer)


def allocate_buffer(
    context: "VulkanContext", layout: Layout, kinds: Sequence[str] = (), *, host_visible: bool
) -> Buffer:
    vk, size, dedicated = context.vk, max(layout.nbytes, 1), False
    host_visible = host_visible or context.software
    if kinds:
        kinds = exportable_together(context.physical.buffer_sharing(kinds[0]), kinds)
        dedicated = any(must_be_dedicated(context.physical.buffer_sharing(kind)) for kind in kinds)
    spare = _SPARE_BYTES if kinds and faults.IMPORTS_NEED_SPARE_BYTES in context.faults else 0
    with closed_on_failure(context.buffer_class(context, layout)) as buffer:
        # A shader may see the buffer's whole length, so that grows only if the allocation cannot.
        buffer.create(round_up(size + (spare if dedicated else 0), 4), kinds)
        allocation = bind_new(
            buffer, tuple(kinds), dedicated=dedicated, host_visible=host_visible, spare=spare
        )
        buffer.run_once(lambda commands: vk.CmdFillBuffer(commands, buffer.handle, 0, c.WHOLE_SIZE, 0))
        buffer.host = allocation.map(size) if host_visible else None
        buffer.exporter = BufferExporter(buffer) if kinds else None
    return buffer


def import_buffer(context: "VulkanContext", handle: Handle, layout: Layout) -> Buffer:
    size = max(layout.nbytes, 1)
    with closed_on_failure(context.buffer_class(context, layout)) as buffer:
        # A dedicated allocation takes only a buffer just like the exporter's.
        usage = (handle.dedicated and handle.usage) or BUFFER_USAGE
        buffer.note_usage(usage)
        sharing = context.physical.buffer_sharing(handle.kind, usage)
        check_importable(sharing, handle)
        buffer.create(max(size, (handle.dedicated and handle.buffer_size) or 0), [handle.kind])
        dedicated = must_be_dedicated(sharing) if handle.kind == DMA_BUF else handle.dedicated
        allocation = bind_imported(buffer, handle, handle.offset, dedicated)
        foreign = handle.kind in (DMA_BUF, *D3D12_MEMORY)
        buffer.host = None if context.physical.discrete or foreign else allocation.map(size)
    return buffer

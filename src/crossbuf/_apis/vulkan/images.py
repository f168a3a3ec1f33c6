"""Vulkan images: their layouts and copies."""

from typing import TYPE_CHECKING, Any

from ..._core.layout import Box, Layout
from ..._core.vulkan_natives import VulkanImage
from . import generated as c
from .binding import NULL, struct
from .formats import Format
from .memory import VulkanMemory
from .queues import ALL_COMMANDS, ANY_ACCESS

if TYPE_CHECKING:
    from .context import VulkanContext

GENERAL = c.IMAGE_LAYOUT_GENERAL
_SAME_FAMILY = (c.QUEUE_FAMILY_IGNORED, c.QUEUE_FAMILY_IGNORED)


class Image(VulkanMemory):
    image = True
    tiling = "optimal"
    # Its layout on this queue between crossbuf's calls, and while an outside party has it.
    resting_layout = exchange_layout = GENERAL
    # For a format with blue first: an image with red first, to blit through.
    carrier: "Image | None" = None

    def __init__(self, context: "VulkanContext", layout: Layout, format: Format) -> None:
        super().__init__(context, layout)
        self.format = format
        self.padded = format.channels > layout.channels

    def describe(self) -> VulkanImage:
        return VulkanImage(
            self.context.default_device,
            self.handle,
            self.layout.whole[3:] if self.layout.volume else self.layout.whole[3:5],
            self.format.code,
            layout=self.resting_layout,
            tiling="optimal" if self.tiling == "optimal" else "linear",
            **self.memory_details(),
        )

    def record_barrier(
        self, commands: int, old: int, new: int, families: tuple[int, int] = _SAME_FAMILY
    ) -> None:
        if old == new and families == _SAME_FAMILY:
            return
        vk, ours = self.context.vk, (self.context.family, c.QUEUE_FAMILY_IGNORED)
        barrier = struct(
            "VkImageMemoryBarrier",
            srcAccessMask=c.ACCESS_MEMORY_WRITE_BIT if families[0] in ours else 0,
            dstAccessMask=ANY_ACCESS if families[1] in ours else 0,
            oldLayout=old,
            newLayout=new,
            srcQueueFamilyIndex=families[0],
            dstQueueFamilyIndex=families[1],
            image=self.handle,
            subresourceRange=self.subresources,
        )
        vk.CmdPipelineBarrier(commands, ALL_COMMANDS, ALL_COMMANDS, 0, 0, NULL, 0, NULL, 1, barrier)

    @property
    def subresources(self) -> tuple[int, ...]:
        return self.format.aspect, 0, 1, 0, 1

    def record_transfer(self, commands: int, families: tuple[int, int], inward: bool) -> None:
        # The other party knows nothing of our layout, so the transition is a barrier of its own.
        if not inward:
            self.record_barrier(commands, self.resting_layout, self.exchange_layout)
        self.record_barrier(commands, self.exchange_layout, self.exchange_layout, families)
        if inward:
            self.record_barrier(commands, self.exchange_layout, self.resting_layout)

    def record_copy(self, commands: int, other: VulkanMemory, box: Box, inward: bool) -> None:
        vk, barrier = self.context.vk, self.context.submitter.record_barrier
        self.record_barrier(commands, self.resting_layout, GENERAL)
        layers = (self.format.aspect, 0, 0, 1)
        if isinstance(other, Image):
            source, target = (other, self) if inward else (self, other)
            other.record_barrier(commands, other.resting_layout, GENERAL)
            part = [(layers, box[:3], layers, box[:3], box[3:])]
            vk.CmdCopyImage(commands, source.handle, GENERAL, target.handle, GENERAL, 1, part)
            other.record_barrier(commands, GENERAL, other.resting_layout)
        elif self.carrier:
            corners = [box[:3], (box.x + box.width, box.y + box.height, box.z + box.depth)]
            source, target = (self.carrier, self) if inward else (self, self.carrier)
            if inward:
                self.carrier.record_copy(commands, other, box, inward)
                barrier(commands)
            blit = [(layers, corners, layers, corners)]
            vk.CmdBlitImage(
                commands, source.handle, GENERAL, target.handle, GENERAL, 1, blit, c.FILTER_NEAREST
            )
            if not inward:
                barrier(commands)
                self.carrier.record_copy(commands, other, box, inward)
        else:
            whole = self.layout.whole
            region: Any = [
                (self.copy_layout.offset(box), whole.width, whole.height, layers, box[:3], box[3:])
            ]
            if inward:
                vk.CmdCopyBufferToImage(commands, other.handle, self.handle, GENERAL, 1, region)
            else:
                vk.CmdCopyImageToBuffer(commands, self.handle, GENERAL, other.handle, 1, region)
        self.record_barrier(commands, GENERAL, self.resting_layout)

    def close(self) -> None:
        super().close()
        if self.carrier:
            self.carrier.close()

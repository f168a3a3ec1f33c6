"""Turns a user's Vulkan buffer or image into memory."""

from typing import Any

from numpy.typing import DTypeLike

from ..._core import handles
from ..._core.layout import ShapeLike, fit_buffer, fit_image
from ..._core.memory import Memory, closed_on_failure
from ..._core.vulkan_natives import VulkanBuffer, VulkanImage
from . import formats
from .allocation import Allocation, requirements
from .buffers import Buffer, BufferExporter
from .context import VulkanContext
from .images import Image
from .imaging import ImageExporter, add_carrier, need_graphics_queue
from .memory import VulkanMemory


def adopt(context: VulkanContext, native: Any, shape: ShapeLike | None, dtype: DTypeLike | None) -> Memory:
    if isinstance(native, VulkanBuffer):
        with closed_on_failure(Buffer(context, fit_buffer(native.size, shape, dtype))) as buffer:
            buffer.size = native.size
            if _take(buffer, native, native.size):
                buffer.exporter = BufferExporter(buffer)
        return buffer

    format = formats.of_code(native.format)
    full = (*native.extent[::-1], format.channels)
    layout = fit_image("The image", full, format.dtype, format.normalized, shape, dtype)
    with closed_on_failure(Image(context, layout, format)) as image:
        image.tiling, image.resting_layout = native.tiling, native.layout
        if _take(image, native, layout.nbytes) and not format.oddity and native.exportable != handles.DMA_BUF:
            image.exporter = ImageExporter(image)
        if format.oddity == "depth":
            need_graphics_queue(context, "A depth image is copied")
            image.read_only = "it is a depth image"
        add_carrier(image)
    return image


def _take(memory: VulkanMemory, native: VulkanBuffer | VulkanImage, nbytes: int) -> bool:
    """Take note of the object, and say whether the device can export its memory."""
    memory.handle, memory.shared_as = native.handle, native
    memory.note_usage(native.usage)
    needs, _ = requirements(memory)
    if nbytes > needs.size:
        raise ValueError(
            f"The {type(native).__name__} is said to hold {nbytes} bytes, but takes only {needs.size}."
        )
    if not native.exportable:
        return False
    kind = handles.OPAQUE if native.exportable is True else native.exportable
    if kind not in handles.MEMORY_KINDS:
        raise ValueError(f"exportable is True or a kind of memory handle, not {kind!r}.")
    if native.dedicated and native.offset:
        raise ValueError(f"A dedicated allocation is bound at offset 0, not {native.offset}.")
    if native.offset + needs.size > native.allocation_size:
        raise ValueError(
            f"{needs.size} bytes at offset {native.offset} are past allocation_size={native.allocation_size}."
        )
    memory.allocation = Allocation(
        memory.context,
        native.memory,
        native.allocation_size,
        native.memory_type,
        native.dedicated,
        (kind,),
        native.offset,
    )
    return kind in memory.context.external.memory_exports

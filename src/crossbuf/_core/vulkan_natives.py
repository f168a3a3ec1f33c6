"""Vulkan's objects, as `share` takes them and `native` gives them."""

import operator
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any

from .handles import VK_IMAGE_LAYOUT_GENERAL, WINDOWS
from .natives import Native, as_raw_handle

MEMORY_EXTENSION, SEMAPHORE_EXTENSION = (
    f"VK_KHR_external_{what}_{'win32' if WINDOWS else 'fd'}" for what in ("memory", "semaphore")
)
_DMA_BUF_EXTENSIONS = (
    "VK_EXT_external_memory_dma_buf",
    "VK_EXT_image_drm_format_modifier",
    "VK_EXT_queue_family_foreign",
)
WANTED_EXTENSIONS = (
    MEMORY_EXTENSION,
    SEMAPHORE_EXTENSION,
    "VK_EXT_external_memory_host",
    *(() if WINDOWS else _DMA_BUF_EXTENSIONS),
)


def check_image_layout(layout: int) -> None:
    if layout in (0, 8):
        raise ValueError(
            "An image cannot stay in the UNDEFINED or PREINITIALIZED layout. Move it to GENERAL."
        )


@dataclass(frozen=True)
class _VulkanObject(Native):
    _api = "vulkan"

    device: Any
    handle: int
    _: KW_ONLY
    memory: int = 0
    allocation_size: int = 0
    offset: int = 0
    memory_type: int | None = None
    dedicated: bool = False
    exportable: str | bool = False
    usage: int | None = None

    def __post_init__(self) -> None:
        kind = type(self).__name__
        for field in fields(self):
            value = getattr(self, field.name)
            if field.type is int or (field.type == int | None and value is not None):
                object.__setattr__(self, field.name, as_raw_handle(value, f"{kind}'s {field.name}"))
        if not self.handle:
            raise ValueError(f"{kind}'s handle is null.")
        if self.exportable and not (self.memory and self.allocation_size):
            raise ValueError(f"An exportable {kind} needs its memory= and allocation_size=.")


@dataclass(frozen=True)
class VulkanBuffer(_VulkanObject):
    """A `VkBuffer`, with transfer usage in both directions unless `usage` says otherwise.

    The keywords describe its memory, and matter only if that is exportable.

    Attributes:
        device: Its `VulkanDevice`.
        handle: The `VkBuffer`.
        size: Its size in bytes.
        memory: The `VkDeviceMemory` that it is bound to.
        allocation_size: That memory's size.
        offset: Where it is bound.
        memory_type: That memory's type index.
        dedicated: Whether the allocation is dedicated to it.
        exportable: The kind of `Handle` that it was made to export; `True` is the platform's opaque kind.
        usage: Its usage flags. Without `TRANSFER_DST` it can only be read.
    """

    size: int


@dataclass(frozen=True)
class VulkanImage(_VulkanObject):
    """The first level and layer of a single-sampled `VkImage`, with usage as for `VulkanBuffer`.

    The other keywords are those of `VulkanBuffer`. An exportable image has one level and one layer.

    Attributes:
        extent: `(width, height)`, or `(width, height, depth)` for a 3D image.
        format: Its `VkFormat`.
        layout: The `VkImageLayout` that it is in whenever crossbuf is called, and is left in.
        tiling: `"optimal"` or `"linear"`.
    """

    extent: tuple[int, ...]
    format: int
    _: KW_ONLY
    layout: int = VK_IMAGE_LAYOUT_GENERAL
    tiling: str = "optimal"

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "extent", tuple(map(operator.index, self.extent)))
        if len(self.extent) not in (2, 3):
            raise ValueError(f"An extent is (width, height) or (width, height, depth), not {self.extent}.")
        if self.tiling not in ("optimal", "linear"):
            raise ValueError(f'tiling is "optimal" or "linear", not {self.tiling!r}.')
        check_image_layout(self.layout)

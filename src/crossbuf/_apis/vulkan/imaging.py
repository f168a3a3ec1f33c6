"""Creates, imports and exports Vulkan images."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._core.errors import Unsupported
from ..._core.external import describe
from ..._core.ffi import ffi
from ..._core.handles import DMA_BUF, Handle
from ..._core.layout import Layout
from ..._core.memory import Exporter, closed_on_failure
from . import formats
from . import generated as c
from .allocation import bind_imported, bind_new, check_importable, check_size, exportable_together, type_bits
from .binding import check, create, struct
from .formats import Format
from .images import GENERAL, Image

if TYPE_CHECKING:
    from .context import VulkanContext

MODIFIERS = "VK_EXT_image_drm_format_modifier"
_TILINGS = {
    "optimal": c.IMAGE_TILING_OPTIMAL,
    "linear": c.IMAGE_TILING_LINEAR,
    "drm": c.IMAGE_TILING_DRM_FORMAT_MODIFIER_EXT,
}
_TRANSFERS = c.FORMAT_FEATURE_TRANSFER_SRC_BIT | c.FORMAT_FEATURE_TRANSFER_DST_BIT
_BLITS = c.FORMAT_FEATURE_BLIT_SRC_BIT | c.FORMAT_FEATURE_BLIT_DST_BIT
_USAGES = {
    c.FORMAT_FEATURE_TRANSFER_SRC_BIT: c.IMAGE_USAGE_TRANSFER_SRC_BIT,
    c.FORMAT_FEATURE_TRANSFER_DST_BIT: c.IMAGE_USAGE_TRANSFER_DST_BIT,
    c.FORMAT_FEATURE_SAMPLED_IMAGE_BIT: c.IMAGE_USAGE_SAMPLED_BIT,
    c.FORMAT_FEATURE_STORAGE_IMAGE_BIT: c.IMAGE_USAGE_STORAGE_BIT,
    c.FORMAT_FEATURE_COLOR_ATTACHMENT_BIT: c.IMAGE_USAGE_COLOR_ATTACHMENT_BIT
    | c.IMAGE_USAGE_INPUT_ATTACHMENT_BIT,
}


def _modifiers(context: "VulkanContext", format: Format) -> dict[int, int]:
    """The format's features under each DRM modifier that has one plane."""
    if MODIFIERS not in context.extensions:
        raise Unsupported(f"a dma-buf image needs {MODIFIERS}, which the Vulkan device does not have enabled")
    vk_instance, physical = context.physical.vk_instance, context.physical.handle
    found = struct("VkDrmFormatModifierPropertiesListEXT")
    vk_instance.GetPhysicalDeviceFormatProperties2(
        physical, format.code, struct("VkFormatProperties2", found)
    )
    items = found.pDrmFormatModifierProperties = ffi.new(
        "VkDrmFormatModifierPropertiesEXT[]", found.drmFormatModifierCount
    )
    vk_instance.GetPhysicalDeviceFormatProperties2(
        physical, format.code, struct("VkFormatProperties2", found)
    )
    return {
        item.drmFormatModifier: item.drmFormatModifierTilingFeatures
        for item in items
        if item.drmFormatModifierPlaneCount == 1
    }


def _format_properties(context: "VulkanContext", format: Format) -> Any:
    found = struct("VkFormatProperties")
    context.physical.vk_instance.GetPhysicalDeviceFormatProperties(
        context.physical.handle, format.code, found
    )
    return found


def lacks_format(context: "VulkanContext", layout: Layout) -> bool:
    features = _format_properties(context, formats.of_layout(layout)).optimalTilingFeatures
    return bool(features & _TRANSFERS != _TRANSFERS)


def _features(image: Image, modifier: int | None) -> int:
    if modifier is not None:
        return _modifiers(image.context, image.format).get(modifier, 0)
    found = _format_properties(image.context, image.format)
    return int(found.optimalTilingFeatures if image.tiling == "optimal" else found.linearTilingFeatures)


def _check_limits(image: Image, limits: Any) -> None:
    context, layout, extent = image.context, image.layout, limits.maxExtent
    for side, most in zip(layout.whole[3:], (extent.width, extent.height, extent.depth), strict=True):
        if side > most:
            raise Unsupported(
                f"Shape {layout.shape} is past the limits of {context}, {most} texels a side. "
                "Split it into several images, or use a buffer."
            )
    check_size(image, image.copy_layout.nbytes, min(limits.maxResourceSize, context.physical.max_allocation))


def _check_support(image: Image, kind: str | None, modifier: int | None = None) -> tuple[dict[str, Any], Any]:
    """The members that say what sort of image this is, and its `VkExternalMemoryProperties`."""
    context, layout, format = image.context, image.layout, image.format
    if modifier is not None and layout.volume:
        raise Unsupported("a dma-buf image has two dimensions")
    features = _features(image, modifier)
    what = f"{image.tiling} images of {format.channels} channels of {format.dtype}"
    what += "" if modifier is None else f" with modifier 0x{modifier:x}"
    if features & _TRANSFERS != _TRANSFERS:
        raise Unsupported(f"{context} has no {what}.")
    # OpenGL imports only images that have every possible usage, and a mutable format.
    image.usage = image.usage or sum(usage for feature, usage in _USAGES.items() if features & feature)
    flags = c.IMAGE_CREATE_MUTABLE_FORMAT_BIT if kind and modifier is None else 0
    sort = {"format": format.code, "tiling": _TILINGS[image.tiling], "usage": image.usage, "flags": flags}
    dimensions = c.IMAGE_TYPE_3D if layout.volume else c.IMAGE_TYPE_2D

    asked = struct(
        "VkPhysicalDeviceImageFormatInfo2",
        struct("VkPhysicalDeviceExternalImageFormatInfo", handleType=type_bits([kind])) if kind else None,
        None
        if modifier is None
        else struct("VkPhysicalDeviceImageDrmFormatModifierInfoEXT", drmFormatModifier=modifier),
        type=dimensions,
        **sort,
    )
    sharing = struct("VkExternalImageFormatProperties")
    found = struct("VkImageFormatProperties2", sharing if kind else None)
    vk_instance = context.physical.vk_instance
    code = vk_instance.GetPhysicalDeviceImageFormatProperties2(context.physical.handle, asked, found)
    if code == c.ERROR_FORMAT_NOT_SUPPORTED:
        raise Unsupported(f"{context} has no {what}" + (f" to share as {kind}." if kind else "."))
    check("vkGetPhysicalDeviceImageFormatProperties2", code)
    _check_limits(image, found.imageFormatProperties)
    return sort | {"imageType": dimensions}, ffi.new(
        "VkExternalMemoryProperties *", sharing.externalMemoryProperties
    )


def _create(image: Image, sort: dict[str, Any], kinds: Sequence[str], modifier_info: Any = None) -> None:
    context = image.context
    vk = context.vk
    sharing = struct("VkExternalMemoryImageCreateInfo", handleTypes=type_bits(kinds)) if kinds else None
    counts = {"mipLevels": 1, "arrayLayers": 1, "samples": c.SAMPLE_COUNT_1_BIT}
    info = struct(
        "VkImageCreateInfo", sharing, modifier_info, extent=image.layout.whole[3:], **counts, **sort
    )
    image.handle = create(vk, "vkCreateImage", context.device, info, 0)
    image.lease = context.lease("image", vk.DestroyImage, image.handle)


def need_graphics_queue(context: "VulkanContext", what: str) -> None:
    if not context.physical.queue_families[context.family] & c.QUEUE_GRAPHICS_BIT:
        raise Unsupported(f"{what} only on a graphics queue, and family {context.family} has none.")


def add_carrier(image: Image, modifier: int | None = None) -> None:
    if image.format.unswizzled:
        need_graphics_queue(image.context, "A BGRA image is reordered")
        if _features(image, modifier) & _BLITS != _BLITS:
            raise Unsupported(f"{image.context} cannot reorder the channels of a {image.tiling} BGRA image.")
        image.carrier = allocate_image(
            image.context, image.copy_layout, format=formats.of_code(image.format.unswizzled)
        )
        image.copy_steps = 2


def _plane_layout(image: Image) -> tuple[int, int]:
    """The offset and the row pitch of an image that has a DRM modifier."""
    vk, plane = image.context.vk, struct("VkSubresourceLayout")
    first = struct("VkImageSubresource", aspectMask=c.IMAGE_ASPECT_MEMORY_PLANE_0_BIT_EXT)
    vk.GetImageSubresourceLayout(image.context.device, image.handle, first, plane)
    return plane.offset, plane.rowPitch


class ImageExporter(Exporter):
    def __init__(self, image: Image, modifier: int | None = None) -> None:
        assert image.allocation is not None
        self.kinds = image.allocation.kinds
        self._image = image
        self._modifier = modifier

    def export(self, kind: str) -> Handle:
        image = self._image
        assert image.allocation is not None
        handle = image.allocation.export(
            kind, tiling=image.tiling, usage=image.usage, layout=image.exchange_layout
        )
        if self._modifier is not None:
            handle.drm_format, handle.modifier = formats.fourcc_of(image.format), self._modifier
            handle.offset, handle.row_pitch = _plane_layout(image)
        return describe(handle, image)


def _black(image: Image) -> Any:
    """Zeros, but for the alpha of a padded image."""
    colour, layout = struct("VkClearColorValue"), image.layout
    if image.padded and (layout.normalized or layout.dtype.kind == "f"):
        colour.float32[3] = 1
    elif image.padded:
        colour.uint32[3] = np.iinfo(layout.dtype).max
    return colour


def allocate_image(
    context: "VulkanContext", layout: Layout, kinds: Sequence[str] = (), format: Format | None = None
) -> Image:
    """Three channels are stored as four, unless the device has such images, and exports them if asked."""
    if format is None and layout.channels == 3:
        with suppress(Unsupported):
            return allocate_image(context, layout, kinds, formats.of_layout(layout))
        format = formats.of_layout(layout.padded())
    vk, modifier, modifier_info = context.vk, None, None
    with closed_on_failure(Image(context, layout, format or formats.of_layout(layout))) as image:
        if kinds and kinds[0] == DMA_BUF:
            formats.fourcc_of(image.format)
            # The linear modifier, 0, is the one that every importer knows.
            modifier, image.tiling = min(_modifiers(context, image.format), default=0), "drm"
            modifier_info = struct(
                "VkImageDrmFormatModifierListCreateInfoEXT",
                drmFormatModifierCount=1,
                pDrmFormatModifiers=[modifier],
            )
        sort, sharing = _check_support(image, kinds[0] if kinds else None, modifier)
        kinds = exportable_together(sharing, kinds[:1]) if kinds else ()
        _create(image, sort, kinds, modifier_info)
        # Importers learn an image's private layout from a dedicated allocation.
        bind_new(image, kinds, dedicated=bool(kinds), host_visible=False)

        def clear(commands: int) -> None:
            image.record_barrier(commands, c.IMAGE_LAYOUT_UNDEFINED, GENERAL)
            vk.CmdClearColorImage(commands, image.handle, GENERAL, _black(image), 1, [image.subresources])

        image.run_once(clear)
        image.exporter = ImageExporter(image, modifier) if kinds else None
    return image


def import_image(context: "VulkanContext", handle: Handle, layout: Layout) -> Image:
    stored = layout.padded() if handle.stored_channels else layout
    format = formats.of_layout(stored) if handle.drm_format is None else formats.of_fourcc(handle.drm_format)
    if (format.channels, format.dtype) != (stored.channels, stored.dtype.name):
        raise ValueError(f"The handle's DRM format has {format.channels} channels of {format.dtype}.")
    with closed_on_failure(Image(context, layout, format)) as image:
        image.tiling = str(handle.tiling)
        image.note_usage(handle.usage)
        image.resting_layout = image.exchange_layout = handle.layout
        offset, modifier_info = handle.offset, None
        if handle.tiling == "drm":
            plane = [{"offset": offset, "rowPitch": handle.row_pitch}]
            offset = 0
            modifier_info = struct(
                "VkImageDrmFormatModifierExplicitCreateInfoEXT",
                drmFormatModifier=handle.modifier,
                drmFormatModifierPlaneCount=1,
                pPlaneLayouts=plane,
            )
        sort, sharing = _check_support(image, handle.kind, handle.modifier)
        check_importable(sharing, handle)
        _create(image, sort, [handle.kind], modifier_info)
        bind_imported(image, handle, offset, handle.dedicated or handle.tiling == "drm")
        # What a pitch means under any modifier but the linear one, 0, is the driver's own affair.
        if handle.modifier == 0 and (made := _plane_layout(image)) != (handle.offset, handle.row_pitch):
            raise Unsupported(
                f"the Vulkan driver made an image with offset {made[0]} and row pitch {made[1]}, "
                f"where the handle has {handle.offset} and {handle.row_pitch}"
            )
        add_carrier(image, handle.modifier)
    return image

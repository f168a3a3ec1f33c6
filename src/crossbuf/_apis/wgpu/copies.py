"""Copies on the device to and from what wgpu allocated.

Only wgpu knows such an object's handle, its image layout and whether it has been zeroed yet. So wgpu records
a copy with a placeholder, and the layer puts crossbuf's memory and region in its place.
"""

from abc import abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..._core.errors import DriverError, Unsupported
from ..._core.ffi import ffi
from ..._core.hostmem import round_up
from ..._core.layout import Box, Bytes, Layout
from ..._core.memory import Memory
from ..._core.wgpu_natives import WgpuObject
from ..vulkan import buffers as vulkan_buffers
from ..vulkan import formats
from ..vulkan import generated as c
from ..vulkan.images import GENERAL, Image
from ..vulkan.imaging import allocate_image
from . import layer
from .buffers import WORD, Buffer, whole_words
from .memory import WgpuMemory
from .textures import Texture

if TYPE_CHECKING:
    from .connected import ConnectedContext

# wgpu wants the rows of a buffer that it copies with a texture to be a multiple of this long.
_ROW_ALIGNMENT = 256


class Copied(WgpuMemory):
    context: "ConnectedContext"

    def __init__(self, context: "ConnectedContext", layout: Layout, native: WgpuObject) -> None:
        super().__init__(context, layout, native)
        self._staging: vulkan_buffers.Buffer | None = None
        context.submitter.join()

    def check_copyable(self) -> None:
        """Its usage may allow only one direction, so `copy` checks that."""

    def pairs_with(self, other: Memory) -> bool:
        """Whether `copy` takes `other`."""
        return isinstance(other, vulkan_buffers.Buffer)

    @abstractmethod
    def copy(self, other: Any, box: Box, *, inward: bool) -> None:
        """Queue a copy of `box` from `other` if `inward`, else to it."""

    def _submit(
        self, encode: Callable[[Any, Any], None], size: int, kind: int, ours: int, region: Any
    ) -> None:
        """Have `encode` record a copy with a placeholder of `size` bytes, and submit it.

        The layer replaces the copy's region with `region`, and the placeholder with `ours` unless that is 0.
        """
        context = self.context
        self.check_can_submit()
        placeholder, handle = context.placeholder.at_least(size)

        def record() -> Any:
            encoder = context.gpu_device.create_command_encoder()
            encode(encoder, placeholder)
            return encoder.finish()

        commands, request = layer.under_request(
            record, kind=kind, ours=ours or handle, placeholder=handle, region=region
        )
        # wgpu records nothing for a destroyed object, and would end the process if that were submitted.
        if not request.seen:
            raise DriverError("wgpu", "submit", 0, f"the {type(self.resource).__name__} has been destroyed")
        context.submit([commands])

    @abstractmethod
    def touch(self, box: Box) -> None:
        """Copy the start of `box` to the placeholder, and so raise if the object has been destroyed."""

    def _is_staged_whole(self, box: Box) -> bool:
        """Whether `box` is read through a kept buffer of the whole size. wgpu's own calls read the rest."""
        return box == self.layout.whole and self.copy_layout.nbytes <= self.context.physical.max_allocation

    def fetch(self, box: Box) -> Bytes:
        if not self._is_staged_whole(box):
            self.touch(box)
            return super().fetch(box)  # type: ignore[safe-super]
        if self._staging is None:
            self._staging = vulkan_buffers.allocate_buffer(self.context, self.copy_layout, host_visible=True)
        self.copy(self._staging, box, inward=False)
        return self._staging.host_rows(box)

    def close(self) -> None:
        if self.resource is not None:
            super().close()
            if self._staging:
                self._staging.close()
            self.context.submitter.leave()


class CopiedBuffer(Copied, Buffer):
    def touch(self, box: Box) -> None:
        words = whole_words(box)
        self._copy_words(words, False, 0, (words.x, 0, WORD))

    def copy(self, other: vulkan_buffers.Buffer, box: Box, *, inward: bool) -> None:
        words = whole_words(box)
        if not inward:
            self.check_readable()
        elif words != box:
            # wgpu is about to count these words as written, so it has to zero them first if they never were.
            self.check_readable("Writing part of a 4-byte word")
            self.touch(box)
        self._copy_words(words, inward, other.handle, (box.x, box.x, box.width))

    def _copy_words(self, words: Box, inward: bool, ours: int, region: tuple[int, int, int]) -> None:
        def encode(encoder: Any, placeholder: Any) -> None:
            ends = (placeholder, 0), (self.resource, words.x)
            source, target = ends if inward else ends[::-1]
            encoder.copy_buffer_to_buffer(*source, *target, words.width)

        self._submit(encode, words.width, layer.COPY, ours, ffi.new("VkBufferCopy *", region))


class CopiedTexture(Copied, Texture):
    def __init__(self, context: "ConnectedContext", layout: Layout, native: WgpuObject) -> None:
        super().__init__(context, layout, native)
        self._layered = self.resource.dimension == "2d" and layout.volume
        self._line = self.resource.dimension == "1d"
        # Whether Vulkan can copy it straight to and from one of crossbuf's images.
        self.takes_images = not (self.blue_first or self.depth or self._line)
        # For a format with blue first: an image with red first, to blit through.
        self._carrier: Image | None = None
        self._stays_blue_first = self.blue_first and (self._layered or self._line)
        self.copy_steps = 2 if self.blue_first else 1

    def check_copyable(self) -> None:
        if self._stays_blue_first:
            raise Unsupported("Vulkan reorders the channels of a 2D or 3D BGRA texture only")

    def _is_staged_whole(self, box: Box) -> bool:
        return super()._is_staged_whole(box) and not self._stays_blue_first

    def touch(self, box: Box) -> None:
        texel = box._replace(width=1, height=1, depth=1)
        region = ffi.new("VkBufferImageCopy *", (0, 0, 0, *self._start_of(texel), texel[3:]))
        self._copy_texels(texel, False, layer.COPY, 0, region)

    def _start_of(self, box: Box) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """Its subresource and offset, as Vulkan's regions have them."""
        aspect = c.IMAGE_ASPECT_DEPTH_BIT if self.depth else c.IMAGE_ASPECT_COLOR_BIT
        if self._layered:
            return (aspect, 0, box.z, box.depth), (box.x, box.y, 0)
        return (aspect, 0, 0, 1), box[:3]

    def pairs_with(self, other: Memory) -> bool:
        if isinstance(other, Image):
            return self.takes_images and other.resting_layout == GENERAL and not other.format.oddity
        return super().pairs_with(other)

    def copy(self, other: vulkan_buffers.Buffer | Image, box: Box, *, inward: bool) -> None:
        if not inward:
            self.check_readable()
        start = self._start_of(box)
        if isinstance(other, Image):
            in_other = (c.IMAGE_ASPECT_COLOR_BIT, 0, 0, 1), box[:3]
            source, target = (in_other, start) if inward else (start, in_other)
            region = ffi.new("VkImageCopy *", (*source, *target, box[3:]))
            self._copy_texels(box, inward, layer.COPY_IMAGE, other.handle, region)
        elif self.blue_first:
            self._copy_through_carrier(other, box, inward)
        else:
            linear, extent = other.layout, (box.width, box.height, 1 if self._layered else box.depth)
            region = ffi.new("VkBufferImageCopy *", (linear.offset(box), *linear.whole[3:5], *start, extent))
            self._copy_texels(box, inward, layer.COPY, other.handle, region)

    def _copy_through_carrier(self, other: Memory, box: Box, inward: bool) -> None:
        if self._carrier is None:
            code = (
                c.FORMAT_R8G8B8A8_SRGB if self.resource.format.endswith("srgb") else c.FORMAT_R8G8B8A8_UNORM
            )
            self._carrier = allocate_image(self.context, self.layout, format=formats.of_code(code))
        corners = [box[:3], (box.x + box.width, box.y + box.height, box.z + box.depth)]
        region = ffi.new("VkImageBlit *", ((c.IMAGE_ASPECT_COLOR_BIT, 0, 0, 1), corners) * 2)
        if inward:
            self.context.copy(other, self._carrier, box, None)
        self._copy_texels(box, inward, layer.BLIT_IMAGE, self._carrier.handle, region)
        if not inward:
            self.context.copy(self._carrier, other, box, None)

    def _copy_texels(self, box: Box, inward: bool, kind: int, ours: int, region: Any) -> None:
        told = self.copied_with(box)
        pitch = round_up(told.width * self.copy_layout.texel, _ROW_ALIGNMENT)

        def encode(encoder: Any, placeholder: Any) -> None:
            rows = {"buffer": placeholder, "bytes_per_row": pitch, "rows_per_image": told.height}
            if inward:
                encoder.copy_buffer_to_texture(rows, self.place(told), told[3:])
            else:
                encoder.copy_texture_to_buffer(self.place(told), rows, told[3:])

        self._submit(encode, pitch * told.height * told.depth, kind, ours, region)

    def close(self) -> None:
        if self._carrier:
            self._carrier.close()
        super().close()

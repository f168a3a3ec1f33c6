"""Direct3D 12 textures."""

from typing import TYPE_CHECKING, Any

from ..._arrays import padding
from ..._core.errors import Unsupported
from ..._core.ffi import ffi
from ..._core.hostmem import round_up
from ..._core.layout import Box, Bytes, Layout
from . import declarations as c
from . import formats
from .binding import Com, struct
from .buffers import Buffer, new_buffer
from .memory import D3D12Memory, copying

if TYPE_CHECKING:
    from .context import D3D12Context

_FLAGS_BY_SUPPORT = {
    c.FORMAT_SUPPORT1_RENDER_TARGET: c.RESOURCE_FLAG_ALLOW_RENDER_TARGET,
    c.FORMAT_SUPPORT1_TYPED_UNORDERED_ACCESS_VIEW: c.RESOURCE_FLAG_ALLOW_UNORDERED_ACCESS,
}


class Texture(D3D12Memory):
    """The device copies it only to rows at multiples of 256 bytes, so other rows take a second step."""

    image = True

    def __init__(self, context: "D3D12Context", layout: Layout, resource: Com, *needs: object) -> None:
        super().__init__(context, layout, resource, *needs)
        description = resource.described("D3D12_RESOURCE_DESC")
        self.format = formats.of_code(description.Format)
        self.flags = int(description.Flags)
        self.depth = bool(self.flags & c.RESOURCE_FLAG_ALLOW_DEPTH_STENCIL)
        self.plain = self.format in formats.PLAIN and not self.depth
        self.read_only = "it is a depth buffer" if self.depth else None
        self.padded = layout.channels == 3
        self.copy_steps = 2 if self.copy_layout.row_pitch % c.TEXTURE_DATA_PITCH_ALIGNMENT else 1
        self._aligned: Buffer | None = None

    def check_copyable(self) -> None:
        if self.format.blue_first:
            raise Unsupported(f"only the host can reorder the channels of {self.format.name}")

    def staging_layout(self) -> Layout:
        layout = self.copy_layout
        width = round_up(layout.row_pitch, c.TEXTURE_DATA_PITCH_ALIGNMENT) // layout.texel
        return layout.with_shape((layout.whole.depth, layout.whole.height, width, layout.channels))

    def move_rows(self, rows: Bytes, staged: Bytes, box: Box, *, inward: bool) -> None:
        if self.padded:
            padding.move_rows(rows, staged, self.layout, box, pads=inward)
        elif self.format.blue_first:
            source, target = (rows, staged) if inward else (staged, rows)
            for ours, theirs in enumerate((2, 1, 0, 3)):
                target[..., ours::4] = source[..., theirs::4]
        else:
            super().move_rows(rows, staged, box, inward=inward)

    def _location(self, memory: D3D12Memory, size: tuple[int, ...] | None = None) -> Any:
        location = struct("D3D12_TEXTURE_COPY_LOCATION", pResource=memory.resource.pointer)
        location.Type = c.TEXTURE_COPY_TYPE_SUBRESOURCE_INDEX
        if not memory.image:
            location.Type = c.TEXTURE_COPY_TYPE_PLACED_FOOTPRINT
            footprint = (self.format.code, *(size or self.layout.whole[3:]), self.staging_layout().row_pitch)
            location.PlacedFootprint.Footprint = footprint
        return location

    def record_copy(self, commands: Com, other: D3D12Memory, box: Box, inward: bool) -> None:
        if not other.image and other.layout.row_pitch % c.TEXTURE_DATA_PITCH_ALIGNMENT:
            self._aligned = self._aligned or new_buffer(
                self.context, self.staging_layout(), host_visible=False
            )
            steps = [(self._aligned, other), (self, self._aligned)]
            for ours, theirs in steps if inward else steps[::-1]:
                ours.record_copy(commands, theirs, box, inward)
            return
        source, target = (other, self) if inward else (self, other)
        # Depth buffers are copied whole or not at all.
        box = self.layout.whole if self.depth else box
        corners = (*box[:3], box.x + box.width, box.y + box.height, box.z + box.depth)
        everything = box == (source if source.image else self).layout.whole
        part = ffi.NULL if everything else ffi.new("D3D12_BOX *", corners)
        with copying(commands, source, target):
            commands.CopyTextureRegion(self._location(target), *box[:3], self._location(source), part)

    def record_zeroing(self, commands: Com, zeros: Buffer) -> None:
        whole, step = self.layout.whole, zeros.layout.nbytes // self.staging_layout().row_pitch
        for z in range(whole.depth):
            for y in range(0, whole.height, step):
                band = self._location(zeros, (whole.width, min(step, whole.height - y), 1))
                commands.CopyTextureRegion(self._location(self), 0, y, z, band, ffi.NULL)

    def close(self) -> None:
        if self._aligned:
            self._aligned.busy_until = self.busy_until
            self._aligned.close()
        super().close()


def texture_description(context: "D3D12Context", layout: Layout, wanted_flags: int) -> Any:
    """With those of `wanted_flags` that the format allows."""
    format, whole = formats.of_layout(layout), layout.whole
    limit = c.REQ_TEXTURE3D_U_V_OR_W_DIMENSION if layout.volume else c.REQ_TEXTURE2D_U_OR_V_DIMENSION
    if max(whole[3:]) > limit:
        raise Unsupported(f"Shape {layout.shape} is past Direct3D 12's limit of {limit} texels a side.")
    support = struct("D3D12_FEATURE_DATA_FORMAT_SUPPORT", Format=format.code)
    context.device.call("CheckFeatureSupport", c.FEATURE_FORMAT_SUPPORT, support, ffi.sizeof(support[0]))
    return struct(
        "D3D12_RESOURCE_DESC",
        Dimension=c.RESOURCE_DIMENSION_TEXTURE3D if layout.volume else c.RESOURCE_DIMENSION_TEXTURE2D,
        Width=whole.width,
        Height=whole.height,
        DepthOrArraySize=whole.depth,
        MipLevels=1,
        Format=format.code,
        SampleDesc=(1, 0),
        Flags=wanted_flags & sum(flag for bit, flag in _FLAGS_BY_SUPPORT.items() if support.Support1 & bit),
    )


def shape_of(description: Any) -> tuple[int, ...]:
    """A texture's shape, with its channels. Raises unless crossbuf can copy its first subresource."""
    volume = description.Dimension == c.RESOURCE_DIMENSION_TEXTURE3D
    if not volume and description.Dimension != c.RESOURCE_DIMENSION_TEXTURE2D:
        raise Unsupported("crossbuf takes 2D and 3D textures only.")
    if description.SampleDesc.Count > 1:
        raise Unsupported("The texture is multisampled. Resolve it into another, and share that.")
    full = (description.Height, description.Width, formats.of_code(description.Format).channels)
    return (description.DepthOrArraySize, *full) if volume else full


def is_single(description: Any) -> bool:
    """Whether the resource has just one subresource."""
    volume = description.Dimension == c.RESOURCE_DIMENSION_TEXTURE3D
    return bool(description.MipLevels == 1 and (volume or description.DepthOrArraySize == 1))

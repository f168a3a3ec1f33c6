"""Textures, which wgpu always allocates itself."""

import re
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..._arrays import padding
from ..._core.context import Context, Queue
from ..._core.errors import Unsupported
from ..._core.layout import Box, Bytes, Layout, ShapeLike, fit_image
from ..._core.wgpu_natives import WgpuObject
from .memory import WgpuMemory

_FORMAT = re.compile(r"(r|rg|rgba|bgra|depth(?=32))(8|16|32)(unorm|snorm|uint|sint|float)(?:-srgb)?")
_KINDS = {"unorm": "uint", "snorm": "int", "uint": "uint", "sint": "int", "float": "float"}
# By a dtype's kind: its name in a format, if it is not normalized and if it is.
_KIND_NAMES = {"u": ("uint", "unorm"), "i": ("sint", "snorm"), "f": ("float", "float")}
_NORMALIZED_16 = "texture-format16bit-norm"
_USAGE = "COPY_SRC|COPY_DST|TEXTURE_BINDING"
# Which of these a texture can have depends on its format, its dimensions and the device.
_MORE_USAGES = ("|RENDER_ATTACHMENT|STORAGE_BINDING", "|RENDER_ATTACHMENT", "|STORAGE_BINDING", "")


def layout_of(texture: Any, shape: ShapeLike | None, dtype: DTypeLike | None) -> Layout:
    format = _FORMAT.fullmatch(texture.format)
    if format is None or texture.sample_count > 1:
        raise Unsupported(
            f"wgpu cannot copy a {texture.format} texture of {texture.sample_count} samples as an array. "
            "Use one sample, and 1, 2 or 4 channels of 8, 16 or 32 bits."
        )
    components, bits, kind = format.groups()
    channels, element = 1 if components == "depth" else len(components), np.dtype(_KINDS[kind] + bits)
    width, height, depth = texture.size
    full = (depth, height, width, channels)[0 if texture.dimension == "3d" or depth > 1 else 1 :]
    return fit_image("The texture", full, element, kind.endswith("norm"), shape, dtype)


def new_texture(gpu_device: Any, layout: Layout) -> Any:
    """Black, with every usage that its format allows. Three channels are stored as four."""
    from wgpu import GPUValidationError

    components = ("r", "rg", "rgba", "rgba")[layout.channels - 1]
    format = f"{components}{8 * layout.dtype.itemsize}{_KIND_NAMES[layout.dtype.kind][layout.normalized]}"
    form = {"size": layout.whole[3:], "dimension": "3d" if layout.volume else "2d", "format": format}
    for more in _MORE_USAGES:
        try:
            texture = gpu_device.create_texture(**form, usage=_USAGE + more)
            break
        except GPUValidationError as error:
            reason = str(error).strip().splitlines()[-1].strip()
    else:
        if format.endswith(("16unorm", "16snorm")) and _NORMALIZED_16 not in gpu_device.features:
            reason = f"its device lacks the feature {_NORMALIZED_16}. Ask for that, or use normalized=False."
        raise Unsupported(f"wgpu cannot make this {format} texture: {reason}")
    if layout.channels == 3:
        opaque = _padded(np.zeros(layout.rows_shape, np.uint8), layout, layout.whole)
        gpu_device.queue.write_texture({"texture": texture}, opaque, _packing(opaque), form["size"])
    return texture


def _padded(rows: Bytes, layout: Layout, box: Box) -> Bytes:
    padded = np.empty((*rows.shape[:2], rows.shape[2] // 3 * 4), np.uint8)
    padding.move_rows(rows, padded, layout, box, pads=True)
    return padded


def _packing(rows: Bytes) -> dict[str, int]:
    return {"bytes_per_row": rows.shape[2], "rows_per_image": rows.shape[1]}


class Texture(WgpuMemory):
    image = True
    copy_source, copy_target = 0x1, 0x2

    def __init__(self, context: Context, layout: Layout, native: WgpuObject) -> None:
        super().__init__(context, layout, native)
        self.padded = layout.channels == 3
        self.blue_first, self.depth = (self.resource.format.startswith(name) for name in ("bgra", "depth"))
        if self.depth:
            self.read_only = "wgpu cannot copy into a depth32float texture"

    def place(self, box: Box) -> dict[str, Any]:
        return {"texture": self.resource, "origin": box[:3]}

    def copied_with(self, box: Box) -> Box:
        """wgpu copies depth only as a whole."""
        return self.layout.whole if self.depth else box

    def _in_other_order(self, rows: Bytes) -> Bytes:
        """Between red first, as arrays have it, and the texture's own order."""
        if not self.blue_first:
            return rows
        return rows.reshape(*rows.shape[:2], -1, 4)[..., [2, 1, 0, 3]].reshape(rows.shape)

    def fetch(self, box: Box) -> Bytes:
        layout, fetched = self.copy_layout, self.copied_with(box)
        packing = {"bytes_per_row": fetched.width * layout.texel, "rows_per_image": fetched.height}
        data = np.frombuffer(self.queue.read_texture(self.place(fetched), packing, fetched[3:]), np.uint8)
        return self._in_other_order(
            data.reshape(box.depth, box.height, -1) if fetched == box else layout.rows(data, box)
        )

    def upload(self, rows: Bytes, box: Box, queue: Queue) -> None:
        stored = _padded(rows, self.layout, box) if self.padded else self._in_other_order(rows)
        self.queue.write_texture(self.place(box), np.ascontiguousarray(stored), _packing(stored), box[3:])

    def download(self, rows: Bytes, box: Box, queue: Queue) -> None:
        self.check_readable()
        if self.padded:
            padding.move_rows(rows, self.fetch(box), self.layout, box, pads=False)
        else:
            rows[...] = self.fetch(box)

"""wgpu's buffers and textures, reached by its queue's uploads and downloads."""

import re
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..._core.context import Queue
from ..._core.errors import Unsupported
from ..._core.layout import Box, Bytes, Layout, ShapeLike, fit_buffer, fit_image
from ..._core.memory import Memory
from ..._core.operations import Operation, python_operation
from ..._core.wgpu_natives import WgpuObject
from .context import WgpuContext

_FORMAT = re.compile(r"(r|rg|rgba|bgra|depth(?=32))(8|16|32)(unorm|snorm|uint|sint|float)(?:-srgb)?")
_KINDS = {"unorm": "uint", "snorm": "int", "uint": "uint", "sint": "int", "float": "float"}
# Buffers are copied in whole words.
_WORD = 4


class _WgpuMemory(Memory):
    # The usage flags COPY_SRC and COPY_DST.
    copy_source: int
    copy_target: int

    def __init__(self, context: WgpuContext, layout: Layout, native: WgpuObject) -> None:
        super().__init__(context, layout)
        self.resource = native.resource
        self.queue = context.device.queue
        self._on_written = native.on_written
        if not self.resource.usage & self.copy_target:
            self.read_only = "it was made without the usage COPY_DST"

    def native(self, queue: Queue) -> Any:
        return self.resource

    def check_readable(self, what: str = "Reading, and a write or block that keeps some values,") -> None:
        if not self.resource.usage & self.copy_source:
            raise Unsupported(
                f"{what} needs the usage COPY_SRC, which this {type(self.resource).__name__} was made "
                "without. Give it that usage; with pygfx, share it before the first frame. Without it, you "
                'can write whole rows, and use mode "overwrite".'
            )

    def emit_written(self) -> list[Operation]:
        tell = self._on_written
        return (
            [python_operation(self.context, "tell the library that the contents changed", tell)]
            if tell
            else []
        )

    def close(self) -> None:
        self.resource = self._on_written = None


class Buffer(_WgpuMemory):
    copy_source, copy_target = 0x4, 0x8

    def _words(self, box: Box) -> tuple[int, int]:
        return box.x // _WORD * _WORD, -(-(box.x + box.width) // _WORD) * _WORD

    def _fetch(self, start: int, stop: int) -> Bytes:
        return np.frombuffer(self.queue.read_buffer(self.resource, start, stop - start), np.uint8)

    def upload(self, rows: Bytes, box: Box, queue: Queue) -> None:
        start, stop = self._words(box)
        data = rows.reshape(-1)
        if stop - start != box.width:
            self.check_readable("Writing part of a 4-byte word")
            data = self._fetch(start, stop).copy()
            data[box.x - start :][: box.width] = rows
        self.queue.write_buffer(self.resource, start, data)

    def download(self, rows: Bytes, box: Box, queue: Queue) -> None:
        self.check_readable()
        start, stop = self._words(box)
        rows[...] = self._fetch(start, stop)[box.x - start :][: box.width]


class Texture(_WgpuMemory):
    image = True
    copy_source, copy_target = 0x1, 0x2

    def _in_other_order(self, rows: Bytes) -> Bytes:
        """Between red first, as arrays have it, and the texture's own order."""
        if not self.resource.format.startswith("bgra"):
            return rows
        return rows.reshape(*rows.shape[:2], -1, 4)[..., [2, 1, 0, 3]].reshape(rows.shape)

    def _ends(self, box: Box) -> tuple[dict[str, Any], dict[str, int]]:
        return (
            {"texture": self.resource, "origin": box[:3], "mip_level": 0},
            {"bytes_per_row": box.width * self.layout.texel, "rows_per_image": box.height},
        )

    def upload(self, rows: Bytes, box: Box, queue: Queue) -> None:
        place, packing = self._ends(box)
        self.queue.write_texture(place, np.ascontiguousarray(self._in_other_order(rows)), packing, box[3:])

    def download(self, rows: Bytes, box: Box, queue: Queue) -> None:
        self.check_readable()
        # Depth can be copied only as a whole.
        fetched = self.layout.whole if self.resource.format.startswith("depth") else box
        data = np.frombuffer(self.queue.read_texture(*self._ends(fetched), fetched[3:]), np.uint8)
        rows[...] = self._in_other_order(
            data.reshape(rows.shape) if fetched == box else self.layout.rows(data, box)
        )


def _texture(context: WgpuContext, native: WgpuObject, shape: ShapeLike | None, dtype: Any) -> Texture:
    resource = native.resource
    format = _FORMAT.fullmatch(resource.format)
    if format is None or resource.sample_count > 1:
        raise Unsupported(
            f"wgpu cannot copy a {resource.format} texture of {resource.sample_count} samples as an array. "
            "Use one sample, and 1, 2 or 4 channels of 8, 16 or 32 bits."
        )
    components, bits, kind = format.groups()
    channels, element = 1 if components == "depth" else len(components), np.dtype(_KINDS[kind] + bits)
    width, height, depth = resource.size
    full = (depth, height, width, channels)[0 if resource.dimension == "3d" or depth > 1 else 1 :]
    layout = fit_image("The texture", full, element, kind.endswith("norm"), shape, dtype)
    texture = Texture(context, layout, native)
    if components == "depth":
        texture.read_only = "wgpu cannot copy into a depth32float texture"
    return texture


def adopt(
    context: WgpuContext, native: WgpuObject, shape: ShapeLike | None, dtype: DTypeLike | None
) -> Memory:
    if hasattr(native.resource, "format"):
        return _texture(context, native, shape, dtype)
    size = native.resource.size
    layout = fit_buffer(size, shape, dtype)
    if layout.nbytes > size // _WORD * _WORD:
        raise Unsupported(f"wgpu copies whole 4-byte words, so cannot reach the end of these {size} bytes.")
    return Buffer(context, layout, native)

"""Where a pixel transfer's linear side lies, and the state that tells OpenGL so."""

from typing import NamedTuple

from ..._core.hostmem import address_of
from ..._core.layout import Bytes
from ..._core.operations import Call
from . import constants as c
from .changes import Changes, binding, setting
from .driver import Driver

_NEUTRAL_TRANSFER = {
    **dict.fromkeys((c.RED_SCALE, c.GREEN_SCALE, c.BLUE_SCALE, c.ALPHA_SCALE, c.DEPTH_SCALE), 1.0),
    **dict.fromkeys((c.RED_BIAS, c.GREEN_BIAS, c.BLUE_BIAS, c.ALPHA_BIAS, c.DEPTH_BIAS, c.MAP_COLOR), 0.0),
}


class Pixels(NamedTuple):
    """Linear texels at `start` in `buffer`, or in host memory if that is 0. Pitches are in bytes."""

    buffer: int
    start: int
    row_pitch: int
    slice_pitch: int

    @classmethod
    def of(cls, rows: Bytes) -> "Pixels":
        return cls(0, address_of(rows), rows.strides[1], rows.strides[0])

    def slice(self, index: int) -> "Pixels":
        return self._replace(start=self.start + index * self.slice_pitch)


def _pass_values_unchanged(gl: Driver, changes: Changes) -> None:
    """Turn off the compatibility profile's arithmetic on transferred pixels."""
    if gl.legacy:
        for key, value in _NEUTRAL_TRANSFER.items():
            changes.set_transfer(key, value)


def set_packing(gl: Driver, changes: Changes, pixels: Pixels, texel: int) -> None:
    _pass_values_unchanged(gl, changes)
    changes.bind(c.PIXEL_PACK_BUFFER, pixels.buffer)
    for key in gl.row_reversals:
        changes.set(gl.PixelStorei, key, 0)
    changes.set(gl.PixelStorei, c.PACK_ALIGNMENT, 1)
    changes.set(gl.PixelStorei, c.PACK_ROW_LENGTH, pixels.row_pitch // texel)
    changes.set(gl.PixelStorei, c.PACK_SKIP_PIXELS, 0)
    changes.set(gl.PixelStorei, c.PACK_SKIP_ROWS, 0)
    if not gl.es:
        changes.set(gl.PixelStorei, c.PACK_SWAP_BYTES, 0)
        changes.set(gl.PixelStorei, c.PACK_IMAGE_HEIGHT, pixels.slice_pitch // pixels.row_pitch)
        changes.set(gl.PixelStorei, c.PACK_SKIP_IMAGES, 0)


def set_unpacking(gl: Driver, changes: Changes, pixels: Pixels, texel: int) -> None:
    _pass_values_unchanged(gl, changes)
    changes.bind(c.PIXEL_UNPACK_BUFFER, pixels.buffer)
    changes.set(gl.PixelStorei, c.UNPACK_ALIGNMENT, 1)
    changes.set(gl.PixelStorei, c.UNPACK_ROW_LENGTH, pixels.row_pitch // texel)
    changes.set(gl.PixelStorei, c.UNPACK_SKIP_PIXELS, 0)
    changes.set(gl.PixelStorei, c.UNPACK_SKIP_ROWS, 0)
    changes.set(gl.PixelStorei, c.UNPACK_IMAGE_HEIGHT, pixels.slice_pitch // pixels.row_pitch)
    changes.set(gl.PixelStorei, c.UNPACK_SKIP_IMAGES, 0)
    if not gl.es:
        changes.set(gl.PixelStorei, c.UNPACK_SWAP_BYTES, 0)


def packing_rows(gl: Driver, buffer: int, row_pitch: int) -> list[Call]:
    """`set_packing` for a program, for whole rows of a 2D image in the core profile."""
    keys = (c.PACK_ROW_LENGTH, c.PACK_SKIP_PIXELS, c.PACK_SKIP_ROWS, c.PACK_SWAP_BYTES, *gl.row_reversals)
    state = dict.fromkeys(keys, 0) | _alignment(c.PACK_ALIGNMENT, row_pitch)
    return _storing(gl, c.PIXEL_PACK_BUFFER, buffer, state)


def unpacking_rows(gl: Driver, buffer: int, row_pitch: int, row_length: int) -> list[Call]:
    """`set_unpacking` for a program, likewise. `row_length` is 0 for whole rows."""
    state = dict.fromkeys((c.UNPACK_SKIP_PIXELS, c.UNPACK_SKIP_ROWS, c.UNPACK_SWAP_BYTES), 0)
    state |= {c.UNPACK_ROW_LENGTH: row_length} | _alignment(c.UNPACK_ALIGNMENT, row_pitch)
    return _storing(gl, c.PIXEL_UNPACK_BUFFER, buffer, state)


def _alignment(key: int, row_pitch: int) -> dict[int, int]:
    """No alignment is greater than 8, so none pads a row of a multiple of 8 bytes."""
    return {key: 1} if row_pitch % 8 else {}


def _storing(gl: Driver, target: int, buffer: int, state: dict[int, int]) -> list[Call]:
    return [*(setting(gl, gl.PixelStorei, *pair) for pair in state.items()), binding(gl, target, buffer)]

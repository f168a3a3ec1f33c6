"""Moves texels of four bytes as whole words, which NumPy does far faster than their strided bytes.

Every array here has its channels last.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.hostmem import address_of, array_at
from .passes import OPAQUE, Side

Array = NDArray[Any]

_WORD = np.dtype("<u4")


def holds(side: Side, channels: int = 4) -> bool:
    return side.scalar[:2] == ("u", 1) and side.channels == channels and side.dense_channels


def _words(texels: Array) -> Array:
    return texels.view(_WORD)[..., 0]


def pack(planes: Array, bias: int, lanes: tuple[int, ...], opaque: int, texels: Array) -> None:
    """`planes` is uint32, holds `bias` more than each level, and is overwritten."""
    weights = [0] * planes.shape[-1]
    constant = 0
    for channel, lane in enumerate(lanes):
        if lane == OPAQUE:
            constant += opaque << 8 * channel
        else:
            weights[lane] += 1 << 8 * channel
    total = planes[..., 0]
    for lane, weight in enumerate(weights):
        plane = planes[..., lane]
        if weight != 1:
            plane *= weight
        if lane:
            total += plane
    np.add(total, (constant - bias * sum(weights)) % 2**32, out=_words(texels))


def unpack(texels: Array, channels: tuple[int, ...], planes: Array) -> None:
    words = _words(texels)
    for plane, channel in enumerate(channels):
        np.copyto(planes[..., plane], (words >> 8 * channel if channel else words).astype(np.uint8))


def add_alpha(rgb: Array, texels: Array) -> None:
    """`rgb` has no gaps within a row."""
    # Each word takes one byte of the next texel, which the last of a row does not have.
    shape = (*rgb.shape[:-2], rgb.shape[-2] - 1)
    words = array_at(address_of(rgb), shape, _WORD, rgb.strides[:-1])
    np.bitwise_or(words, 0xFF000000, out=_words(texels)[..., :-1])
    texels[..., -1, :3] = rgb[..., -1, :]
    texels[..., -1, 3] = 0xFF


def drop_alpha(texels: Array, rgb: Array) -> None:
    np.copyto(rgb[..., :2].view("<u2")[..., 0], _words(texels), casting="unsafe")
    rgb[..., 2] = texels[..., 2]

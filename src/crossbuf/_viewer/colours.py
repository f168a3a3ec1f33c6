"""From values to colours, on the host. The shaders in renderer.py and the kernel in shrink.c do the same."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

Range = tuple[float, float]
# A row of two ends for each tile, or one row for all.
Ranges = NDArray[np.float64]
Bytes = NDArray[np.uint8]

BACKGROUND = (24, 25, 28)
# Evenly spaced stops. Viridis and inferno are by Stéfan van der Walt and Nathaniel Smith (CC0).
COLORMAPS = {
    "viridis": "440154 472d7b 3b528b 2c728e 21918c 28ae80 5ec962 addc30 fde725",
    "gray": "000000 ffffff",
    "inferno": "000004 210c4a 57106e 8a226a bc3754 e45a31 f98e09 f9cb35 fcffa4",
    "diverging": "1f4e9c 7fa8dc f4f2ee e58c6e a31d2b",
}
# So many elements are scaled at a time, which keeps the temporary arrays in the processor's cache.
_SLAB = 1 << 15


@cache
def palette(colormap: str) -> Bytes:
    """256 colours."""
    stops = np.frombuffer(bytes.fromhex(COLORMAPS[colormap]), np.uint8).reshape(-1, 3)
    places = np.linspace(0, 255, len(stops))
    return np.stack([np.interp(range(256), places, part) for part in stops.T], -1).round().astype(np.uint8)


def _slabs(tiles: NDArray[Any]) -> Iterator[tuple[slice, slice]]:
    count, height, width, _ = tiles.shape
    rows = max(_SLAB // width, 1)
    together = max(rows // height, 1)
    for tile in range(0, count, together):
        for row in range(0, height, rows):
            yield slice(tile, tile + together), slice(row, row + rows)


def _scaled(tiles: NDArray[Any], ranges: Ranges, top: int, dtype: type) -> NDArray[Any]:
    """0 at one end of the range and `top` at the other, without alpha. NaN is 0."""
    result: NDArray[Any] = np.empty((*tiles.shape[:3], min(tiles.shape[3], 3)), dtype)
    # Halved, so that the widest range does not overflow.
    lows, highs = np.broadcast_to(ranges / 2, (len(tiles), 2)).T[..., None, None]
    with np.errstate(all="ignore"):
        for slab in _slabs(tiles):
            low, high = lows[slab[0]], highs[slab[0]]
            for channel in range(result.shape[3]):
                level = np.multiply(tiles[*slab, :, channel], 0.5, dtype=np.float64, casting="unsafe")
                level -= low
                level /= high - low
                np.minimum(np.fmax(level, 0, out=level), 1, out=level)
                result[*slab, :, channel] = level if top == 1 else np.rint(level * top)
    return result


def levels(tiles: NDArray[Any], ranges: Ranges) -> NDArray[np.float32]:
    """From 0 to 1."""
    return _scaled(tiles, ranges, 1, np.float32)


def colours_of(tiles: NDArray[Any], ranges: Ranges, colormap: str) -> Bytes:
    """As (tiles, height, width, 3). It may be a view of `tiles`."""
    as_they_are = tiles.dtype == np.uint8 and (ranges == (0, 255)).all()
    steps = tiles[..., :3] if as_they_are else _scaled(tiles, ranges, 255, np.uint8)
    if tiles.shape[3] == 1:
        return palette(colormap).take(steps[..., 0], axis=0)
    return np.pad(steps, [(0, 0)] * 3 + [(0, 1)]) if tiles.shape[3] == 2 else steps

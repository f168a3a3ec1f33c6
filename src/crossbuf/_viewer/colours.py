"""From values to colours, on the host. The shader in renderer.py does the same on screen."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrays import Grid

Range = tuple[float, float]

BACKGROUND = (24, 25, 28)
NAN = (255, 0, 255)
# Evenly spaced stops. Viridis and inferno are by Stéfan van der Walt and Nathaniel Smith (CC0).
COLORMAPS = {
    "viridis": "440154 472d7b 3b528b 2c728e 21918c 28ae80 5ec962 addc30 fde725",
    "gray": "000000 ffffff",
    "inferno": "000004 210c4a 57106e 8a226a bc3754 e45a31 f98e09 f9cb35 fcffa4",
    "diverging": "1f4e9c 7fa8dc f4f2ee e58c6e a31d2b",
}


@cache
def palette(colormap: str) -> NDArray[np.uint8]:
    """256 colours."""
    stops = np.frombuffer(bytes.fromhex(COLORMAPS[colormap]), np.uint8).reshape(-1, 3)
    places = np.linspace(0, 255, len(stops))
    return np.stack([np.interp(range(256), places, part) for part in stops.T], -1).round().astype(np.uint8)


@dataclass
class Look:
    """`value_range` is `None` for the default: all of `uint8`, and each frame's own range otherwise."""

    value_range: Range | None = None
    colormap: str = "viridis"

    def __post_init__(self) -> None:
        if self.colormap not in COLORMAPS:
            raise ValueError(f"colormap is one of {', '.join(COLORMAPS)}; not {self.colormap!r}.")
        if (given := self.value_range) is not None:
            ends = tuple(map(float, given))
            if len(ends) != 2 or not all(map(math.isfinite, ends)) or ends[0] == ends[1]:
                raise ValueError(f"value_range is two different finite numbers, not {given!r}.")
            self.value_range = ends[0], ends[1]

    def fixed_range(self, dtype: np.dtype[Any]) -> Range | None:
        return self.value_range or ((0, 255) if dtype == np.uint8 else None)


def widened(low: float, high: float) -> Range:
    """A range for the least and greatest finite values, of which there may be one or none."""
    if low > high:
        return 0, 1
    return (low, high) if low < high else (min(low, 0), max(high, 0) if high else 1)


def finite_range(tiles: NDArray[Any]) -> Range:
    shown = tiles[..., :3]
    low, high = float(shown.min()), float(shown.max())
    if not (math.isfinite(low) and math.isfinite(high)):
        finite = shown[np.isfinite(shown)]
        low, high = float(finite.min(initial=np.inf)), float(finite.max(initial=-np.inf))
    return widened(low, high)


def levels(tiles: NDArray[Any], value_range: Range) -> NDArray[np.float32]:
    """0 at one end of the range and 1 at the other, without alpha."""
    low, high = value_range
    exact: Any = np.float32 if tiles.dtype.itemsize <= 2 else np.float64
    with np.errstate(all="ignore"):
        # Halved, so that the widest range does not overflow.
        level = (tiles[..., :3].astype(exact) / 2 - low / 2) / (high / 2 - low / 2)
        return np.asarray(level.clip(0, 1), np.float32)


def save_png(file: Any, grid: Grid, tiles: NDArray[Any], value_range: Range, colormap: str) -> None:
    """One pixel for each element."""
    import PIL.Image

    level = levels(tiles, value_range)
    steps = np.rint(np.nan_to_num(level) * 255).astype(np.uint8)
    if grid.channels == 1:
        colours = palette(colormap)[steps[..., 0]]
    else:
        colours = np.pad(steps, [(0, 0)] * 3 + [(0, 3 - steps.shape[-1])])
    colours[np.isnan(level).any(-1)] = NAN
    PIL.Image.fromarray(grid.join(colours, BACKGROUND)).save(file, "PNG")

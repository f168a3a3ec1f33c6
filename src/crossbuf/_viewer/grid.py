"""Which axes of an array are a picture's, and how a batch of pictures is laid out."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_ASPECT = 1.5
_MOST_CHANNELS = 4


def checked_axes(axes: object) -> str:
    if not isinstance(axes, str):
        raise TypeError(f'axes is a str such as "NCHW", not {type(axes).__name__}.')
    letters = axes.upper()
    if not set(letters) <= set("NDCHW") or any(letters.count(letter) > 1 for letter in "CHW"):
        raise ValueError(
            f"axes has a letter for each axis: N or D for a batch, and C, H and W once at most; not {axes!r}."
        )
    return letters


def _guess_axes(shape: tuple[int, ...]) -> str:
    picture = "HW"[max(2 - len(shape), 0) :]
    if len(shape) >= 3 and shape[-1] <= _MOST_CHANNELS:
        picture = "HWC"
    elif len(shape) >= 3 and shape[-3] in (3, 4):
        picture = "CHW"
    return picture.rjust(len(shape), "N")


class Grid(NamedTuple):
    """`tiles` pictures of `height` by `width`, in rows.

    `axes` has a letter for each axis of the array. It is N for every axis that runs over tiles.
    """

    tiles: int
    height: int
    width: int
    channels: int
    axes: str

    @classmethod
    def of(cls, shape: tuple[int, ...], axes: str | None = None) -> "Grid":
        if 0 in shape:
            raise ValueError(f"An array of shape {shape} has nothing to show.")
        if axes is None:
            axes = _guess_axes(shape)
        elif len(axes) != len(shape):
            raise ValueError(f"axes={axes!r} names {len(axes)} axes, and the array's shape is {shape}.")
        axes = axes.replace("D", "N")
        if "C" in axes and shape[axes.index("C")] > _MOST_CHANNELS:
            axes = axes.replace("C", "N")
        tiles, height, width, channels = (
            math.prod(extent for extent, name in zip(shape, axes, strict=True) if name == letter)
            for letter in "NHWC"
        )
        return cls(tiles, height, width, channels, axes)

    @property
    def columns(self) -> int:
        """As many as give the largest tiles in a wide window, and then the fewest empty places."""

        def badness(columns: int) -> tuple[float, int]:
            rows = -(-self.tiles // columns)
            return max(columns * self.width / _ASPECT, rows * self.height), rows * columns

        ideal = min(round(math.sqrt(self.tiles * _ASPECT * self.height / self.width)), self.tiles)
        return min(range(max(ideal - 2, 1), min(ideal + 2, self.tiles) + 1), key=badness)

    @property
    def cell(self) -> tuple[int, int]:
        """The width and height from one tile to the next."""
        gap = max(1, min(self.width, self.height) // 32) if self.tiles > 1 else 0
        return self.width + gap, self.height + gap

    @property
    def size(self) -> tuple[int, int]:
        """The width and height of the whole."""
        across, down = self.cell
        return (self.columns - 1) * across + self.width, (self.tiles - 1) // self.columns * down + self.height

    def locate(self, x: float, y: float) -> tuple[int, int, int] | None:
        """The tile, row and column at a point of the whole."""
        (across, column), (down, row) = map(divmod, (math.floor(x), math.floor(y)), self.cell)
        tile = down * self.columns + across
        inside = 0 <= across < self.columns and 0 <= tile < self.tiles
        return (tile, row, column) if inside and row < self.height and column < self.width else None

    def split(self, array: NDArray[Any]) -> NDArray[Any]:
        """`array` as (tiles, height, width, channels)."""
        order = sorted(range(array.ndim), key=lambda axis: "NHWC".index(self.axes[axis]))
        return array.transpose(order).reshape(self[:4])

    def join(self, tiles: NDArray[Any], background: Any = 0) -> NDArray[Any]:
        """The whole, as (height, width, channels)."""
        if self.tiles == 1:
            return np.asarray(tiles[0])
        (across, down), (width, height), columns = self.cell, self.size, self.columns
        rows = -(-self.tiles // columns)
        cells = np.full((rows * columns, down, across, tiles.shape[-1]), background, tiles.dtype)
        cells[: self.tiles, : self.height, : self.width] = tiles
        whole = cells.reshape(rows, columns, down, across, -1).swapaxes(1, 2)
        return whole.reshape(rows * down, columns * across, -1)[:height, :width]

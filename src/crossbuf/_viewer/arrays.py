"""What the viewer makes of an array: one picture, or a batch of them on a grid."""

import math
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import NDArray

import crossbuf

from .._feeds import Frame

# What every OpenGL 3.3 GPU takes as a texture's side.
MAX_SIDE = 8192
_ASPECT = 1.5
_DLPACK_APIS = {2: "cuda", 13: "cuda", 10: "hip"}


class Grid(NamedTuple):
    """`tiles` pictures of `height` by `width`, in rows."""

    tiles: int
    height: int
    width: int
    channels: int
    channels_first: bool = False

    @classmethod
    def of(cls, shape: tuple[int, ...]) -> "Grid":
        if 0 in shape:
            raise ValueError(f"An array of shape {shape} has nothing to show.")
        while len(shape) > 3 and shape[0] == 1:
            shape = shape[1:]
        if len(shape) >= 3 and shape[-1] <= 4:
            return cls(math.prod(shape[:-3]), shape[-3], shape[-2], shape[-1])
        if len(shape) >= 3 and shape[-3] in (3, 4):
            return cls(math.prod(shape[:-3]), shape[-2], shape[-1], shape[-3], True)
        height, width = (1, 1, *shape)[-2:]
        return cls(math.prod(shape[:-2]), height, width, 1)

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
        if self.channels_first:
            return np.moveaxis(array.reshape(self.tiles, self.channels, self.height, self.width), 1, -1)
        return array.reshape(self[:4])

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


def real_values(array: NDArray[Any]) -> NDArray[Any]:
    """A structure's fields become its last axis, and a complex number its magnitude."""
    if array.dtype.names:
        array = structured_to_unstructured(array)
    if array.dtype.kind not in "biufc":
        raise TypeError(f"The viewer shows numbers, not {array.dtype}.")
    return np.abs(array) if array.dtype.kind == "c" else array


class Source(NamedTuple):
    """Any library's array, and the resource that can take it."""

    array: Any
    kind: Literal["image", "buffer"]
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    # For `write`.
    options: dict[str, Any]

    @classmethod
    def of(cls, array: Any) -> "Source":
        if isinstance(array, crossbuf.Buffer | crossbuf.Image | Frame):
            array = array.read()
        elif isinstance(array, np.ma.MaskedArray):
            array = real_values(array).astype(float).filled(np.nan)  # type: ignore[attr-defined]
        elif not (hasattr(array, "shape") and hasattr(array, "dtype")) or isinstance(array, np.generic):
            array = np.asarray(array)
        shape, dtype = tuple(map(int, array.shape)), _dtype_of(array)
        grid = Grid.of(shape)
        real_values(np.empty(0, dtype))
        one_picture = grid.tiles == 1 and len(shape) >= 2 and max(grid.size) <= MAX_SIDE
        if not (one_picture and dtype.name in ("uint8", "float16", "float32")):
            return cls(array, "buffer", shape, dtype, {})
        if grid.channels == 1 and shape[-2:] == (grid.height, grid.width):
            return cls(array, "image", shape[-2:], dtype, {})
        return cls(array, "image", grid[1:4], dtype, {"channels": "first" if grid.channels_first else "last"})

    def device(self) -> Any:
        """Where the array is, as a spec."""
        array = self.array
        if hasattr(array, "__dlpack_device__"):
            kind, number = array.__dlpack_device__()
            return f"{_DLPACK_APIS[kind]}:{number}" if kind in _DLPACK_APIS else "cpu"
        if hasattr(array, "__cuda_array_interface__"):
            return "cuda"
        return getattr(array, "queue", None) or "cpu"


def _dtype_of(array: Any) -> np.dtype[Any]:
    name = getattr(array.dtype, "__name__", None) or str(array.dtype).rpartition(".")[2]
    if name == "bfloat16":
        return np.dtype(np.float32)
    try:
        dtype: np.dtype[Any] = array.dtype if isinstance(array.dtype, np.dtype) else np.dtype(name)
    except TypeError:
        raise TypeError(f"The viewer cannot show elements of {array.dtype}.") from None
    return dtype.newbyteorder("=")

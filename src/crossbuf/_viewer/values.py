"""The values behind a picture, wherever they are."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrays import real_values
from .colours import BACKGROUND, Bytes, Range, Ranges, colours_of
from .grid import Grid
from .look import Look
from .survey import Counts, Survey, marks_of, pooled


class Values(ABC):
    """An array that can be surveyed and painted where it is."""

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype[Any], grid: Grid) -> None:
        self.shape, self.dtype, self.grid = shape, dtype, grid
        # What the picture leaves out, in words.
        self.omissions = ["4th channel not drawn"] * (grid.channels == 4)

    @property
    @abstractmethod
    def survey(self) -> Survey: ...

    @abstractmethod
    def paint(self, ranges: Ranges, colormap: str, block: tuple[int, int]) -> tuple[Bytes, Bytes | None]:
        """The mean colour, and the mark, of each block of the whole grid. The marks are `None` if all 0."""

    @property
    def counts(self) -> Counts:
        return self.survey.counts if self.dtype.kind == "f" else Counts()

    def remarks(self) -> list[str]:
        return [text for text in (str(self.counts), *self.omissions) if text]

    def own_range(self, look: Look) -> Range | None:
        """`None` if each tile has its own."""
        return None if look.normalize and self.grid.tiles > 1 else self.survey.whole_range()

    def range_for(self, look: Look) -> Range | None:
        return look.fixed_range(self.dtype) or self.own_range(look)

    def ranges(self, value_range: Range | None) -> Ranges:
        return np.array([value_range], np.float64) if value_range else self.survey.tile_ranges()


class HostValues(Values):
    def __init__(self, array: NDArray[Any], axes: str | None) -> None:
        values = real_values(array)
        super().__init__(array.shape, values.dtype, Grid.of(values.shape, axes))
        self.tiles = self.grid.split(values)

    @cached_property
    def survey(self) -> Survey:
        return Survey.of(self.tiles)

    def marks(self, block: tuple[int, int]) -> Bytes | None:
        return pooled(self.grid.join(marks_of(self.tiles))[..., 0], block) if any(self.counts) else None

    def paint(self, ranges: Ranges, colormap: str, block: tuple[int, int]) -> tuple[Bytes, Bytes | None]:
        import PIL.Image

        whole = self.grid.join(colours_of(self.tiles, ranges, colormap), BACKGROUND)
        if block != (1, 1):
            planes = [PIL.Image.fromarray(whole[..., channel].copy()).reduce(block) for channel in range(3)]
            whole = np.asarray(PIL.Image.merge("RGB", planes))
        return whole, self.marks(block)

"""An array's finite range, and its NaN and infinities, which are counted and marked in colours of their own.

A *mark* has a bit for each of the three kinds, so the mark of several values is the OR of theirs.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .colours import Bytes, Range, Ranges


class Kind(NamedTuple):
    name: str
    value: float
    # No colour map has it.
    colour: tuple[int, int, int]


KINDS = (
    Kind("NaN", np.nan, (255, 0, 255)),
    Kind("+inf", np.inf, (0, 255, 255)),
    Kind("-inf", -np.inf, (0, 255, 0)),
)
# Up to so many of a kind could be overlooked as single pixels.
_FEW = 256


class Counts(NamedTuple):
    """How many values there are of each of `KINDS`."""

    nan: int = 0
    positive: int = 0
    negative: int = 0

    def labels(self) -> list[tuple[str, tuple[int, int, int]]]:
        return [
            (f"{count:,} {kind.name}", kind.colour) for count, kind in zip(self, KINDS, strict=True) if count
        ]

    def winners(self) -> list[Kind]:
        """For each mark from 0 to 7, the kind that is drawn. It is the rarest, so that a lone one shows."""
        rarest_first = sorted(range(3), key=self.__getitem__)
        return [KINDS[next((bit for bit in rarest_first if mark >> bit & 1), 0)] for mark in range(8)]

    def mark_colours(self) -> list[tuple[int, int, int]]:
        """For each mark. That of 0 is the outline's."""
        return [(0, 0, 0), *(kind.colour for kind in self.winners()[1:])]

    def needs_outline(self, element_pixels: float) -> bool:
        """Whether marks are enlarged, and get a black line around them to stand out from similar colours."""
        return element_pixels < self.mark_pixels and self.mark_pixels > 1

    @property
    def mark_pixels(self) -> int:
        """The least side of a mark on screen."""
        return 3 if any(0 < count <= _FEW for count in self) else 1

    def __str__(self) -> str:
        return ", ".join(label for label, _ in self.labels())


class Survey(NamedTuple):
    """Each tile's least and greatest finite value, without alpha; the wrong way round if it has none."""

    lows: NDArray[np.float64]
    highs: NDArray[np.float64]
    counts: Counts

    @classmethod
    def of(cls, tiles: NDArray[Any]) -> "Survey":
        planes = [tiles[..., channel] for channel in range(tiles.shape[3])]
        lows, highs, counts = zip(*map(_survey_plane, planes), strict=True)
        return cls(np.min(lows[:3], 0), np.max(highs[:3], 0), Counts(*map(int, np.sum(counts, 0))))

    def whole_range(self) -> Range:
        low, high = _widened(self.lows.min(keepdims=True), self.highs.max(keepdims=True))[0].tolist()
        return low, high

    def tile_ranges(self) -> Ranges:
        return _widened(self.lows, self.highs)


def _survey_plane(plane: NDArray[Any]) -> tuple[NDArray[np.float64], NDArray[np.float64], Counts]:
    low, high, counts = plane.min((1, 2)), plane.max((1, 2)), Counts()
    if not (np.isfinite(low).all() and np.isfinite(high).all()):
        finite = np.isfinite(plane)
        low, high = (
            plane.min((1, 2), where=finite, initial=np.inf),
            plane.max((1, 2), where=finite, initial=-np.inf),
        )
        counts = Counts(*(int(np.count_nonzero(found)) for found in _kinds_in(plane)))
    return low.astype(np.float64), high.astype(np.float64), counts


def _kinds_in(plane: NDArray[Any]) -> list[NDArray[np.bool_]]:
    return [np.isnan(plane), plane == np.inf, plane == -np.inf]


def _widened(lows: NDArray[np.float64], highs: NDArray[np.float64]) -> Ranges:
    """A single value's range reaches to 0. With only 0, or no value at all, it is 0 to 1."""
    ranges = np.stack([lows, highs], -1)
    single = lows == highs
    ranges[single] = np.sort(ranges[single] * (0, 1)) + 0.0
    ranges[ranges[:, 0] >= ranges[:, 1]] = 0, 1
    return ranges


def marks_of(tiles: NDArray[Any]) -> Bytes:
    """As (tiles, height, width, 1). Alpha counts too."""
    marks = np.zeros((*tiles.shape[:3], 1), np.uint8)
    for channel in range(tiles.shape[3]):
        for bit, found in enumerate(_kinds_in(tiles[..., channel])):
            marks[..., 0] |= found.view(np.uint8) << bit
    return marks


def pooled(marks: Bytes, block: tuple[int, int]) -> Bytes:
    """One mark for each block of this width and height, of marks that are (height, width)."""
    for axis, step in ((1, block[0]), (0, block[1])):
        if step > 1:
            marks = np.bitwise_or.reduceat(marks, np.arange(0, marks.shape[axis], step), axis)
    return marks

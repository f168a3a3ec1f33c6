"""What is on screen: a texture, and the values behind it."""

import math
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

import crossbuf

from .._feeds import Frame
from .._feeds.routes import staging_expected
from .arrays import MAX_SIDE, Form, Source, read_frame
from .colours import Bytes, Range, Ranges, levels
from .grid import Grid
from .survey import Survey
from .values import HostValues, Values

_SAMPLED = {"uint8": 255, "uint16": 65535, "float16": 1, "float32": 1}


class Canvas:
    """The window's own texture, and its buffer on the host. Each is kept while what it takes is alike."""

    def __init__(self, survey: Callable[[int, tuple[int, ...]], Survey]) -> None:
        # It takes a texture's name and shape.
        self.survey = survey
        self._made: dict[str, tuple[object, Any]] = {}

    def take(self, source: Source) -> Any:
        """Copy the array into a texture if it is an image, and else into the buffer."""
        (kind, shape, dtype), guests = source.form, source.guests()
        kept, resource = self._made.get(kind, (None, None))
        if kept == (source.form, guests):
            resource.write(source.array, **source.options)
            return resource
        make, home = (crossbuf.image, "opengl") if kind == "image" else (crossbuf.buffer, "cpu")
        with staging_expected(), ExitStack() as undo:
            fresh = make(shape, dtype, home=home, guests=guests)
            undo.callback(fresh.close)
            fresh.write(source.array, **source.options)
            undo.pop_all()
        self._made[kind] = (source.form, guests), fresh
        if resource is not None:
            resource.close()
        return fresh

    def close(self) -> None:
        while self._made:
            self._made.popitem()[1][1].close()


class TexturePicture(Values):
    """One image, drawn from where it is."""

    def __init__(self, image: Frame | crossbuf.Image, canvas: Canvas) -> None:
        super().__init__(image.shape, image.dtype, Grid.of(image.shape))
        self._image, self._canvas = image, canvas
        # What the shader's 1.0 stands for.
        self._unit = _SAMPLED[image.dtype.name]

    @cached_property
    def survey(self) -> Survey:
        lows, highs, counts = found = self._canvas.survey(self._image.native.id, self.shape)
        if self._unit == 1:
            return found
        return Survey(np.rint(lows * self._unit), np.rint(highs * self._unit), counts)

    def paint(self, ranges: Ranges, colormap: str, block: tuple[int, int]) -> tuple[Bytes, Bytes | None]:
        return HostValues(self._image.read(), None).paint(ranges, colormap, block)

    def texture(self, value_range: Range | None) -> tuple[int, Range]:
        """The texture's name, and `value_range` in its terms."""
        low, high = value_range or self.survey.whole_range()
        return self._image.native.id, (low / self._unit, high / self._unit)

    def value(self, tile: int, row: int, column: int) -> NDArray[Any]:
        return np.ravel(self._image.read(region=np.s_[row : row + 1, column : column + 1]))


class HostPicture(HostValues):
    """A batch, or a type that shaders cannot sample exactly. It is laid out and scaled on the host."""

    def __init__(self, array: NDArray[Any], axes: str | None, canvas: Canvas) -> None:
        super().__init__(array, axes)
        self._canvas = canvas
        self._uploaded: tuple[Range | None, int] | None = None
        width, height = self.grid.size
        self._steps = math.ceil(width / MAX_SIDE), math.ceil(height / MAX_SIDE)
        for step, lines in zip(self._steps, ("columns", "rows"), strict=True):
            self.omissions += [f"1 in {step} {lines} drawn"] * (step > 1)

    def texture(self, value_range: Range | None) -> tuple[int, Range]:
        if self._uploaded is None or self._uploaded[0] != value_range:
            across, down = self._steps
            whole = self.grid.join(levels(self.tiles, self.ranges(value_range)))[::down, ::across]
            if (marks := self.marks(self._steps)) is not None:
                values = np.array([kind.value for kind in self.counts.winners()], np.float32)
                np.copyto(whole[..., 0], values.take(marks), where=marks != 0)
            name = self._canvas.take(Source(whole, Form("image", whole.shape, whole.dtype), {})).native.id
            if marks is not None:
                self._canvas.survey(name, whole.shape)
            self._uploaded = value_range, name
        return self._uploaded[1], (0, 1)

    def value(self, tile: int, row: int, column: int) -> NDArray[Any]:
        return np.ravel(self.tiles[tile, row, column])


Picture = TexturePicture | HostPicture


def of_frame(frame: Frame, axes: str | None, field: str | None, canvas: Canvas) -> Picture:
    sampled = frame.dtype.name in _SAMPLED and (frame.normalized or frame.dtype.kind == "f")
    texture = frame.kind == "image" and frame.home.api == "opengl" and len(frame.shape) < 4
    if sampled and texture and field is None and Grid.of(frame.shape, axes) == Grid.of(frame.shape):
        return TexturePicture(frame, canvas)
    values, omissions = read_frame(frame, field)
    picture = HostPicture(values, axes, canvas)
    picture.omissions += omissions
    return picture


def of_source(source: Source, canvas: Canvas) -> tuple[Picture, str]:
    """A picture of a copy, and the name of the route that it took."""
    copy, device = canvas.take(source), source.device()
    if source.form.kind == "buffer":
        return HostPicture(copy.read(), source.axes, canvas), "staged"
    return TexturePicture(copy, canvas), "staged" if device == "cpu" else copy.route(device).name

"""What is on screen: a texture, and the values behind it."""

import math
from contextlib import ExitStack
from typing import Any

import numpy as np
from numpy.typing import NDArray

import crossbuf

from .._feeds import Frame
from .._feeds.routes import staging_expected
from .arrays import MAX_SIDE, Grid, Source, real_values
from .colours import Range, finite_range, levels, widened

_SAMPLED = {"uint8": 255, "uint16": 65535, "float16": 1, "float32": 1}


class Canvas:
    """The window's own texture, and its buffer on the host. Each is kept while what it takes is alike."""

    def __init__(self) -> None:
        self._made: dict[str, tuple[object, Any]] = {}

    def take(self, source: Source) -> Any:
        """Copy the array into a texture if it is an image, and else into the buffer."""
        form = source.shape, source.dtype, source.device()
        kept, resource = self._made.get(source.kind, (None, None))
        if kept == form:
            resource.write(source.array, **source.options)
            return resource
        make, home = (crossbuf.image, "opengl") if source.kind == "image" else (crossbuf.buffer, "cpu")
        with staging_expected(), ExitStack() as undo:
            fresh = make(source.shape, source.dtype, home=home, guests=[] if form[2] == "cpu" else [form[2]])
            undo.callback(fresh.close)
            fresh.write(source.array, **source.options)
            undo.pop_all()
        self._made[source.kind] = form, fresh
        if resource is not None:
            resource.close()
        return fresh

    def close(self) -> None:
        while self._made:
            self._made.popitem()[1][1].close()


class TexturePicture:
    """One image, drawn from where it is."""

    def __init__(self, image: Frame | crossbuf.Image) -> None:
        self._image = image
        self.shape, self.dtype = image.shape, image.dtype
        height, width, channels = (*image.shape, 1)[:3]
        self.grid = Grid(1, height, width, channels)
        # What the shader's 1.0 stands for.
        self.unit = _SAMPLED[image.dtype.name]

    def texture(self, value_range: Range) -> tuple[int, Range]:
        """The texture's name, and `value_range` in its terms."""
        return self._image.native.id, (value_range[0] / self.unit, value_range[1] / self.unit)

    def tiles(self) -> NDArray[Any]:
        return self.grid.split(self._image.read())

    def value(self, tile: int, row: int, column: int) -> NDArray[Any]:
        return np.ravel(self._image.read(region=np.s_[row : row + 1, column : column + 1]))

    def own_range(self, renderer: Any) -> Range:
        low, high = renderer.extremes(self._image.native.id, self.grid)
        if self.unit != 1:
            low, high = round(low * self.unit), round(high * self.unit)
        return widened(low, high)


class HostPicture:
    """A batch, or a type that shaders cannot sample exactly. It is laid out and scaled on the host."""

    def __init__(self, array: NDArray[Any], canvas: Canvas) -> None:
        values = real_values(array)
        self.shape, self.dtype = array.shape, values.dtype
        self.grid = Grid.of(values.shape)
        self._tiles = self.grid.split(values)
        self._canvas = canvas
        self._uploaded: tuple[Range, int] | None = None

    def texture(self, value_range: Range) -> tuple[int, Range]:
        if self._uploaded is None or self._uploaded[0] != value_range:
            across, down = (math.ceil(side / MAX_SIDE) for side in self.grid.size)
            whole = levels(self.grid.join(self._tiles)[::down, ::across], value_range)
            image = self._canvas.take(Source(whole, "image", whole.shape, whole.dtype, {}))
            self._uploaded = value_range, image.native.id
        return self._uploaded[1], (0, 1)

    def tiles(self) -> NDArray[Any]:
        return self._tiles

    def value(self, tile: int, row: int, column: int) -> NDArray[Any]:
        return np.ravel(self._tiles[tile, row, column])

    def own_range(self, renderer: Any) -> Range:
        return finite_range(self._tiles)


Picture = TexturePicture | HostPicture


def of_frame(frame: Frame, canvas: Canvas) -> Picture:
    sampled = frame.dtype.name in _SAMPLED and (frame.normalized or frame.dtype.kind == "f")
    if sampled and frame.kind == "image" and len(frame.shape) < 4:
        return TexturePicture(frame)
    return HostPicture(frame.read(), canvas)


def of_array(array: Any, canvas: Canvas) -> tuple[Picture, str]:
    """A picture of a copy, and the name of the route that it took."""
    source = Source.of(array)
    copy, device = canvas.take(source), source.device()
    if source.kind == "buffer":
        return HostPicture(copy.read(), canvas), "staged"
    return TexturePicture(copy), "staged" if device == "cpu" else copy.route(device).name

"""The shape and element type of a resource, and boxes within it."""

import math
import operator
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike, NDArray

Bytes = NDArray[np.uint8]
ShapeLike = SupportsIndex | Iterable[SupportsIndex]

MAX_BYTES = 1 << 40
MAX_AXES = 32
IMAGE_DTYPES = ("uint8", "int8", "uint16", "int16", "uint32", "int32", "float16", "float32")


class Box(NamedTuple):
    """A box of an image's texels. A buffer counts as one row of one-byte texels."""

    x: int
    y: int
    z: int
    width: int
    height: int
    depth: int


class Layout:
    """How a resource's elements lie in linear memory: C order, with no gaps between rows."""

    __slots__ = (
        "channels",
        "dtype",
        "image",
        "nbytes",
        "normalized",
        "row_pitch",
        "rows_shape",
        "shape",
        "slice_pitch",
        "texel",
        "whole",
    )

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype[Any], image: bool, normalized: bool) -> None:
        self.shape = shape
        self.dtype = dtype
        self.image = image
        self.normalized = normalized
        self.nbytes = math.prod(shape) * dtype.itemsize
        if image:
            depth, height, width = shape[:3] if len(shape) == 4 else (1, *shape[:2])
            self.channels = shape[-1] if len(shape) > 2 else 1
            self.texel = self.channels * dtype.itemsize
            self.whole = Box(0, 0, 0, width, height, depth)
        else:
            self.channels = self.texel = 1
            self.whole = Box(0, 0, 0, self.nbytes, 1, 1)
        self.row_pitch = self.whole.width * self.texel
        self.slice_pitch = self.row_pitch * self.whole.height
        self.rows_shape = (self.whole.depth, self.whole.height, self.row_pitch)

    @property
    def volume(self) -> bool:
        return self.image and len(self.shape) == 4

    def offset(self, box: Box) -> int:
        return box.z * self.slice_pitch + box.y * self.row_pitch + box.x * self.texel

    def run_length(self, box: Box) -> int | None:
        """The size of `box` in bytes if they are consecutive."""
        rows_join = box.width == self.whole.width or box.height == box.depth == 1
        slices_join = box.height == self.whole.height or box.depth == 1
        return box.depth * box.height * box.width * self.texel if rows_join and slices_join else None

    def rows(self, memory: Bytes, box: Box) -> Bytes:
        """View `box` of the resource's flat bytes as (slices, rows, bytes in a row)."""
        shape = (box.depth, box.height, box.width * self.texel)
        return np.ndarray(shape, np.uint8, memory, self.offset(box), (self.slice_pitch, self.row_pitch, 1))

    def padded(self) -> "Layout":
        """A three-channel image's layout with the fourth channel that most APIs need."""
        return self.with_shape((*self.shape[:-1], 4))

    def with_shape(self, shape: ShapeLike) -> "Layout":
        if self.image:
            return image_layout(shape, self.dtype, self.normalized)
        return buffer_layout(shape, self.dtype)


# Equal layouts are one object, so that caches keyed by layout serve many resources.
_layout = lru_cache(maxsize=1024)(Layout)


def as_shape(shape: ShapeLike, *, allow_unknown: bool = False) -> tuple[int, ...]:
    try:
        extents = tuple(map(operator.index, shape if isinstance(shape, (tuple, Iterable)) else (shape,)))
    except TypeError:
        raise TypeError(f"A shape is an integer or a tuple of integers, not {shape!r}.") from None
    if len(extents) > MAX_AXES:
        raise ValueError(f"A shape has at most {MAX_AXES} axes, not {len(extents)}.")
    if min(extents, default=0) < (-1 if allow_unknown else 0):
        raise ValueError(f"Shape {extents} has a negative extent.")
    return extents


def as_dtype(dtype: DTypeLike) -> np.dtype[Any]:
    """NumPy's dtype, also for another library's that goes by a NumPy name, as `torch.float32` does."""
    try:
        return np.dtype(dtype)
    except TypeError:
        name = str(dtype).rpartition(".")[2]
        if isinstance(dtype, str) or name not in np.sctypeDict:
            raise
        return np.dtype(name)


@lru_cache(maxsize=256)
def c_strides(shape: tuple[int, ...], itemsize: int) -> tuple[int, ...]:
    return tuple(itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def _check_size(shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    if math.prod(extent or 1 for extent in shape) * dtype.itemsize > MAX_BYTES:
        raise ValueError(f"Shape {shape} of {dtype} is past the limit of 1 TiB.")


def buffer_layout(shape: ShapeLike, dtype: DTypeLike) -> Layout:
    element = as_dtype(dtype)
    extents = as_shape(shape) + element.shape
    element = element.base
    if element.hasobject or element.itemsize == 0 or element.kind not in "biufcV":
        raise TypeError(f"A buffer holds numbers or structures of them, not {element}.")
    if element != element.newbyteorder("="):
        raise TypeError(f"Devices use native byte order, and {element} does not. `write` converts it.")
    _check_size(extents, element)
    return _layout(extents, element, False, False)


def image_layout(shape: ShapeLike, dtype: DTypeLike, normalized: bool | None = None) -> Layout:
    extents, element = as_shape(shape), as_dtype(dtype)
    if not 2 <= len(extents) <= 4 or (len(extents) > 2 and not 1 <= extents[-1] <= 4):
        raise ValueError(
            f"An image is (H, W), (H, W, C) or (D, H, W, C) with 1 to 4 channels, not {extents}."
        )
    if 0 in extents:
        raise ValueError(f"An image cannot be empty, as {extents} is.")
    if element.name not in IMAGE_DTYPES or not element.isnative:
        raise TypeError(f"An image holds one of {', '.join(IMAGE_DTYPES)}, not {element}.")
    _check_size(extents, element)
    can_normalize = element.kind in "iu" and element.itemsize <= 2
    if normalized and not can_normalize:
        raise ValueError(f"Only 8- and 16-bit integers can be normalised, not {element}.")
    return _layout(extents, element, True, can_normalize if normalized is None else bool(normalized))


def fit_buffer(nbytes: int, shape: ShapeLike | None, dtype: DTypeLike | None) -> Layout:
    """The layout of existing memory. It is flat `uint8` by default, and one extent may be -1."""
    element = as_dtype(np.uint8 if dtype is None else dtype)
    extents = as_shape(-1 if shape is None else shape, allow_unknown=True)
    if -1 in extents:
        step = buffer_layout([extent for extent in extents if extent != -1], element).nbytes
        if extents.count(-1) > 1 or step == 0 or nbytes % step:
            raise ValueError(f"The buffer's {nbytes} bytes do not divide into shape {extents} of {element}.")
        extents = tuple(nbytes // step if extent == -1 else extent for extent in extents)
    layout = buffer_layout(extents, element)
    if layout.nbytes > nbytes:
        raise ValueError(
            f"Shape {extents} of {element} takes {layout.nbytes} bytes, and the buffer has {nbytes}."
        )
    return layout


def fit_image(
    what: str,
    full: tuple[int, ...],
    element: np.dtype[Any] | str,
    normalized: bool,
    shape: ShapeLike | None,
    dtype: DTypeLike | None,
) -> Layout:
    """The layout of an existing image, which `shape` and `dtype` must match. `full` ends in its channels."""
    natural = full[:2] if full[2:] == (1,) else full
    extents = natural if shape is None else as_shape(shape)
    if extents not in (natural, full):
        raise ValueError(f"{what} has shape {natural}, not {extents}.")
    if dtype is not None and as_dtype(dtype) != element:
        raise ValueError(f"{what} holds {element}, not {as_dtype(dtype)}.")
    return image_layout(extents, element, normalized)

"""Matches an array to a resource, and works out the passes that copy one to the other."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from .._core.layout import Box, Layout, c_strides
from .numpy_convert import opaque_bits
from .passes import OPAQUE, Pass, Side, is_plain
from .scalars import Scalar, ValueRange, as_value_range, choose_scaling

Shape = tuple[int, ...]


class Options(NamedTuple):
    """The options of `write` and `read`, checked and hashable."""

    flip: bool = False
    channels: str | None = None
    region: tuple[range, ...] = ()
    field: str | None = None
    value_range: ValueRange | None = None


class Plan(NamedTuple):
    passes: tuple[Pass, ...]
    # The part of the resource that the passes stay within, and whether they reach all of it.
    box: Box
    covers_box: bool
    # The array's bytes are the box's, as they are.
    plain: bool


class _View(NamedTuple):
    """Elements within an array or a resource."""

    shape: Shape
    strides: Shape
    dtype: np.dtype[Any]
    offset: int = 0

    def field(self, name: str) -> "_View":
        assert self.dtype.fields is not None
        dtype, offset = self.dtype.fields[name][:2]
        strides = self.strides + c_strides(dtype.shape, dtype.base.itemsize)
        return _View(self.shape + dtype.shape, strides, dtype.base, self.offset + offset)

    def flipped(self, axis: int) -> "_View":
        strides = (*self.strides[:axis], -self.strides[axis], *self.strides[axis + 1 :])
        offset = self.offset + (self.shape[axis] - 1) * self.strides[axis]
        return self._replace(strides=strides, offset=offset)

    def with_axis(self, extent: int, stride: int, dtype: np.dtype[Any]) -> "_View":
        return _View((*self.shape, extent), (*self.strides, stride), dtype, self.offset)


_DEFAULTS = Options()


def check_options(
    layout: Layout, flip: bool, channels: str | None, region: Any, field: str | None, value_range: Any
) -> Options:
    if channels is region is field is value_range is None and not flip:
        return _DEFAULTS
    if channels not in (None, "first", "last"):
        raise ValueError(f'channels is "first" or "last", not {channels!r}.')
    if channels is not None and not layout.image:
        raise ValueError("channels applies to images only.")
    if flip and not layout.shape:
        raise ValueError("A resource with no axes has no rows to flip.")
    if field is not None and field not in (names := layout.dtype.names or ()):
        known = f"its fields are {', '.join(names)}" if names else f"its dtype is {layout.dtype}"
        raise ValueError(f"The resource has no field {field!r}: {known}.")

    ranges = () if region is None else _checked_region(layout, region)
    checked_range = None if value_range is None else as_value_range(value_range)
    return Options(bool(flip), channels, ranges, field, checked_range)


def _checked_region(layout: Layout, region: Any) -> tuple[range, ...]:
    slices = (region,) if isinstance(region, slice) or region is ... else region
    if isinstance(slices, tuple | list) and (gaps := [at for at, part in enumerate(slices) if part is ...]):
        whole_axes = [slice(None)] * (len(layout.shape) - len(slices) + 1)
        slices = [*slices[: gaps[0]], *whole_axes, *slices[gaps[0] + 1 :]]
    if not isinstance(slices, tuple | list) or not all(isinstance(part, slice) for part in slices):
        raise TypeError(f"region is a tuple of slices, such as numpy.s_[:8, 4:], not {region!r}.")
    if len(slices) > len(layout.shape):
        raise ValueError(f"region has {len(slices)} slices, and the resource's shape is {layout.shape}.")
    return tuple(range(extent)[part] for extent, part in zip(layout.shape, slices, strict=False))


def _ranges(layout: Layout, options: Options) -> tuple[range, ...]:
    return options.region + tuple(map(range, layout.shape[len(options.region) :]))


def _select(layout: Layout, options: Options) -> _View:
    ranges, strides = _ranges(layout, options), c_strides(layout.shape, layout.dtype.itemsize)
    view = _View(
        tuple(map(len, ranges)),
        tuple(part.step * stride for part, stride in zip(ranges, strides, strict=True)),
        layout.dtype,
        sum(part.start * stride for part, stride in zip(ranges, strides, strict=True)),
    )
    return view if options.field is None else view.field(options.field)


def result_form(layout: Layout, options: Options) -> tuple[Shape, np.dtype[Any]]:
    """The shape and dtype of the array that `read` makes."""
    shape, _, dtype, _ = _select(layout, options)
    if options.channels == "first":
        shape = (1, *shape) if len(shape) == 2 else (shape[-1], *shape[:-1])
    return shape, dtype if options.value_range is None else np.dtype(np.float32)


@lru_cache(maxsize=512)
def plan_transfer(
    layout: Layout,
    options: Options,
    writing: bool,
    shape: Shape,
    strides: Shape,
    dtype: np.dtype[Any],
    bfloat16: bool,
) -> Plan:
    array, resource = _View(shape, strides, dtype), _select(layout, options)
    if not writing:
        _check_distinct_elements(array)
    if layout.image:
        passes: tuple[Pass, ...] = (_image_pass(layout, options, writing, array, resource, bfloat16),)
    else:
        array = _fit_buffer(array, resource.shape)
        array = array.flipped(0) if options.flip else array
        passes = tuple(_buffer_passes(layout, options, writing, array, resource, bfloat16))
    if 0 in resource.shape:
        return Plan((), Box(0, 0, 0, 0, 1, 1), False, False)

    box = _bounding_box(layout, options)
    selected = math.prod(resource.shape) * resource.dtype.itemsize
    covers = selected == box.width * box.height * box.depth * layout.texel
    ascending = all(part.step == 1 for part in options.region)
    plain = covers and ascending and len(passes) == 1 and is_plain(passes[0])
    # Converting field by field leaves a structure's padding as it was.
    return Plan(passes, box, covers and ascending and (plain or resource.dtype.names is None), plain)


@lru_cache(maxsize=64)
def identity_pass(layout: Layout, box: Box, writing: bool) -> Pass:
    """Copies `box` between an image and linear memory of the same layout."""
    strides = (layout.slice_pitch, layout.row_pitch, layout.texel)
    side = Side(Scalar.of(layout.dtype), layout.offset(box), strides, layout.channels, layout.dtype.itemsize)
    extents = (box.depth, box.height, box.width)
    return Pass(extents, side, side, writing, tuple(range(layout.channels)), origin=box[:3])


def _check_distinct_elements(array: _View) -> None:
    """Refuse any set of axes, taken by rising stride, that has more bytes of elements than it spans."""
    span = filled = array.dtype.itemsize
    for stride, extent in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        span, filled = span + (extent - 1) * stride, filled * extent
        if filled > span and 0 not in array.shape:
            raise ValueError(
                f"out's elements overlap (its strides are {array.strides}), as a broadcast's do."
            )


def _bounding_box(layout: Layout, options: Options) -> Box:
    bounds = [(min(part[0], part[-1]), max(part[0], part[-1])) for part in _ranges(layout, options)]
    if layout.image:
        (z, z_last), (y, y_last), (x, x_last) = bounds[:3] if layout.volume else [(0, 0), *bounds[:2]]
        return Box(x, y, z, x_last - x + 1, y_last - y + 1, z_last - z + 1)
    strides = c_strides(layout.shape, layout.dtype.itemsize)
    first, last = (
        sum(ends[end] * step for ends, step in zip(bounds, strides, strict=True)) for end in (0, 1)
    )
    return Box(first, 0, 0, last - first + layout.dtype.itemsize, 1, 1)


def _without_leading_ones(array: _View) -> Iterator[_View]:
    yield array
    while array.shape[:1] == (1,):
        array = array._replace(shape=array.shape[1:], strides=array.strides[1:])
        yield array


def _fit_buffer(array: _View, shape: Shape) -> _View:
    for candidate in _without_leading_ones(array):
        if candidate.shape == shape:
            return candidate
    raise ValueError(f"An array of shape {array.shape} does not fit shape {shape}.")


def _buffer_passes(
    layout: Layout, options: Options, writing: bool, array: _View, resource: _View, bfloat16: bool
) -> Iterator[Pass]:
    if resource.dtype.kind in "Vc" and array.dtype == resource.dtype:
        size, byte = array.dtype.itemsize, np.dtype(np.uint8)
        array, resource = array.with_axis(size, 1, byte), resource.with_axis(size, 1, byte)
    elif resource.dtype.kind == array.dtype.kind == "c":
        array, resource = (_as_pairs(view) for view in (array, resource))
    elif resource.dtype.names or array.dtype.names:
        if set(resource.dtype.names or ()) != set(array.dtype.names or ()):
            raise TypeError(
                f"An array of {array.dtype} does not match {resource.dtype}. Give it the same fields, "
                "or name one with field=."
            )
        for name in resource.dtype.names or ():
            part = resource.field(name)
            fitted = _fit_buffer(array.field(name), part.shape)
            yield from _buffer_passes(layout, options, writing, fitted, part, False)
        return

    ours, theirs = Scalar.of(resource.dtype), Scalar.of(array.dtype, bfloat16)
    yield Pass(
        resource.shape,
        Side(theirs, array.offset, array.strides),
        Side(ours, resource.offset, resource.strides),
        writing,
        scaling=choose_scaling(theirs, ours, layout, options.value_range, writing),
    )


def _as_pairs(view: _View) -> _View:
    size = view.dtype.itemsize // 2
    return view.with_axis(2, size, np.dtype(f"{view.dtype.byteorder}f{size}"))


def _lanes(source: int, target: int, writing: bool) -> tuple[int, ...] | None:
    """Which source channel each target channel takes, if the counts can be matched."""
    if source == target or (source, target, writing) == (4, 3, False):
        return tuple(range(target))
    if source in (1, 3) and target in (3, 4):
        colour = (0, 0, 0) if source == 1 else (0, 1, 2)
        return (*colour, OPAQUE)[:target]
    return None


def _fit_image(array: _View, resource: _View, options: Options, writing: bool, exact: bool) -> _View:
    """`array` with its channels last. `exact` rules out adding or dropping channels."""
    rank = max(len(resource.shape) - 1, 2)
    size, channels = resource.shape[:rank], (*resource.shape, 1)[rank]

    def fits(view: _View) -> bool:
        if view.shape[:-1] != size:
            return False
        counts = (view.shape[-1], channels) if writing else (channels, view.shape[-1])
        return counts[0] == counts[1] if exact else _lanes(*counts, writing) is not None

    for view in _without_leading_ones(array):
        if len(view.shape) == rank:
            readings = [view.with_axis(1, 0, view.dtype)]
        else:
            first = view._replace(
                shape=view.shape[1:] + view.shape[:1], strides=view.strides[1:] + view.strides[:1]
            )
            as_it_is = options.channels == "last" or (view.shape == resource.shape and not options.channels)
            readings = [view] if as_it_is else [first] if options.channels else [view, first]
        readings = list(filter(fits, readings))
        # A single value is the same in either reading.
        if len(readings) == 2 and math.prod(view.shape) > 1:
            raise ValueError(
                f"An array of shape {array.shape} fits shape {resource.shape} with its channels first "
                'or last. Say which: channels="first" or channels="last".'
            )
        if readings:
            return readings[0]
    order = f" with its channels {options.channels}" if options.channels else ""
    raise ValueError(f"An array of shape {array.shape} does not fit shape {resource.shape}{order}.")


def _image_pass(
    layout: Layout, options: Options, writing: bool, array: _View, resource: _View, bfloat16: bool
) -> Pass:
    some_channels = len(layout.shape) > 2 and _ranges(layout, options)[-1] != range(layout.channels)
    array = _fit_image(array, resource, options, writing, exact=some_channels)
    if len(resource.shape) == 2:
        resource = resource.with_axis(1, 0, resource.dtype)
    if options.flip:
        array = array.flipped(1 if layout.volume else 0)

    def side(view: _View, scalar: Scalar) -> Side:
        strides = view.strides[:-1] if layout.volume else (0, *view.strides[:-1])
        return Side(scalar, view.offset, strides, view.shape[-1], view.strides[-1])

    ours, theirs = Scalar.of(resource.dtype), Scalar.of(array.dtype, bfloat16)
    counts = (array.shape[-1], resource.shape[-1])
    starts = [part.start for part in _ranges(layout, options)]
    step = Pass(
        resource.shape[:-1] if layout.volume else (1, *resource.shape[:-1]),
        side(array, theirs),
        side(resource, ours),
        writing,
        _lanes(*(counts if writing else counts[::-1]), writing) or (),
        choose_scaling(theirs, ours, layout, options.value_range, writing),
        origin=(starts[2], starts[1], starts[0]) if layout.volume else (starts[1], starts[0], 0),
    )
    return replace(step, opaque=opaque_bits(step)) if OPAQUE in step.lanes else step

"""Matches an array to a resource, and works out the passes that copy one to the other."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from .._core.layout import Box, Layout, c_strides
from . import pictures
from .numpy_convert import opaque_bits
from .options import Options, ranges_of, select
from .passes import OPAQUE, Pass, Side, is_plain
from .sampling import resized
from .scalars import Scalar, Statistics, choose_scaling
from .views import Shape, View


class Plan(NamedTuple):
    passes: tuple[Pass, ...]
    # The part of the resource that the passes stay within, and whether they reach all of it.
    box: Box
    covers_box: bool
    # The array's bytes are the box's, as they are. In a batch, they are each resource's box in turn.
    plain: bool
    # Whether the passes can run on an API's image, and not only on linear memory.
    addresses_texels: bool = True
    # For the user, if the array may well have been meant in another way.
    warning: str | None = None


def _buffer_elements(layout: Layout, options: Options) -> View:
    view = select(layout, options)
    kept = [axis for axis in range(len(view.shape)) if axis not in options.indexed]
    view = view._replace(
        shape=tuple(view.shape[axis] for axis in kept), strides=tuple(view.strides[axis] for axis in kept)
    )
    view = view if options.field is None else view.field(options.field)
    return view if options.batch is None else view.with_first_axis(options.batch, layout.nbytes)


def result_form(layout: Layout, options: Options) -> tuple[Shape, np.dtype[Any]]:
    """The shape and dtype of the array that `read` makes."""
    if not layout.image:
        view = _buffer_elements(layout, options)
        return view.shape, view.dtype
    scaled = options.value_range or options.mean
    return pictures.natural_shape(layout, options), np.dtype(np.float32) if scaled else layout.dtype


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
    array, warning = View(shape, strides, dtype), None
    if not writing:
        check_distinct_elements(array)
    if contents := _as_contents(array, layout, options):
        array = contents
    if layout.image:
        resource = pictures.resource_pictures(layout, options)
        passes, warning = _image_passes(layout, options, writing, array.with_lanes_as_axis(), bfloat16)
    else:
        array, resource = _fit_buffer(array, _buffer_elements(layout, options))
        array = array.flipped(int(options.batch is not None)) if options.flip else array
        passes = tuple(_buffer_passes(layout, options, writing, array, resource, bfloat16))
    if 0 in resource.shape or not passes:
        return Plan((), Box(0, 0, 0, 0, 1, 1), False, False)

    box = _bounding_box(layout, options)
    selected = math.prod(resource.shape) * resource.dtype.itemsize // (options.batch or 1)
    ascending = all(part.step == 1 for part in options.region)
    covers = ascending and selected == box.width * box.height * box.depth * layout.texel
    plain = covers and len(passes) == 1 and is_plain(passes[0]) and not options.tiles
    # Converting field by field leaves a structure's padding as it was.
    covers = covers and (plain or resource.dtype.names is None)
    return Plan(passes, box, covers, plain, not options.tiles and options.batch is None, warning)


@lru_cache(maxsize=64)
def identity_pass(layout: Layout, box: Box, writing: bool) -> Pass:
    """Copies `box` between an image and linear memory of the same layout."""
    strides = (layout.slice_pitch, layout.row_pitch, layout.texel)
    side = Side(Scalar.of(layout.dtype), layout.offset(box), strides, layout.channels, layout.dtype.itemsize)
    extents = (box.depth, box.height, box.width)
    return Pass(extents, side, side, writing, tuple(range(layout.channels)), origin=box[:3])


def check_distinct_elements(array: View) -> None:
    """Refuse any set of axes, taken by rising stride, that has more bytes of elements than it spans."""
    span = filled = array.dtype.itemsize
    for stride, extent in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        span, filled = span + (extent - 1) * stride, filled * extent
        if filled > span and 0 not in array.shape:
            raise ValueError(
                f"out's elements overlap (its strides are {array.strides}), as a broadcast's do."
            )


def _as_contents(array: View, layout: Layout, options: Options) -> View | None:
    """Flat bytes of just the right size hold the resource's own type, in the shape that `read` would give."""
    if array.dtype.str not in ("|u1", "|S1") or len(array.shape) != 1:
        return None
    shape, dtype = result_form(layout, options)
    dtype = layout.dtype if layout.image else dtype
    # One byte for each element is what any other array means too: values to be converted.
    if array.shape[0] != math.prod(shape) * dtype.itemsize or (
        array.shape == shape and array.dtype.kind == "u"
    ):
        return None
    if array.strides != (1,):
        return View(shape, c_strides(shape, array.strides[0]), dtype) if dtype.itemsize == 1 else None
    return View(shape, c_strides(shape, dtype.itemsize), dtype)


def _bounding_box(layout: Layout, options: Options) -> Box:
    bounds = [(min(part[0], part[-1]), max(part[0], part[-1])) for part in ranges_of(layout, options)]
    if layout.image:
        (z, z_last), (y, y_last), (x, x_last) = bounds[:3] if layout.volume else [(0, 0), *bounds[:2]]
        return Box(x, y, z, x_last - x + 1, y_last - y + 1, z_last - z + 1)
    strides = c_strides(layout.shape, layout.dtype.itemsize)
    first, last = (
        sum(ends[end] * step for ends, step in zip(bounds, strides, strict=True)) for end in (0, 1)
    )
    return Box(first, 0, 0, last - first + layout.dtype.itemsize, 1, 1)


def _fit_buffer(array: View, resource: View) -> tuple[View, View]:
    """Both with one shape. A vector type on one side only stands for a last axis."""
    pairs = [(array, resource)]
    if array.dtype.names != resource.dtype.names:
        pairs.insert(0, (array.with_lanes_as_axis(), resource.with_lanes_as_axis()))
    for theirs, ours in pairs:
        for candidate in theirs.without_leading_ones():
            if candidate.shape == ours.shape:
                return candidate, ours
    if array.shape[::-1] == resource.shape:
        advice = "Transpose it."
    elif math.prod(array.shape) == math.prod(resource.shape):
        advice = "Reshape it."
    else:
        nbytes = math.prod(resource.shape) * resource.dtype.itemsize
        advice = (
            f"It could have that shape, or be {nbytes} flat bytes. For a part of the buffer, pass region=."
        )
    raise ValueError(f"An array of shape {array.shape} does not fit shape {resource.shape}. {advice}")


def _buffer_passes(
    layout: Layout, options: Options, writing: bool, array: View, resource: View, bfloat16: bool
) -> Iterator[Pass]:
    if array.dtype == resource.dtype and (resource.dtype.kind in "Vc" or resource.dtype.str[1:] == "f1"):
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
            parts = _fit_buffer(array.field(name), resource.field(name))
            yield from _buffer_passes(layout, options, writing, *parts, False)
        return

    ours, theirs = Scalar.of(resource.dtype), Scalar.of(array.dtype, bfloat16)
    yield Pass(
        resource.shape,
        Side(theirs, array.offset, array.strides),
        Side(ours, resource.offset, resource.strides),
        writing,
        scaling=choose_scaling(theirs, ours, layout, options.value_range, writing),
    )


def _as_pairs(view: View) -> View:
    size = view.dtype.itemsize // 2
    return view.with_axis(2, size, np.dtype(f"{view.dtype.byteorder}f{size}"))


def _image_passes(
    layout: Layout, options: Options, writing: bool, array: View, bfloat16: bool
) -> tuple[tuple[Pass, ...], str | None]:
    resource = pictures.resource_pictures(layout, options)
    array, warning = pictures.array_pictures(array, layout, options, writing)
    step = picture_pass(layout, options, writing, array, resource, bfloat16)
    if array.shape[-3:-1] != resource.shape[-3:-1]:
        step = resized(step, array.shape[-3:-1], options.resize, options.flip)
        if 0 in array.shape:
            return (), warning
    if _looks_packed(step, layout) and options.value_range is None:
        warning = (
            f"An array of {array.dtype} with one channel is written as levels of grey, clamped to 255. "
            f"{pictures.PACKED_PIXELS} If grey is meant, say so with value_range=(0, 255)."
        )
    return (step,), warning


def _looks_packed(step: Pass, layout: Layout) -> bool:
    """Whether the array may have each pixel's four bytes in one integer, as pygame's and Qt's have."""
    words = step.array.channels == 1 and step.array.scalar[:2] in (("u", 4), ("i", 4))
    return words and step.resource.channels >= 3 and layout.normalized and layout.dtype == np.uint8


def picture_pass(
    layout: Layout, options: Options, writing: bool, array: View, resource: View, bfloat16: bool
) -> Pass:
    """Both views are (*stack, H, W, C). The pass has the resource's extents, and at least three."""
    flat = len(resource.shape) == 3

    def side(view: View, scalar: Scalar) -> Side:
        strides = (0,) * flat + view.strides[:-1]
        return Side(scalar, view.offset, strides, view.shape[-1], view.strides[-1])

    ours, theirs = Scalar.of(resource.dtype), Scalar.of(array.dtype, bfloat16)
    lanes = pictures.choose_lanes(layout, options, writing, array.shape[-1])
    assert lanes is not None
    statistics = _statistics(options, array.shape[-1])
    if writing and statistics:
        statistics = tuple(statistics[max(lane, 0)] for lane in lanes)
    starts = [part.start for part in ranges_of(layout, options)]
    step = Pass(
        (1,) * flat + resource.shape[:-1],
        side(array, theirs),
        side(resource, ours),
        writing,
        lanes,
        choose_scaling(theirs, ours, layout, options.value_range, writing, statistics),
        origin=(starts[2], starts[1], starts[0]) if layout.volume else (starts[1], starts[0], 0),
    )
    return replace(step, opaque=opaque_bits(step)) if OPAQUE in step.lanes else step


def _statistics(options: Options, count: int) -> Statistics:
    """The mean and standard deviation of each of the array's `count` channels. Padding needs none."""
    if options.mean is None or options.std is None:
        return ()
    named = [at for at, letter in enumerate(options.order or "c" * count) if letter != "x"]

    def spread(name: str, given: tuple[float, ...], neutral: float) -> list[float]:
        if len(given) not in (1, len(named)):
            hint = ' To leave out the alpha, pass order="rgb".' * (len(given) == 3 and len(named) == 4)
            raise ValueError(
                f"{name} has {len(given)} values, and the array has {len(named)} channels.{hint}"
            )
        by_channel = dict(zip(named, given * len(named), strict=False))
        return [by_channel.get(at, neutral) for at in range(count)]

    return tuple(zip(spread("mean", options.mean, 0.0), spread("std", options.std, 1.0), strict=True))

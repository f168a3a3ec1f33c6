"""The options of `write` and `read`, and the part of a resource that they select."""

import math
import operator
from typing import Any, NamedTuple

import numpy as np

from .._core.layout import Layout, c_strides
from .scalars import ValueRange, as_value_range
from .views import View

FOR_IMAGES = ("channels", "order", "mean", "std", "resize", "axes", "tiles")


class Options(NamedTuple):
    """The user's options, checked and hashable."""

    flip: bool = False
    channels: str | None = None
    region: tuple[range, ...] = ()
    field: str | None = None
    value_range: ValueRange | None = None
    order: str | None = None
    # Each has one value for all channels, or one for each. If either is given, both are set.
    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None
    resize: str | None = None
    axes: str | None = None
    tiles: tuple[int, int] | None = None
    # The resource's axes that `region` indexes with an integer, and that the array therefore lacks.
    indexed: tuple[int, ...] = ()
    # For a batch: how many resources of the layout lie one after another in linear memory.
    batch: int | None = None


# The options that users give, in the order in which `check_options` takes them.
DEFAULTS = {
    name: value for name, value in Options._field_defaults.items() if name not in ("indexed", "batch")
}
# Only a checked region is a tuple of ranges.
DEFAULTS["region"] = None


def check_options(
    layout: Layout,
    flip: bool = False,
    channels: Any = None,
    region: Any = None,
    field: Any = None,
    value_range: Any = None,
    order: Any = None,
    mean: Any = None,
    std: Any = None,
    resize: Any = None,
    axes: Any = None,
    tiles: Any = None,
) -> Options:
    if channels not in (None, "first", "last"):
        raise ValueError(f'channels is "first" or "last", not {channels!r}.')
    for_images = (channels, order, mean, std, resize, axes, tiles)
    for name, given in zip(FOR_IMAGES, for_images, strict=True):
        if given is not None and not layout.image:
            raise ValueError(f"{name} applies to images only.")
    if field is not None and field not in (names := layout.dtype.names or ()):
        known = f"its fields are {', '.join(names)}" if names else f"its dtype is {layout.dtype}"
        raise ValueError(f"The resource has no field {field!r}: {known}.")

    ranges, indexed = ((), ()) if region is None else _checked_region(layout, region)
    if flip and not layout.image and len(indexed) == len(layout.shape):
        raise ValueError("A resource or a region with no axes has no rows to flip.")
    options = Options(bool(flip), channels, ranges, field, indexed=indexed)
    if value_range is not None:
        options = options._replace(value_range=as_value_range(value_range))
    if order is not None:
        options = options._replace(order=_checked_order(layout, options, order))
    if mean is not None or std is not None:
        options = _with_statistics(options, mean, std)
    if resize is not None:
        options = options._replace(resize=_checked_resize(layout, resize))
    if axes is not None:
        options = options._replace(axes=_checked_axes(options, axes))
    if tiles is not None:
        options = options._replace(tiles=_checked_tiles(layout, options, tiles))
    return options


def _checked_region(layout: Layout, region: Any) -> tuple[tuple[range, ...], tuple[int, ...]]:
    parts = list(region) if isinstance(region, tuple | list) else [region]
    if gaps := [at for at, part in enumerate(parts) if part is ...]:
        parts[gaps[0] : gaps[0] + 1] = [slice(None)] * (len(layout.shape) - len(parts) + 1)
    indexed = tuple(axis for axis, part in enumerate(parts) if not isinstance(part, slice))
    # To NumPy, a list of integers picks several elements of one axis, and a bool adds an axis.
    integers = all(
        isinstance(parts[axis], int | np.integer) and type(parts[axis]) is not bool for axis in indexed
    )
    if not integers or (indexed and isinstance(region, list)):
        raise TypeError(f"region is a tuple of slices and integers, such as numpy.s_[:8, 4], not {region!r}.")
    if len(parts) > len(layout.shape):
        raise ValueError(f"region has {len(parts)} slices, and the resource's shape is {layout.shape}.")
    for axis in indexed:
        index = int(parts[axis])
        if not -layout.shape[axis] <= index < layout.shape[axis]:
            raise IndexError(f"region's index {index} is outside axis {axis} of shape {layout.shape}.")
        parts[axis] = slice(index, index + 1 or None)
    return tuple(range(extent)[part] for extent, part in zip(layout.shape, parts, strict=False)), indexed


def _checked_order(layout: Layout, options: Options, order: Any) -> str:
    letters = order.lower() if isinstance(order, str) else ""
    named = letters.replace("x", "")
    if not named or len(letters) > 4 or len(set(named)) < len(named) or not set(named) <= set("rgba"):
        raise ValueError(
            f'order has up to four letters, such as "bgr" or "argb": r, g, b and a once each, and x for '
            f"padding; not {order!r}."
        )
    if picks_channels(layout, options):
        raise ValueError(
            "order names whole texels' channels, so it does not go with a region that picks some."
        )
    return letters


def _with_statistics(options: Options, mean: Any, std: Any) -> Options:
    means = (0.0,) if mean is None else _per_channel("mean", mean)
    deviations = (1.0,) if std is None else _per_channel("std", std)
    if min(map(abs, deviations)) < 1e-30:
        raise ValueError(f"The array's values are divided by std, so it cannot be zero, as in {deviations}.")
    return options._replace(mean=means, std=deviations)


def _per_channel(name: str, given: Any) -> tuple[float, ...]:
    """A model's statistics often come as an array of shape (3, 1, 1), which may be on a GPU."""
    try:
        values = np.ravel(given.tolist() if hasattr(given, "tolist") else given)
    except ValueError:
        values = np.array([None])
    if values.dtype.kind not in "iuf" or not 1 <= values.size <= 4:
        raise TypeError(f"{name} is a number, or one for each of up to four channels, not {given!r}.")
    if not all(math.fabs(value) < 1e30 for value in values):
        raise ValueError(f"{name} needs numbers within ±1e30, not {given!r}.")
    return tuple(map(float, values))


def _checked_resize(layout: Layout, resize: Any) -> str:
    if not isinstance(resize, str) or resize not in ("nearest", "bilinear"):
        raise ValueError(
            f'resize is "nearest" or "bilinear", not {resize!r}. The size is that of the array, or of out.'
        )
    if resize != "nearest" and not (layout.normalized or layout.dtype.kind == "f"):
        raise ValueError('An integer image holds no values in between, so it takes only resize="nearest".')
    return resize


def _checked_axes(options: Options, axes: Any) -> str:
    letters = axes.upper() if isinstance(axes, str) else ""
    if not letters or len(set(letters)) < len(letters) or not set(letters) <= set("NDCHW"):
        raise ValueError(
            f'axes names each axis with one of N, D, C, H and W, such as "NCHW" or "HWC"; not {axes!r}.'
        )
    if options.channels:
        raise ValueError("axes says where the channels are, so it does not go with channels=.")
    return letters


def _checked_tiles(layout: Layout, options: Options, tiles: Any) -> tuple[int, int]:
    try:
        rows, columns = map(operator.index, tiles)
    except (TypeError, ValueError):
        raise TypeError(f"tiles is a pair of integers, the grid's rows and columns, not {tiles!r}.") from None
    if layout.volume and 0 not in options.indexed:
        raise ValueError("tiles divides one layer. Pick it with region=, such as numpy.s_[0].")
    height, width = map(len, ranges_of(layout, options)[layout.volume :][:2])
    if rows < 1 or columns < 1 or height % rows or width % columns:
        raise ValueError(
            f"A grid of {rows} x {columns} tiles does not divide {height} x {width} texels. "
            "Use region= to leave out a margin."
        )
    return rows, columns


def range_of_levels(layout: Layout, white: int) -> tuple[int, int]:
    """The `value_range` under which an array's 0 and `white` are the image's 0 and 1."""
    return -white if layout.dtype.kind == "i" else 0, white


def ranges_of(layout: Layout, options: Options) -> tuple[range, ...]:
    """The region's indices along every axis of the resource."""
    return options.region + tuple(map(range, layout.shape[len(options.region) :]))


def picks_channels(layout: Layout, options: Options) -> bool:
    return len(layout.shape) > 2 and ranges_of(layout, options)[-1] != range(layout.channels)


def select(layout: Layout, options: Options) -> View:
    """The region of one resource. An axis that an integer indexes is kept, with length 1."""
    ranges, strides = ranges_of(layout, options), c_strides(layout.shape, layout.dtype.itemsize)
    return View(
        tuple(map(len, ranges)),
        tuple(part.step * stride for part, stride in zip(ranges, strides, strict=True)),
        layout.dtype,
        sum(part.start * stride for part, stride in zip(ranges, strides, strict=True)),
    )

"""Matches the planes of a YUV picture to each other, and to an image."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from .._core.layout import Layout, c_strides
from . import pictures
from .colour import Colour
from .options import Options
from .passes import ChromaSides, Side
from .plan import Plan, check_distinct_elements, plan_transfer
from .sampling import resized, with_resource_flipped
from .scalars import Scalar, opaque_level
from .views import View

_FLOAT = np.dtype(np.float32)
_OPTIONS_OF_RGB = ("channels", "value_range", "order", "mean", "std", "axes")


@lru_cache(maxsize=128)
def plan_yuv(
    layout: Layout, options: Options, writing: bool, planes: tuple[View, ...], colour: Colour
) -> Plan:
    """`planes` are luma and one or two of chroma, as the user gave them."""
    _check_request(layout, options, writing)
    y, u, v = _separated(planes)
    for plane in () if writing else planes:
        check_distinct_elements(plane)

    # The planes stand where an array of RGB floats could, so such an array finds the resource's side.
    upright, shape = options._replace(flip=False, channels="last"), (*y.shape, 3)

    def side(plane: View) -> Side:
        found = pictures.find_pictures(View(shape, (*plane.strides, 0), _FLOAT), layout, upright, writing)
        if found is None:
            raise _misfit(y, layout, options)
        strides = found[0].strides[:-1]
        return Side(Scalar.of(plane.dtype), plane.offset, (0,) * (3 - len(strides)) + strides)

    luma, chroma = side(y), ChromaSides(side(u), side(v), (u.shape[-2], u.shape[-1]), colour)
    unscaled = upright if y.shape[-2:] != _size(layout, options) else upright._replace(resize=None)
    plan = plan_transfer(layout, unscaled, writing, shape, c_strides(shape, _FLOAT.itemsize), _FLOAT, False)
    if not plan.passes:
        return plan
    (step,) = plan.passes
    step = step if step.sampling else resized(step, y.shape[-2:], None, False)
    assert step.sampling is not None
    ours = step.resource.scalar
    white = opaque_level(ours)
    scaling = colour.decoding(white) if writing else colour.encoding(white)._replace(floored=ours.kind == "i")
    step = replace(step, array=luma, scaling=scaling, sampling=step.sampling._replace(chroma=chroma))
    step = with_resource_flipped(step) if options.flip else step
    return plan._replace(passes=(step,), plain=False, warning=colour.warning)


def _size(layout: Layout, options: Options) -> tuple[int, ...]:
    return pictures.resource_pictures(layout, options).shape[-3:-1]


def _check_request(layout: Layout, options: Options, writing: bool) -> None:
    if not layout.image:
        raise ValueError(
            'YUV goes with images only, and feeds with kind="image". For a buffer, pass a plane as it is.'
        )
    if not (layout.normalized or layout.dtype.kind == "f"):
        raise ValueError(f"YUV needs a normalised or float image, and this one holds plain {layout.dtype}.")
    for name in _OPTIONS_OF_RGB:
        if getattr(options, name) is not None:
            shown = "mean= and std= describe" if name in ("mean", "std") else f"{name}= describes"
            raise ValueError(f"{shown} an RGB array, and cannot go with YUV.")
    if pictures.choose_lanes(layout, options, writing, 3) is None:
        channels = pictures.resource_pictures(layout, options).shape[-1]
        raise ValueError(
            f"YUV needs red, green and blue, and the image or its region has {channels} channels. "
            "For luma alone, pass that plane as it is."
        )


def _misfit(y: View, layout: Layout, options: Options) -> ValueError:
    shape = pictures.natural_shape(layout, options._replace(channels="last"))
    shape = shape[:-1] if len(layout.shape) > 2 else shape
    advice = "" if options.resize else ' To scale it, pass resize="bilinear" or "nearest".'
    return ValueError(f"A luma plane of shape {y.shape} does not fit shape {shape}.{advice}")


def _separated(planes: tuple[View, ...]) -> tuple[View, View, View]:
    """Y, U and V, each with its rows and columns last."""
    y, u, v = planes[0], planes[1], planes[-1]
    if len(y.shape) < 2:
        raise ValueError(f"A luma plane has rows and columns, and this one has shape {y.shape}.")
    if len(planes) == 2:
        if len(u.shape) == len(y.shape) and u.shape[-1] and u.shape[-1] % 2 == 0:
            u = u.split(len(u.shape) - 1, u.shape[-1] // 2)
        if u.shape[-1:] == (2,):
            between, u = u.strides[-1], u._replace(shape=u.shape[:-1], strides=u.strides[:-1])
            v = u._replace(offset=between)
        else:
            u = u._replace(shape=())
    elif u.shape == v.shape == (*u.shape[: len(y.shape)], 1):
        u, v = (plane._replace(shape=plane.shape[:-1], strides=plane.strides[:-1]) for plane in (u, v))

    *stack, height, width = y.shape
    sizes = [(*stack, -(-height // down), -(-width // across)) for down in (2, 1) for across in (2, 1)]
    if u.shape != v.shape or u.shape not in sizes:
        pairs = (2,) * (len(planes) == 2)
        raise ValueError(
            f"Chroma of shape {' and '.join(str(plane.shape) for plane in planes[1:])} does not fit luma of "
            f"shape {y.shape}. {'Interleaved, it' if pairs else 'Each plane'} would be {sizes[0] + pairs} "
            f"for 4:2:0, {sizes[2] + pairs} for 4:2:2 or {sizes[3] + pairs} for 4:4:4."
        )
    return y, u, v

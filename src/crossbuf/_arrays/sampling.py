"""Passes that sample: those that resize, and those whose array is the planes of a YUV picture."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .colour import SITINGS
from .passes import Pass, Sampling, Side
from .scalars import Scaling

# Positions are float32, as torch's are. At this length they are still right to a sixteenth of a texel.
LONGEST_SIDE = 1 << 20


class Axis(NamedTuple):
    """How a pass samples down its pictures, or across them. sample.c explains the fields."""

    source_length: int
    target_length: int
    chroma_length: int
    subsampling: int
    siting: float
    scale: float
    reach: float
    gain: float


def axes_of(step: Pass) -> tuple[Axis, Axis]:
    """The rows and the columns."""
    assert step.sampling is not None
    size, _, chroma = step.sampling

    def axis(index: int) -> Axis:
        theirs, ours = size[index], step.extents[index - 2]
        source, target = (theirs, ours) if step.writing else (ours, theirs)
        length = chroma.size[index] if chroma else theirs
        halved = length < theirs
        siting = SITINGS[chroma.colour.siting][index] if chroma and halved else 0.0
        scale = float(np.float32(source) / np.float32(target))
        reach = max(scale, 1.0)
        return Axis(source, target, length, 1 + halved, siting, scale, reach, 0.5 / reach**2)

    return axis(0), axis(1)


def resized(step: Pass, size: tuple[int, ...], resize: str | None, flipped: bool) -> Pass:
    """`step` for an array whose pictures have `size` rows and columns. It may have been `flipped` already."""
    height, width = size
    if max(*size, *step.extents[-2:]) > LONGEST_SIDE:
        raise ValueError(f"Resizing and YUV take pictures of up to {LONGEST_SIDE:,} pixels a side.")
    source, target = (size, step.extents[-2:]) if step.writing else (step.extents[-2:], size)
    if 0 in source and 0 not in target:
        raise ValueError(f"There is nothing to resize: the {'array' if step.writing else 'region'} is empty.")
    if resize == "bilinear" and step.scaling is None:
        scalar = step.target.scalar
        if not scalar.floating and scalar.size > 2:
            raise TypeError(f'resize="bilinear" reads into floats, or 8- or 16-bit integers, not {scalar}.')
        step = replace(step, scaling=Scaling())
    if flipped:
        # The array is the upright side, and which of two equally near rows is taken depends on what is up.
        step = with_resource_flipped(replace(step, array=_flipped(step.array, height)))
    return replace(step, sampling=Sampling((height, width), resize))


def with_resource_flipped(step: Pass) -> Pass:
    (x, y, z), height = step.origin, step.extents[-2]
    return replace(step, resource=_flipped(step.resource, height), origin=(x, y + height - 1, z))


def _flipped(side: Side, height: int) -> Side:
    *stack, pitch, step = side.strides
    return side._replace(offset=side.offset + (height - 1) * pitch, strides=(*stack, -pitch, step))

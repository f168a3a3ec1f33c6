"""Copies between texels of three channels and the padded ones of an API that stores them as four."""

from dataclasses import replace
from functools import lru_cache

from .._core.hostmem import address_of
from .._core.layout import Box, Bytes, Layout
from . import numpy_convert
from .passes import OPAQUE, Pass, Side
from .scalars import Scalar, Scaling


def _side(layout: Layout, offset: int, pitches: tuple[int, ...]) -> Side:
    strides = (*pitches, layout.texel)
    return Side(Scalar.of(layout.dtype), offset, strides, layout.channels, layout.dtype.itemsize)


@lru_cache(maxsize=64)
def _pass(box: Box, dense: Side, padded: Side, pads: bool) -> Pass:
    lanes = (0, 1, 2, OPAQUE) if pads else (0, 1, 2)
    step = Pass((box.depth, box.height, box.width), dense, padded, pads, lanes, origin=box[:3])
    return replace(step, opaque=numpy_convert.opaque_bits(step)) if pads else step


def padding_pass(layout: Layout, box: Box, pads: bool) -> Pass:
    """The pass's array has the three-channel `layout`, and its resource is padded."""
    sides = (
        _side(end, end.offset(box), (end.slice_pitch, end.row_pitch)) for end in (layout, layout.padded())
    )
    return _pass(box, *sides, pads)


@lru_cache(maxsize=64)
def on_padded(step: Pass) -> Pass:
    """A pass over whole texels of three channels, for the same image stored as four."""
    dense = step.resource
    strides = tuple(stride // 3 * 4 for stride in dense.strides)
    step = replace(step, resource=dense._replace(offset=dense.offset // 3 * 4, strides=strides, channels=4))
    if not step.writing:
        return step
    scaling = step.scaling
    if scaling and scaling.per_channel:
        scaling = Scaling._make((*scaling.coefficients(4), scaling.floored))
    step = replace(step, lanes=(*step.lanes, OPAQUE), scaling=scaling)
    return replace(step, opaque=numpy_convert.opaque_bits(step))


def move_rows(dense: Bytes, padded: Bytes, layout: Layout, box: Box, *, pads: bool) -> None:
    """On the host. Both are shaped as by `Layout.rows`."""
    sides = _side(layout, 0, dense.strides[:2]), _side(layout.padded(), 0, padded.strides[:2])
    numpy_convert.convert(_pass(box, *sides, pads), address_of(dense), address_of(padded))

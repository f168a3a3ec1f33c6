"""Runs a pass on the host, in strips that stay in the processor's cache."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.hostmem import array_at
from .passes import OPAQUE, Pass, Side, flattened
from .scalars import BFLOAT, Scalar, Scaling, opaque_level

Array = NDArray[Any]

_STRIP_TEXELS = 32768
# Adding this leaves a float's value, rounded to nearest even, in the low bits.
_ROUNDING_BIAS = {4: 1.5 * 2**23, 8: 1.5 * 2**52}


def convert(step: Pass, array_address: int, resource_address: int) -> None:
    step = flattened(step)
    array = _view(step.array, array_address, step.extents)
    resource = _view(step.resource, resource_address, step.extents)
    source, target = (array, resource) if step.writing else (resource, array)
    kinds = (step.source.scalar.kind, step.target.scalar.kind)
    only_cast = step.scaling is None and (BFLOAT not in kinds or kinds[0] == kinds[1])

    with np.errstate(all="ignore"):
        if only_cast and step.lanes == (0,):
            np.copyto(target[..., 0], source[..., 0], casting="unsafe")
            return
        # Only the channels that the target takes.
        source = source[..., : max(step.lanes) + 1]
        scratch = None if only_cast else _scratch(step, source.shape[-1])
        for strip in _strips(step.extents):
            values = source[strip] if scratch is None else _converted(step, source[strip], scratch)
            _store(step, values, target[strip], own_values=scratch is not None)


def opaque_bits(step: Pass) -> int:
    """The target's bits for a full alpha."""
    native = step.target.scalar._replace(swapped=False).dtype
    with np.errstate(all="ignore"):
        value = np.full((1, 1), opaque_level(step.resource.scalar), step.resource.scalar.dtype)
        if not step.writing and (step.scaling or step.target.scalar.kind == BFLOAT):
            value = _converted(step, value, _scratch(step, 1))
        return int(value.astype(native).view(f"u{native.itemsize}")[0, 0])


def _view(side: Side, address: int, extents: tuple[int, ...]) -> Array:
    shape, strides = (*extents, side.channels), (*side.strides, side.channel_stride)
    return array_at(address + side.offset, shape, side.scalar.dtype, strides)


def _strips(extents: tuple[int, ...]) -> Iterator[tuple[Any, ...]]:
    axis = next(axis for axis in range(len(extents)) if math.prod(extents[axis + 1 :]) <= _STRIP_TEXELS)
    length = _STRIP_TEXELS // math.prod(extents[axis + 1 :])
    for outer in itertools.product(*map(range, extents[:axis])):
        for start in range(0, extents[axis], length):
            yield (*outer, slice(start, start + length))


def _scratch(step: Pass, channels: int) -> Array:
    texels = min(math.prod(step.extents), _STRIP_TEXELS)
    return np.empty(texels * channels, np.float64 if step.doubles and step.scaling else np.float32)


def _converted(step: Pass, source: Array, scratch: Array) -> Array:
    """A strip's values, in `scratch`, as a type that casts to the target's bits."""
    flat = scratch[: source.size]
    if step.source.dense_channels and step.target.dense_channels and len(step.lanes) == source.shape[-1]:
        values = flat.reshape(source.shape)
    else:
        planes = flat.reshape(source.shape[-1], *source.shape[:-1])
        values = planes.transpose(*range(1, source.ndim), 0)
    scaling = step.scaling or Scaling()
    _load(step.source.scalar, source, values, scaling)

    if scaling.floored:
        np.maximum(flat, step.source.scalar.levels[0], out=flat)
    if scaling.subtract:
        flat -= scaling.subtract
    if scaling.divide != 1:
        flat /= scaling.divide
    if scaling.multiply != 1:
        flat *= scaling.multiply
    if scaling.add:
        flat += scaling.add

    if step.target.scalar.kind == BFLOAT:
        bits = values.astype(np.float32, copy=False).view(np.uint32)
        return np.where(np.isnan(values), 0x7FC0, (bits + (0x7FFF + (bits >> 16 & 1))) >> 16)
    if step.target.scalar.floating:
        return values
    flat.clip(*step.target.scalar.levels, out=flat)
    if math.isnan(flat.max()):
        flat[np.isnan(flat)] = 0
    flat += _ROUNDING_BIAS[flat.itemsize]
    return values.view(f"u{flat.itemsize}")


def _load(scalar: Scalar, source: Array, values: Array, scaling: Scaling) -> None:
    if scalar.kind == BFLOAT:
        source = (source.astype(np.uint32) << 16).view(np.float32)
    if values.flags.c_contiguous:
        np.copyto(values, source, casting="unsafe")
        return
    # NumPy would loop over the few channels innermost.
    for channel in range(source.shape[-1]):
        np.copyto(values[..., channel], source[..., channel], casting="unsafe")


def _store(step: Pass, values: Array, target: Array, own_values: bool) -> None:
    scalar = step.target.scalar
    if step.keeps_channels and step.target.dense_channels and values.flags.c_contiguous:
        np.copyto(target, values, casting="unsafe")
    elif own_values and values.dtype == np.uint32 and _is_rgba8(step):
        _pack_rgba8(step, values, target.view("<u4")[..., 0])
    else:
        opaque = np.array(step.opaque, f"u{scalar.size}").view(scalar._replace(swapped=False).dtype)
        for channel, lane in enumerate(step.lanes):
            np.copyto(target[..., channel], opaque if lane == OPAQUE else values[..., lane], casting="unsafe")


def _is_rgba8(step: Pass) -> bool:
    return step.target.scalar[:2] == ("u", 1) and len(step.lanes) == 4 and step.target.dense_channels


def _pack_rgba8(step: Pass, values: Array, texels: Array) -> None:
    """Assemble whole texels with vector instructions, which strided byte stores would not use."""
    bias = int(np.float32(_ROUNDING_BIAS[4]).view(np.uint32))
    weights = [0] * values.shape[-1]
    constant = 0
    for channel, lane in enumerate(step.lanes):
        if lane == OPAQUE:
            constant += step.opaque << 8 * channel
        else:
            weights[lane] += 1 << 8 * channel
    total = values[..., 0]
    for lane, weight in enumerate(weights):
        plane = values[..., lane]
        if weight != 1:
            plane *= np.uint32(weight)
        if lane:
            total += plane
    np.add(total, np.uint32((constant - bias * sum(weights)) % 2**32), out=texels)

"""Runs a pass on the host, in strips that stay in the processor's cache."""

import itertools
import math
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from .._core.hostmem import array_at, zeroed_pages
from .._core.layout import Bytes
from . import rgba8
from .passes import OPAQUE, Pass, Side, flattened
from .rgba8 import Array
from .scalars import BFLOAT, Scaling, opaque_level

_STRIP_TEXELS = 131072
# A strip of four float64 channels. Only the pages that get used cost memory.
_SCRATCH_BYTES = _STRIP_TEXELS * 4 * 8
# Scratch that no conversion is using, so that a warm one allocates none.
_spare: deque[Bytes] = deque(maxlen=4)
# Adding this leaves a float's value, rounded to nearest even, in the low bits.
_ROUNDING_BIAS: dict[int, Any] = {4: np.float32(1.5 * 2**23), 8: np.float64(1.5 * 2**52)}


def convert(step: Pass, array_address: int, resource_address: int) -> None:
    step = flattened(step)
    array = _view(step.array, array_address, step.extents)
    resource = _view(step.resource, resource_address, step.extents)
    source, target = (array, resource) if step.writing else (resource, array)

    with np.errstate(all="ignore"):
        if not _only_casts(step):
            scratch = _take_scratch()
            stages = _Stages(step, scratch)
            for strip in _strips(step.extents):
                stages.run(source[strip], target[strip])
            _spare.append(scratch)
        elif step.lanes == (0,):
            np.copyto(target[..., 0], source[..., 0], casting="unsafe")
        elif _adds_alpha(step) and rgba8.holds(step.source, 3) and step.source.strides[-1] == 3:
            rgba8.add_alpha(source, target)
        else:
            for strip in _strips(step.extents):
                _store(step, step.lanes, source[strip], target[strip])


def _take_scratch() -> Bytes:
    try:
        return _spare.pop()
    except IndexError:
        # Aligned, since vector instructions take twice as long on memory that straddles cache lines.
        return zeroed_pages(_SCRATCH_BYTES)


def opaque_bits(step: Pass) -> int:
    """The target's bits for a full alpha."""
    resource, native = step.resource.scalar, step.target.scalar._replace(swapped=False).dtype
    with np.errstate(all="ignore"):
        value = np.full((1, step.source.channels), opaque_level(resource), resource.dtype)
        if not step.writing and not _only_casts(step):
            lanes = [OPAQUE] * len(step.lanes)
            lanes[step.lanes.index(OPAQUE)] = 0
            stages = _Stages(replace(step, lanes=tuple(lanes)), np.empty(4 * 8, np.uint8))
            value = stages.encoded(stages.scaled(value))
        return int(value.astype(native).view(f"u{native.itemsize}")[0, 0])


def _only_casts(step: Pass) -> bool:
    """Whether NumPy's own cast is all that happens to a value."""
    kinds = {step.source.scalar.kind, step.target.scalar.kind}
    return step.scaling is None and (BFLOAT not in kinds or len(kinds) == 1)


def _adds_alpha(step: Pass) -> bool:
    return step.lanes == (0, 1, 2, OPAQUE) and step.opaque == 0xFF and rgba8.holds(step.target)


def _view(side: Side, address: int, extents: tuple[int, ...]) -> Array:
    shape, strides = (*extents, side.channels), (*side.strides, side.channel_stride)
    return array_at(address + side.offset, shape, side.scalar.dtype, strides)


def _strips(extents: tuple[int, ...]) -> Iterator[tuple[Any, ...]]:
    axis = next(axis for axis in range(len(extents)) if math.prod(extents[axis + 1 :]) <= _STRIP_TEXELS)
    length = _STRIP_TEXELS // math.prod(extents[axis + 1 :])
    for outer in itertools.product(*map(range, extents[:axis])):
        for start in range(0, extents[axis], length):
            yield (*outer, slice(start, start + length))


def _operations(step: Pass, real: np.dtype[Any]) -> list[tuple[np.ufunc, Any]]:
    """Each operand is a number, or has one for each target channel that is not opaque."""
    scaling = step.scaling or Scaling()
    operations: list[tuple[np.ufunc, Any]] = []
    if scaling.floored:
        operations.append((np.maximum, step.source.scalar.levels[0]))
    ufuncs = ((np.subtract, 0), (np.divide, 1), (np.multiply, 1), (np.add, 0))
    for (ufunc, neutral), numbers in zip(ufuncs, scaling.coefficients(len(step.lanes)), strict=True):
        used = [number for number, lane in zip(numbers, step.lanes, strict=True) if lane != OPAQUE]
        if set(used) != {neutral}:
            operations.append((ufunc, used[0] if len(set(used)) == 1 else np.array(used, real)))
    return operations


def _planes(step: Pass, per_channel: bool) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The source channel of each plane of scratch, and the plane that each target channel takes."""
    sources: list[int] = []
    lanes = []
    for lane in step.lanes:
        if lane != OPAQUE and (per_channel or lane not in sources):
            sources.append(lane)
        lanes.append(OPAQUE if lane == OPAQUE else len(sources) - 1 if per_channel else sources.index(lane))
    return tuple(sources), tuple(lanes)


class _Stages:
    """A pass with arithmetic, which goes through `scratch` one strip at a time."""

    def __init__(self, step: Pass, scratch: Bytes) -> None:
        self._step = step
        self._limits = step.limits
        per_channel = bool(step.scaling and step.scaling.per_channel)
        self._sources, self._lanes = _planes(step, per_channel)
        self._channels = channels = len(self._sources)
        in_order = self._sources == tuple(range(channels))

        real = np.dtype(np.float64 if step.doubles and step.scaling else np.float32)
        self._operations = _operations(step, real)
        self._scratch = scratch.view(real)
        self._bias = _ROUNDING_BIAS[real.itemsize]
        self._bias_bits = self._bias.view(f"i{real.itemsize}")

        # Scratch is laid out so that NumPy's innermost loops run along rows, never across a few channels.
        self._unpacks = rgba8.holds(step.source)
        self._packs = rgba8.holds(step.target) and real == np.float32
        regroups = (self._unpacks and step.lanes == (0, 1, 2)) or (self._packs and _adds_alpha(step))
        dense = step.source.dense_channels and step.target.dense_channels
        self._interleaved = dense and not per_channel and (step.keeps_channels or regroups)
        planar = step.source.strides[-1] == step.source.scalar.size
        self._loads_whole = self._interleaved or (planar and in_order)
        # The first operation can do the loading, and the last the storing.
        self._direct_source = self._loads_whole and step.source.scalar.dtype == real
        self._direct_target = (
            step.target.scalar.dtype == real
            and self._lanes == tuple(range(channels))
            and (self._interleaved or step.target.strides[-1] == real.itemsize)
        )

    def run(self, source: Array, target: Array) -> None:
        step = self._step
        values = self.scaled(source, target if self._direct_target else None)
        if values is target:
            return
        values = self.encoded(values)
        if self._packs and not self._interleaved:
            rgba8.pack(values.view(np.uint32), int(self._bias_bits), self._lanes, step.opaque, target)
        elif self._packs and not step.keeps_channels:
            rgba8.add_alpha(values.astype(np.uint8), target)
        else:
            _store(step, self._lanes, values, target)

    def scaled(self, source: Array, out: Array | None = None) -> Array:
        """A strip's values as floats: in `out`, if it is given and an operation fills it, else in scratch."""
        shape = (*source.shape[:-1], self._channels)
        flat = self._scratch[: math.prod(shape)]
        if self._interleaved:
            values = flat.reshape(shape)
        else:
            values = flat.reshape(shape[-1], *shape[:-1]).transpose(*range(1, len(shape)), 0)

        if self._direct_source and self._operations:
            source = source[..., : self._channels]
        else:
            self._load(source, values)
            source = values
        for count, (ufunc, operand) in enumerate(self._operations, 1):
            last = count == len(self._operations)
            source = ufunc(source, operand, out=out if last and out is not None else values)
        return source

    def _load(self, source: Array, values: Array) -> None:
        if self._step.source.scalar.kind == BFLOAT:
            bits = values.view(np.uint32) if values.itemsize == 4 else None
            taken = source[..., : self._channels] if self._loads_whole else source[..., self._sources]
            widened = np.left_shift(taken, 16, out=bits, dtype=np.uint32)
            if bits is None:
                np.copyto(values, widened.view(np.float32))
        elif self._unpacks and not self._interleaved:
            rgba8.unpack(source, self._sources, values)
        elif self._unpacks and self._channels == 3:
            rgb = np.empty(values.shape, np.uint8)
            rgba8.drop_alpha(source, rgb)
            np.copyto(values, rgb)
        elif self._loads_whole:
            np.copyto(values, source[..., : self._channels], casting="unsafe")
        else:
            for plane, channel in enumerate(self._sources):
                np.copyto(values[..., plane], source[..., channel], casting="unsafe")

    def encoded(self, values: Array) -> Array:
        """`values`, which are in scratch, as a type that casts to the target's bits."""
        if self._step.target.scalar.kind == BFLOAT:
            bits = values.astype(np.float32, copy=False).view(np.uint32)
            return np.where(np.isnan(values), 0x7FC0, (bits + (0x7FFF + (bits >> 16 & 1))) >> 16)
        if self._limits is None:
            return values
        flat, (lowest, highest) = self._scratch[: values.size], self._limits
        # Looking costs less than clipping, which most pictures do not need.
        greatest = flat.max()
        in_range = greatest <= highest and flat.min() >= lowest
        if math.isnan(greatest):
            flat[np.isnan(flat)] = 0
        flat += self._bias
        if not in_range:
            # The sums' bits are in the order of their values, and integers clip faster than floats.
            levels = flat.view(self._bias_bits.dtype)
            levels.clip(self._bias_bits + lowest, self._bias_bits + highest, out=levels)
        return values.view(f"i{values.itemsize}")


def _store(step: Pass, lanes: tuple[int, ...], values: Array, target: Array) -> None:
    scalar = step.target.scalar
    if lanes == tuple(range(values.shape[-1])) and step.target.dense_channels and values.flags.c_contiguous:
        np.copyto(target, values, casting="unsafe")
    elif step.moves_bits and lanes == (0, 1, 2) and rgba8.holds(step.source) and rgba8.holds(step.target, 3):
        rgba8.drop_alpha(values, target)
    else:
        opaque = np.array(step.opaque, f"u{scalar.size}").view(scalar._replace(swapped=False).dtype)
        for channel, lane in enumerate(lanes):
            np.copyto(target[..., channel], opaque if lane == OPAQUE else values[..., lane], casting="unsafe")

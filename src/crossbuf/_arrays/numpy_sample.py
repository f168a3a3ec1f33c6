"""Runs a sampling pass on the host with NumPy, in strips of rows, with the filters of sample.c as tables."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._core.hostmem import address_of, array_at
from .._core.operations import Cell
from . import numpy_convert
from .passes import Pass, Side
from .rgba8 import Array
from .sampling import Axis, axes_of
from .scalars import BFLOAT, Scalar, Scaling

_STRIP_TEXELS = 32768


class _Taps(NamedTuple):
    """Target texel `i` is the sum over `k` of `weights[k, i]` times source texel `indices[k, i]`."""

    indices: Array
    weights: Array

    def part(self, strip: slice) -> "_Taps":
        return _Taps(self.indices[:, strip], self.weights[:, strip])

    def then(self, second: "_Taps") -> "_Taps":
        """The one filter that equals this one followed by `second`."""
        length = second.indices.shape[1]
        weights = self.weights[:, second.indices] * second.weights
        return _Taps(self.indices[:, second.indices].reshape(-1, length), weights.reshape(-1, length))


def _single(indices: Array) -> _Taps:
    return _Taps(indices[None], np.ones((1, len(indices)), np.float32))


def _resizing(axis: Axis, resize: str | None) -> _Taps:
    # In float32, so that the same texels are picked as on a device.
    centres = (np.arange(axis.target_length, dtype=np.float32) + 0.5) * axis.scale
    if resize != "bilinear":
        return _single(np.minimum(centres.astype(np.intp), axis.source_length - 1))
    first = np.maximum((centres - axis.reach + 0.5).astype(np.intp), 0)
    last = np.minimum(np.ceil(centres + axis.reach - 0.5).astype(np.intp), axis.source_length) - 1
    indices = np.minimum(first + np.arange((last - first).max() + 1)[:, None], last)
    weights = axis.reach - abs(indices + 0.5 - centres)
    # Where a filter is shorter than the table, its last texel repeats. A weight of 0 would make infinity NaN.
    repeated = indices == last
    weights = np.where(repeated, weights / repeated.sum(0), weights)
    return _Taps(indices, (weights / weights.sum(0)).astype(np.float32))


def _upsampling(axis: Axis) -> _Taps:
    """From chroma to the luma texels of the source."""
    if axis.subsampling == 1:
        return _single(np.arange(axis.source_length))
    centres = np.clip((np.arange(axis.source_length) - axis.siting) / 2, 0, axis.chroma_length - 1)
    shares = centres % 1
    indices = np.array([np.floor(centres), np.ceil(centres)], np.intp)
    return _Taps(indices, np.array([1 - shares, shares], np.float32))


def _downsampling(axis: Axis) -> _Taps:
    """From the luma texels of the target to chroma."""
    if axis.subsampling == 1:
        return _single(np.arange(axis.target_length))
    after = np.arange(-1, 3 if axis.siting else 2)[:, None]
    indices = np.clip(2 * np.arange(axis.chroma_length) + after, 0, axis.target_length - 1)
    weights = ((2 - abs(after - axis.siting)) / 4).astype(np.float32)
    return _Taps(indices, np.broadcast_to(weights, indices.shape))


class Sampler:
    """One pass, prepared for any addresses."""

    def __init__(self, step: Pass) -> None:
        assert step.sampling is not None
        self._step = step
        size, self._resize, self._chroma = step.sampling
        self._axes = axes = axes_of(step)
        self._real = np.dtype(np.float64 if step.doubles else np.float32)
        self._rows, self._columns = filters = [_resizing(axis, self._resize) for axis in axes]
        self._chroma_rows, self._chroma_columns = (
            _upsampling(axis).then(taps) if step.writing else taps.then(_downsampling(axis))
            for axis, taps in zip(axes, filters, strict=True)
        )
        self._strip = max(_STRIP_TEXELS // max(axes[1].source_length, axes[1].target_length), 1)
        self._sides = [(step.resource, step.extents[-2:]), (step.array, size)]
        if self._chroma:
            self._sides += [(self._chroma.u, self._chroma.size), (self._chroma.v, self._chroma.size)]
        self._stores: dict[tuple[int, ...], Pass] = {}

    def __call__(self, *addresses: Cell) -> None:
        """`addresses` are the resource's, the array's, and those of U and V if it has them."""
        stack = self._step.extents[:-2]
        views = [
            array_at(
                int(address) + side.offset,
                (*stack, *size, side.channels),
                side.scalar.dtype,
                (*side.strides, side.channel_stride),
            )
            for (side, size), address in zip(self._sides, addresses, strict=True)
        ]
        with np.errstate(all="ignore"):
            for index in np.ndindex(stack):
                resource, *planes = (view[index] for view in views)
                if self._chroma:
                    (self._from_yuv if self._step.writing else self._to_yuv)(resource, *planes)
                else:
                    self._resize_rgb(
                        *((planes[0], resource) if self._step.writing else (resource, planes[0]))
                    )

    def _strips(self, picture: Array) -> Iterator[slice]:
        return (slice(start, start + self._strip) for start in range(0, len(picture), self._strip))

    def _resize_rgb(self, source: Array, target: Array) -> None:
        step = self._step
        for strip in self._strips(target):
            rows = self._rows.part(strip)
            if self._resize == "nearest":
                picked = source[rows.indices[0]].take(self._columns.indices[0], 1)
                self._store(picked, step.source.scalar, step.scaling, target[strip])
            else:
                assert step.scaling is not None
                values, scaling = self._filtered(source, rows, self._columns), step.scaling
                self._store(values, Scalar.of(self._real), scaling._replace(floored=False), target[strip])

    def _from_yuv(self, target: Array, *planes: Array) -> None:
        assert self._chroma is not None
        assert self._step.scaling is not None
        zeros, _, gains, _ = self._step.scaling.coefficients(3)
        red_of_v, green_of_u, green_of_v, blue_of_u = self._chroma.colour.chroma_shares
        filters = [(self._rows, self._columns), *[(self._chroma_rows, self._chroma_columns)] * 2]
        for strip in self._strips(target):
            y, u, v = (
                (self._filtered(plane, rows.part(strip), columns)[..., 0] - zero) * gain
                for plane, (rows, columns), zero, gain in zip(planes, filters, zeros, gains, strict=True)
            )
            rgb = np.array([y + red_of_v * v, y + green_of_u * u + green_of_v * v, y + blue_of_u * u])
            self._store(rgb.transpose(1, 2, 0), Scalar.of(self._real), Scaling(), target[strip])

    def _to_yuv(self, source: Array, y: Array, u: Array, v: Array) -> None:
        assert self._chroma is not None
        assert self._step.scaling is not None
        colour, lanes = self._chroma.colour, self._step.lanes
        _, _, gains, zeros = self._step.scaling.coefficients(3)

        def colours(rows: _Taps, columns: _Taps) -> tuple[Array, Array, Array]:
            values = self._filtered(source, rows, columns)
            (red, green, blue), shares = (values[..., lane] for lane in lanes), colour.luma_shares
            return shares[0] * red + shares[1] * green + shares[2] * blue, blue, red

        def store(values: Array, plane: int, target: Array) -> None:
            levels = np.fmin(np.fmax(values * gains[plane] + zeros[plane], 0), colour.highest)
            target[..., 0] = np.rint(levels) * (1 << colour.shift)

        for strip in self._strips(y):
            store(colours(self._rows.part(strip), self._columns)[0], 0, y[strip])
        for strip in self._strips(u):
            luma, blue, red = colours(self._chroma_rows.part(strip), self._chroma_columns)
            store(blue - luma, 1, u[strip])
            store(red - luma, 2, v[strip])

    def _filtered(self, picture: Array, rows: _Taps, columns: _Taps) -> Array:
        terms = (self._decoded(picture[indices]) for indices in rows.indices)
        tall = _weighted_sum(terms, rows.weights[..., None, None])
        if len(columns.indices) == 1 and self._resize is None:
            return tall
        return _weighted_sum(
            (tall.take(indices, 1) for indices in columns.indices), columns.weights[..., None]
        )

    def _decoded(self, samples: Array) -> Array:
        scalar = self._step.source.scalar
        if scalar.kind == BFLOAT:
            samples = (samples.astype(np.uint32) << 16).view(np.float32)
        if self._step.scaling and self._step.scaling.floored:
            samples = np.maximum(samples, scalar.levels[0])
        return samples.astype(self._real, copy=False)

    def _store(self, values: Array, scalar: Scalar, scaling: Scaling | None, target: Array) -> None:
        """An ordinary conversion does the rest."""
        step, form = self._step, values.shape + values.strides
        if form not in self._stores:
            given = Side(scalar, 0, values.strides[:2], values.shape[2], values.strides[2])
            wanted = step.target._replace(offset=0, strides=step.target.strides[-2:])
            array, resource = (given, wanted) if step.writing else (wanted, given)
            self._stores[form] = replace(
                step, extents=values.shape[:2], array=array, resource=resource, scaling=scaling, sampling=None
            )
        ends = address_of(values), address_of(target)
        numpy_convert.convert(self._stores[form], *(ends if step.writing else ends[::-1]))


def _weighted_sum(terms: Iterator[Array], weights: Array) -> Array:
    """It overwrites the terms."""
    total = next(terms)
    if len(weights) > 1:
        total *= weights[0]
        for term, weight in zip(terms, weights[1:], strict=True):
            term *= weight
            total += term
    return total

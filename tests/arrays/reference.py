"""What `write` and `read` do to values, in plain NumPy and with none of crossbuf's code."""

from typing import NamedTuple

import numpy as np

# NumPy has no such dtype. Here its values are float32, and its bytes uint16.
BFLOAT = "bfloat16"
# Scaling may be computed in float32, with a few roundings.
_SLACK = 2.0**-22


class Bounds(NamedTuple):
    """The least and the greatest right answer, which differ only where float32 arithmetic may."""

    low: np.ndarray
    high: np.ndarray

    def check(self, got):
        with np.errstate(all="ignore"):
            right = ((self.low <= got) & (got <= self.high)) | ((got != got) & (self.low != self.low))
        assert right.all(), f"at {np.argwhere(~right)[:4]}: {got[~right][:4]}, not {self.low[~right][:4]}"


def storage(kind):
    return np.dtype(np.uint16 if kind == BFLOAT else kind)


def values_of(stored, kind):
    return (stored.astype(np.uint32) << 16).view(np.float32) if kind == BFLOAT else stored


def is_float(kind):
    return kind == BFLOAT or np.dtype(kind).kind == "f"


def cast(values, kind):
    with np.errstate(all="ignore"):
        if kind != BFLOAT:
            return values.astype(kind)
        # Through float32, as torch does, to eight significant bits.
        wide = values.astype(np.float32).astype(np.float64)
        quantum = np.ldexp(1.0, np.maximum(np.frexp(wide)[1], -125) - 8)
        return (np.rint(wide / quantum) * quantum).astype(np.float32)


def exactly(values):
    return Bounds(values, values.copy())


def _mapped(values, given, wanted, kind, limits):
    """`values` taken linearly from the range `given` to the range `wanted`."""
    with np.errstate(all="ignore"):
        gain = (wanted[1] - wanted[0]) / (given[1] - given[0])
        exact = (values.astype(np.float64) - given[0]) * gain + wanted[0]
        size = np.abs(exact) + abs(given[0] * gain) + abs(wanted[0])
        slack = np.where(np.isfinite(exact), _SLACK * size + 1e-42, 0)
        if is_float(kind):
            return Bounds(cast(exact - slack, kind), cast(exact + slack, kind))
        ends = (np.ceil(exact - slack - 0.5), np.floor(exact + slack + 0.5))
        return Bounds(*(np.where(np.isnan(exact), 0, end).clip(*limits).astype(kind) for end in ends))


def converted(values, array_kind, resource_kind, meaning, value_range, writing):
    """`meaning` is "normalized", "float" or, for buffers and integer images, None."""
    if meaning == "normalized":
        full = int(np.iinfo(resource_kind).max)
        levels = (-full if np.iinfo(resource_kind).min else 0, full)
        if value_range is None and array_kind != resource_kind:
            value_range = (levels[0] / full, 1)
    elif meaning == "float":
        levels = (0, 1)
        if value_range is None and array_kind == "uint8":
            value_range = (0, 255)
    if value_range is None:
        return exactly(cast(values, resource_kind if writing else array_kind))
    if writing:
        return _mapped(values, value_range, levels, resource_kind, levels)
    if meaning == "normalized":
        values = np.maximum(values, levels[0])
    limits = None if is_float(array_kind) else (np.iinfo(array_kind).min, np.iinfo(array_kind).max)
    return _mapped(values, levels, value_range, array_kind, limits)


def with_channels(values, count, opaque):
    """Grey is repeated, a missing alpha is opaque, and a surplus one is dropped. Channels are last."""
    if values.shape[-1] == 1 and count > 1:
        values = np.repeat(values, 3, -1)
    if values.shape[-1] < count:
        values = np.concatenate([values, np.full_like(values[..., :1], opaque)], -1)
    return values[..., :count]


def opaque_level(kind):
    return 1 if is_float(kind) else np.iinfo(kind).max


def sample(rng, shape, kind):
    """Stored values of `kind`: arbitrary bits, everyday numbers, and awkward ones."""
    dtype = storage(kind)
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    bits = np.frombuffer(rng.bytes(int(np.prod(shape)) * dtype.itemsize), dtype).reshape(shape)
    if is_float(kind):
        awkward = [np.nan, np.inf, -np.inf, 0, -0.0, 1, -1, 0.5, 2.5, 127.5, 65520, 2.0**-25, 1 + 2.0**-11]
        choices = [
            cast(np.asarray(part), kind)
            for part in (rng.uniform(-1.2, 1.2, shape), rng.choice(awkward, shape))
        ]
        if kind == BFLOAT:
            choices = [(part.view(np.uint32) >> 16).astype(dtype) for part in map(np.asarray, choices)]
    else:
        ends = np.array([np.iinfo(dtype).min, np.iinfo(dtype).max, 0], dtype)
        choices = [rng.integers(0, 128, shape).astype(dtype), rng.choice(ends, shape)]
    return np.asarray(np.choose(rng.choice(3, shape, p=[0.25, 0.5, 0.25]), [bits, *choices]), dtype)

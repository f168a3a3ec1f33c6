"""What happens to one value on its way between an array and a resource."""

from typing import Any, NamedTuple

import numpy as np

from .._core.layout import Layout

ValueRange = tuple[float, float]
# The mean and standard deviation of all channels, or of each channel of the target.
Statistics = tuple[tuple[float, float], ...]
Coefficient = float | tuple[float, ...]
BFLOAT = "B"


class Scalar(NamedTuple):
    """An element type: NumPy's kind letter, or `BFLOAT`."""

    kind: str
    size: int
    swapped: bool = False

    @classmethod
    def of(cls, dtype: np.dtype[Any], bfloat16: bool = False) -> "Scalar":
        # `dtype.name` imports a module, which fails while the interpreter exits.
        name = dtype.type.__name__
        if name == "bfloat16":
            return cls(BFLOAT, 2)
        if name.startswith("float8"):
            raise TypeError(f"crossbuf cannot convert {dtype} values. Cast the array to float16 or float32.")
        if dtype.kind not in "biuf" or dtype.itemsize > 8:
            raise TypeError(f"crossbuf cannot convert {dtype} values.")
        return cls(BFLOAT if bfloat16 else dtype.kind, dtype.itemsize, not dtype.isnative)

    @property
    def dtype(self) -> np.dtype[Any]:
        dtype = np.dtype(f"{'u' if self.kind == BFLOAT else self.kind}{self.size}")
        return dtype.newbyteorder() if self.swapped else dtype

    @property
    def floating(self) -> bool:
        return self.kind in ("f", BFLOAT)

    @property
    def levels(self) -> tuple[int, int]:
        """The ends of a normalised integer's range, which is symmetric if it is signed."""
        high = int(np.iinfo(self.dtype).max)
        return (-high if self.kind == "i" else 0), high

    def same_type(self, other: "Scalar") -> bool:
        return self[:2] == other[:2]

    def __str__(self) -> str:
        return "bfloat16" if self.kind == BFLOAT else self.dtype.name


class Scaling(NamedTuple):
    """`(value - subtract) / divide * multiply + add`, in float64 if either side is, else in float32.

    An integer target then clamps to its levels, rounds to nearest even, and takes NaN as 0.
    A coefficient that is a tuple has one number for each channel of the target.
    """

    subtract: Coefficient = 0.0
    divide: Coefficient = 1.0
    multiply: Coefficient = 1.0
    add: Coefficient = 0.0
    # A signed normalised source's lowest integer means the same as the one above it.
    floored: bool = False

    @property
    def per_channel(self) -> bool:
        return any(isinstance(coefficient, tuple) for coefficient in self)

    def coefficients(self, count: int) -> list[tuple[float, ...]]:
        """The four coefficients, each with `count` numbers. A tuple that is too short is repeated."""
        subtract, divide, multiply, add = (
            ((given if isinstance(given, tuple) else (given,)) * count)[:count] for given in self[:4]
        )
        # These are the zeros that change no value, not even the sign of a zero.
        return [tuple(x or 0.0 for x in subtract), divide, multiply, tuple(x or -0.0 for x in add)]


def as_value_range(value_range: Any) -> ValueRange:
    try:
        low, high = map(float, () if isinstance(value_range, str | bytes) else value_range)
    except (TypeError, ValueError):
        raise TypeError(f"value_range is a pair of numbers, not {value_range!r}.") from None
    # Both the span and its reciprocal must stay finite in float32.
    if not (abs(high - low) > 1e-30 and abs(low) < 1e30 and abs(high) < 1e30):
        raise ValueError(f"value_range needs two different numbers within ±1e30, not {(low, high)}.")
    return low, high


def choose_scaling(
    array: Scalar,
    resource: Scalar,
    layout: Layout,
    value_range: ValueRange | None,
    writing: bool,
    statistics: Statistics = (),
) -> Scaling | None:
    """How values are mapped, or `None` if they are only cast."""
    if statistics and not array.floating:
        raise TypeError(f"mean and std apply to arrays of floats, not of {array}.")
    if layout.normalized or (layout.image and resource.floating):
        value_range = value_range or _implied_range(array, resource, writing)
    elif value_range is not None:
        raise ValueError("value_range applies to normalised and float images only.")
    if statistics:
        return _standardising(resource, layout, value_range or (0, 1), writing, statistics)
    if value_range is None:
        _check_cast(*((array, resource) if writing else (resource, array)))
        return None
    if not writing and (array.kind == "b" or (not array.floating and array.size > 2)):
        raise TypeError(f"value_range reads into floats, or 8- or 16-bit integers, not {array}.")
    return _scaling(resource, layout, value_range, writing)


def _scaling(
    resource: Scalar, layout: Layout, value_range: ValueRange, writing: bool, mean: float = 0, std: float = 1
) -> Scaling:
    low, high = value_range
    signed = layout.normalized and resource.kind == "i"
    origin, span = ((low + high) / 2, (high - low) / 2) if signed else (low, high - low)
    origin, span = (origin - mean) / std, span / std
    if not (1e-31 < abs(span) < 1e31 and abs(origin) < 1e31):
        raise ValueError(f"A mean of {mean} and a std of {std} give values that float32 cannot hold.")
    full = resource.levels[1] if layout.normalized else 1
    if writing and resource.floating:
        return Scaling(subtract=origin, divide=span)
    if writing:
        return Scaling(subtract=origin, multiply=full / span)
    return Scaling(divide=full, multiply=span, add=origin, floored=signed)


def _standardising(
    resource: Scalar, layout: Layout, value_range: ValueRange, writing: bool, statistics: Statistics
) -> Scaling:
    if writing and not (layout.normalized or resource.floating):
        raise ValueError(f"mean and std cannot be undone into plain {resource} values. Round them yourself.")
    channels = [_scaling(resource, layout, value_range, writing, mean, std) for mean, std in statistics]
    return Scaling._make(
        values if len(set(values)) > 1 else values[0] for values in zip(*channels, strict=True)
    )


def _implied_range(array: Scalar, resource: Scalar, writing: bool) -> ValueRange | None:
    if array.same_type(resource):
        return None
    if resource.floating:
        return (0, 255) if array[:2] == ("u", 1) else None
    if array.floating or (array.kind == "b" and writing):
        return (-1 if resource.kind == "i" else 0), 1
    if array.size > 2 or array.kind == "b":
        # Nobody normalises integers this wide, so they hold the image's own levels.
        return resource.levels if writing else None
    raise TypeError(
        f"{array} values and a normalised {resource} image could be matched by level or by range. "
        f"Say which: value_range={resource.levels} or value_range={array.levels}."
    )


def _check_cast(source: Scalar, target: Scalar) -> None:
    if (source.floating and not target.floating) or (target.kind == "b" and source.kind != "b"):
        raise TypeError(
            f"Casting {source} to {target} would lose values. Round or cast the array yourself, "
            "or use a matching dtype."
        )


def opaque_level(resource: Scalar) -> float:
    return 1.0 if resource.floating else resource.levels[1]

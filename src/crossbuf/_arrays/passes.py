"""One sweep over an array and a resource that converts, reorders and flips together."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from .colour import Colour
from .scalars import Scalar, Scaling

OPAQUE = -1


class Side(NamedTuple):
    """Where one side's values lie, in bytes from its start."""

    scalar: Scalar
    offset: int
    strides: tuple[int, ...]
    channels: int = 1
    channel_stride: int = 0

    @property
    def dense_channels(self) -> bool:
        return self.channels == 1 or self.channel_stride == self.scalar.size


class ChromaSides(NamedTuple):
    """The planes of U and V, which have `size` rows and columns."""

    u: Side
    v: Side
    size: tuple[int, int]
    colour: Colour

    @property
    def paired(self) -> bool:
        """Whether each V directly follows its U. It has an offset only if both are in one plane."""
        return self.v.offset == self.u.scalar.size


class Sampling(NamedTuple):
    """For an array whose pictures have a `size` of their own, or which is the luma for `chroma`."""

    size: tuple[int, int]
    resize: str | None
    chroma: ChromaSides | None = None


@dataclass(frozen=True, eq=False)
class Pass:
    """`lanes[c]` is the source channel that target channel `c` takes, or `OPAQUE`.

    A source channel may be taken once, several times, or not at all.
    """

    extents: tuple[int, ...]
    array: Side
    resource: Side
    writing: bool
    lanes: tuple[int, ...] = (0,)
    scaling: Scaling | None = None
    # The bits of an opaque alpha in the target's type.
    opaque: int = 0
    # The texel (x, y, z) of an image at which the extents (z, y, x) start.
    origin: tuple[int, int, int] = (0, 0, 0)
    # If it is set, the extents are the resource's only, and the sampling kernel runs the pass.
    sampling: Sampling | None = None

    @property
    def source(self) -> Side:
        return self.array if self.writing else self.resource

    @property
    def target(self) -> Side:
        return self.resource if self.writing else self.array

    @property
    def keeps_channels(self) -> bool:
        return self.lanes == tuple(range(self.source.channels))

    @property
    def moves_bits(self) -> bool:
        return self.scaling is None and self.array.scalar == self.resource.scalar

    @property
    def limits(self) -> tuple[int, int] | None:
        """What scaled values are clamped to. An image's signed levels are symmetric, and an array's not."""
        if self.scaling is None or self.target.scalar.floating:
            return None
        lowest, highest = self.target.scalar.levels
        return lowest - 1 if lowest and not self.writing else lowest, highest

    @property
    def normalizes(self) -> bool:
        """Whether the scaling begins by dividing an 8- or 16-bit integer by its highest level, in float32."""
        scalar, scaling = self.source.scalar, self.scaling
        if scaling is None or scalar.kind not in "iu" or scalar.size > 2 or self.doubles:
            return False
        return (scaling.subtract, scaling.divide) == (0, scalar.levels[1])

    @property
    def doubles(self) -> bool:
        return ("f", 8) in (self.array.scalar[:2], self.resource.scalar[:2])


@lru_cache(maxsize=512)
def flattened(step: Pass) -> Pass:
    """The same pass over linear memory, in as few axes as its strides allow."""
    axes = list(zip(step.extents, step.array.strides, step.resource.strides, strict=True))
    uniform = step.keeps_channels and not (step.scaling and step.scaling.per_channel)
    if uniform:
        axes.append((step.array.channels, step.array.channel_stride, step.resource.channel_stride))

    merged: list[tuple[int, int, int]] = []
    for extent, array_stride, resource_stride in axes:
        if extent == 1:
            continue
        if merged and merged[-1][1:] == (extent * array_stride, extent * resource_stride):
            extent *= merged.pop()[0]
        merged.append((extent, array_stride, resource_stride))

    array, resource, lanes = step.array, step.resource, step.lanes
    if uniform:
        # A short last axis is unrolled rather than looped over.
        count, array_stride, resource_stride = merged.pop() if merged and merged[-1][0] <= 4 else (1, 0, 0)
        array = array._replace(channels=count, channel_stride=array_stride)
        resource = resource._replace(channels=count, channel_stride=resource_stride)
        lanes = tuple(range(count))
    extents, array_strides, resource_strides = zip(*(merged or [(1, 0, 0)]), strict=True)
    return replace(
        step,
        extents=extents,
        array=array._replace(strides=array_strides),
        resource=resource._replace(strides=resource_strides),
        lanes=lanes,
    )


def is_plain(step: Pass) -> bool:
    """Whether a pass reads the array from its first byte to its last, and changes nothing."""
    if step.sampling or not (step.moves_bits and step.keeps_channels and step.array.dense_channels):
        return False
    expected = step.array.channels * step.array.scalar.size
    for extent, stride in zip(reversed(step.extents), reversed(step.array.strides), strict=True):
        if extent > 1 and stride != expected:
            return False
        expected *= extent
    return step.array.offset == 0


def conversion_text(step: Pass, memory: object) -> str:
    return f"convert the array -> {memory}" if step.writing else f"convert {memory} -> the array"

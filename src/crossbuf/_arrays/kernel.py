"""Specialises the conversion kernel for a pass, and sizes its launch."""

import itertools
import math
import os
import struct
from functools import cache, lru_cache
from typing import NamedTuple

from .._core.layout import Layout
from .passes import Pass, Side, flattened
from .scalars import BFLOAT, Scaling

_GROUP_ITEMS = 256
MAX_GROUPS_DOWN = 65535
_SERIAL_RUN = 16384
# Strides up to this are compiled in. Longer ones vary with an array's size, so they are passed.
_COMPILED_STRIDE = 64
# The widest load or store of a GPU, in bytes.
_WIDEST_WORD = 16
# Counts and offsets below this fit 32 bits, even in the work items past the end.
_SHORT_INDEX_LIMIT = 1 << 30

Macros = tuple[tuple[str, object], ...]


class Dialect(NamedTuple):
    opencl: bool
    # A CPU, which does best with few work items that each loop over consecutive texels.
    serial: bool = False
    max_group: int = _GROUP_ITEMS


class Launch(NamedTuple):
    """The kernel takes `(source, source_start, target, target_start, parameters)`."""

    macros: Macros
    parameters: bytes
    groups: tuple[int, int]
    group_size: tuple[int, int]


class SideAccess(NamedTuple):
    """How one side moves: see texels.h."""

    kind: str
    word: int
    run_texels: int = 1
    run_channels: int = 1


@cache
def _text_of(name: str) -> str:
    with open(os.path.join(os.path.dirname(__file__), name), encoding="utf-8") as file:
        return file.read()


def source_code(macros: Macros, file: str = "convert.c") -> str:
    definitions = "".join(f"#define {name} {value}\n" for name, value in macros)
    return definitions + "".join(map(_text_of, ("dialects.h", "texels.h", file)))


@lru_cache(maxsize=512)
def specialise(
    step: Pass, dialect: Dialect, array_start: int, resource_start: int, image: Layout | None
) -> Launch:
    """The starts are addresses modulo 16. `image` is the resource's layout if it is not linear."""
    if image is None:
        step = flattened(step)
    starts = (array_start, resource_start) if step.writing else (resource_start, array_start)
    images = (bool(image) and not step.writing, bool(image) and step.writing)

    def accesses(neighbours: int) -> list[SideAccess]:
        sides = zip((step.source, step.target), starts, images, strict=True)
        return [side_access(*side, neighbours, dialect) for side in sides]

    group = 1 if dialect.serial else _group(step)
    # Neighbours in one work item pay off only as wider words; in an image they would scatter the stores.
    widens = any(wide.word > one.word for wide, one in zip(accesses(group), accesses(1), strict=True))
    apart = group > 1 and (images[1] or not widens)
    source_access, target_access = accesses(1 if apart else group)
    group = min(group, 4) if apart else group

    outer = step.extents[1:-1] if image and not image.volume else step.extents[:-1]
    rank = max(len(outer), 1)
    reach = max(reach_of(side, step.extents) for side in (step.array, step.resource))
    macros = (
        *texel_macros(step, dialect, image, (source_access, target_access), reach),
        ("SERIAL", _SERIAL_RUN if dialect.serial else 0),
        ("OUTER", rank),
        ("GROUP", group),
        ("APART", int(apart)),
        ("PER_CHANNEL", int(bool(step.scaling and step.scaling.per_channel))),
    )

    width, rows = step.extents[-1] // group, math.prod(outer)
    return Launch(macros, pack_parameters(step, width, outer, rank), *_grid(width, rows, dialect))


def texel_macros(
    step: Pass, dialect: Dialect, image: Layout | None, accesses: tuple[SideAccess, SideAccess], reach: int
) -> Macros:
    """What every kernel needs. `accesses` are the source's and the target's. `reach` bounds all indices."""
    scaling = step.scaling or Scaling()
    lowest, highest = step.limits or (0, 0)
    return (
        *_side_macros("SOURCE", step.source, accesses[0]),
        *_side_macros("TARGET", step.target, accesses[1]),
        ("OPENCL", int(dialect.opencl)),
        ("INDEX_SIZE", 8 if dialect.serial or reach >= _SHORT_INDEX_LIMIT else 4),
        ("LANE(c)", f"({''.join(f'(c) == {c} ? {lane} : ' for c, lane in enumerate(step.lanes))}0)"),
        ("LOWEST", lowest),
        ("HIGHEST", highest),
        ("SCALED", int(step.scaling is not None)),
        ("NORMALIZES", int(step.normalizes)),
        ("DIVIDES", int(scaling.divide != 1 and not step.normalizes)),
        ("FLOORED", int(scaling.floored)),
        ("DOUBLES", int(step.doubles and not _only_moves(step))),
        ("VOLUME", int(bool(image and image.volume))),
        ("NORMALIZED", int(bool(image and image.normalized))),
    )


def pack_parameters(step: Pass, width: int, outer: tuple[int, ...], rank: int) -> bytes:
    """convert.c's `Parameters`. The axes `outer` are made up to `rank` with axes of one element."""
    source, target, missing = step.source, step.target, rank - len(outer)
    return struct.pack(
        f"={9 + 3 * rank}qQ16{'d' if step.doubles and not _only_moves(step) else 'f'}",
        *(width, math.prod(outer)),
        *(source.strides[-1], source.channel_stride, target.strides[-1], target.channel_stride),
        *((1,) * missing + outer),
        *((0,) * missing + source.strides)[-1 - rank : -1],
        *((0,) * missing + target.strides)[-1 - rank : -1],
        *step.origin,
        step.opaque,
        *itertools.chain(*(step.scaling or Scaling()).coefficients(4)),
    )


def _only_moves(step: Pass) -> bool:
    return step.scaling is None and step.array.scalar.same_type(step.resource.scalar)


def _grid(width: int, rows: int, dialect: Dialect) -> tuple[tuple[int, int], tuple[int, int]]:
    if dialect.serial:
        return (-(-width // _SERIAL_RUN), min(rows, MAX_GROUPS_DOWN)), (1, 1)
    items = min(_GROUP_ITEMS, 1 << dialect.max_group.bit_length() - 1)
    across = items if rows == 1 else min(items, 64, 1 << (width - 1).bit_length())
    down = items // across
    return (-(-width // across), min(-(-rows // down), MAX_GROUPS_DOWN)), (across, down)


def reach_of(side: Side, extents: tuple[int, ...]) -> int:
    """A bound on every count, and on every offset from the side's first texel."""
    spans = (extent * abs(stride) for extent, stride in zip(extents, side.strides, strict=True))
    return max(math.prod(extents), sum(spans) + side.channels * abs(side.channel_stride))


def _group(step: Pass) -> int:
    """As many texels as fill the widest word on one side, and divide a row."""
    units = (
        side.scalar.size * (side.channels if side.dense_channels and side.channels != 3 else 1)
        for side in (step.array, step.resource)
    )
    most = 16 if len(step.lanes) == 1 else 4
    return math.gcd(step.extents[-1], most, max(_WIDEST_WORD // max(units), 1))


def side_access(side: Side, start: int, image: bool, neighbours: int, dialect: Dialect) -> SideAccess:
    size, step = side.scalar.size, side.strides[-1]
    if image:
        return SideAccess("IMAGE", side.channels * size, 1, side.channels)
    channels = side.channels if side.dense_channels else 1
    texels = neighbours if step == channels * size else 1
    word = math.gcd(
        # A CPU's compiler vectorises loops over scalars only.
        max(size, 4) if dialect.serial else _WIDEST_WORD,
        texels * channels * size,
        start + side.offset,
        *side.strides[:-1],
        texels * step,
        0 if side.dense_channels else side.channel_stride,
    )
    if side.scalar.swapped or word < size:
        return SideAccess("BYTES", 1)
    return SideAccess("WORDS", word, texels, channels)


def _side_macros(role: str, side: Side, access: SideAccess) -> Macros:
    scalar = side.scalar
    if scalar.kind == "f":
        kind = {2: "HALF", 4: "SINGLE", 8: "DOUBLE"}[scalar.size]
    else:
        kind = {"u": "UNSIGNED", "i": "SIGNED", "b": "BOOLEAN", BFLOAT: "BFLOAT"}[scalar.kind]

    def stride(value: int, name: str) -> str:
        return f"({value})" if abs(value) <= _COMPILED_STRIDE else f"(position)p.{role.lower()}_{name}"

    values = {
        "KIND": kind,
        "SIZE": scalar.size,
        "CHANNELS": side.channels,
        "SWAPPED": int(scalar.swapped),
        "ACCESS": access.kind,
        "WORD": access.word,
        "RUN_TEXELS": access.run_texels,
        "RUN_CHANNELS": access.run_channels,
        "STEP": stride(side.strides[-1], "step"),
        "CHANNEL_STEP": stride(side.channel_stride if side.channels > 1 else 0, "channel_step"),
    }
    return tuple((f"{role}_{name}", value) for name, value in values.items())

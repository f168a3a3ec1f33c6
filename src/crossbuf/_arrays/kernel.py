"""Specialises the conversion kernel for a pass, and sizes its launch."""

import math
import struct
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from .._core.layout import Layout
from .passes import Pass, Side, flattened
from .scalars import BFLOAT, Scalar, Scaling

_GROUP_ITEMS = 256
_MAX_GROUPS_DOWN = 65535
_SERIAL_RUN = 16384
# Strides up to this are compiled in. Longer ones vary with an array's size, so they are passed.
_COMPILED_STRIDE = 64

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


@cache
def _template() -> str:
    return Path(__file__).with_name("convert.c").read_text("utf-8")


def source_code(macros: Macros) -> str:
    return "".join(f"#define {name} {value}\n" for name, value in macros) + _template()


@lru_cache(maxsize=512)
def specialise(
    step: Pass, dialect: Dialect, array_start: int, resource_start: int, image: Layout | None
) -> Launch:
    """The starts are addresses modulo 16. `image` is the resource's layout if it is not linear."""
    if image is None:
        step = flattened(step)
        if not dialect.serial:
            step = _in_wide_steps(step, array_start, resource_start)
    outer = step.extents[1:-1] if image and not image.volume else step.extents[:-1]
    rank = max(len(outer), 1)
    scaling = step.scaling or Scaling()
    roles = ("SOURCE", "TARGET") if step.writing else ("TARGET", "SOURCE")
    macros = (
        *_side_macros(roles[0], step.array, array_start, False),
        *_side_macros(roles[1], step.resource, resource_start, image is not None),
        ("OPENCL", int(dialect.opencl)),
        ("SERIAL", _SERIAL_RUN if dialect.serial else 0),
        ("OUTER", rank),
        ("LANES", ", ".join(map(str, step.lanes))),
        ("SCALED", int(step.scaling is not None)),
        ("DIVIDES", int(scaling.divide != 1)),
        ("FLOORED", int(scaling.floored)),
        ("DOUBLES", int(step.doubles and not _only_moves(step))),
        ("VOLUME", int(bool(image and image.volume))),
        ("NORMALIZED", int(bool(image and image.normalized))),
    )

    width, rows = step.extents[-1], math.prod(outer)
    source, target = step.source, step.target
    parameters = struct.pack(
        f"={9 + 3 * rank}qQ4{'d' if dict(macros)['DOUBLES'] else 'f'}",
        *(width, rows, source.strides[-1], source.channel_stride, target.strides[-1], target.channel_stride),
        *(outer or (1,)),
        *(0, *source.strides)[-1 - rank : -1],
        *(0, *target.strides)[-1 - rank : -1],
        *step.origin,
        step.opaque,
        *scaling[:4],
    )
    return Launch(macros, parameters, *_grid(width, rows, dialect))


def _only_moves(step: Pass) -> bool:
    return step.scaling is None and step.array.scalar.same_type(step.resource.scalar)


def _grid(width: int, rows: int, dialect: Dialect) -> tuple[tuple[int, int], tuple[int, int]]:
    if dialect.serial:
        return (-(-width // _SERIAL_RUN), min(rows, _MAX_GROUPS_DOWN)), (1, 1)
    items = min(_GROUP_ITEMS, 1 << dialect.max_group.bit_length() - 1)
    across = items if rows == 1 else min(items, 64, 1 << (width - 1).bit_length())
    down = items // across
    return (-(-width // across), min(-(-rows // down), _MAX_GROUPS_DOWN)), (across, down)


def _in_wide_steps(step: Pass, array_start: int, resource_start: int) -> Pass:
    """Give each work item up to 16 bytes of a row that is consecutive on both sides."""
    sides = (step.array, step.resource)
    if step.lanes != (0,) or any(side.strides[-1] != side.scalar.size or side.channels > 1 for side in sides):
        return step
    width, scalars = step.extents[-1], [side.scalar for side in sides]
    if step.moves_bits:
        row_starts = (array_start + step.array.offset, resource_start + step.resource.offset)
        row_strides = step.array.strides[:-1] + step.resource.strides[:-1]
        size = math.gcd(4, width * scalars[0].size, *row_starts, *row_strides)
        width, scalars = width * scalars[0].size // size, [Scalar("u", size)] * 2
    count = math.gcd(4, width)
    array, resource = (
        Side(scalar, side.offset, (*side.strides[:-1], count * scalar.size), count, scalar.size)
        for side, scalar in zip(sides, scalars, strict=True)
    )
    extents = (*step.extents[:-1], width // count)
    return replace(step, extents=extents, array=array, resource=resource, lanes=tuple(range(count)))


def _side_macros(role: str, side: Side, start: int, image: bool) -> Macros:
    scalar = side.scalar
    texel = side.channels * scalar.size
    alignment = side.alignment(start)
    if image:
        access = "IMAGE"
    elif scalar.swapped or math.gcd(alignment, side.channel_stride) < scalar.size:
        access = "BYTES"
    elif side.channels in (2, 4) and side.dense_channels and scalar.size <= 4 and alignment >= texel:
        access = "TEXELS"
    else:
        access = "ELEMENTS"
    if scalar.kind == "f":
        kind = {2: "HALF", 4: "SINGLE", 8: "DOUBLE"}[scalar.size]
    else:
        kind = {"u": "UNSIGNED", "i": "SIGNED", "b": "BOOLEAN", BFLOAT: "BFLOAT"}[scalar.kind]

    def stride(value: int, name: str) -> str:
        return f"({value})" if abs(value) <= _COMPILED_STRIDE else f"p.{role.lower()}_{name}"

    values = {
        "KIND": kind,
        "SIZE": scalar.size,
        "CHANNELS": side.channels,
        "TEXEL": texel,
        "SWAPPED": int(scalar.swapped),
        "ACCESS": access,
        "STEP": stride(side.strides[-1], "step"),
        "CHANNEL_STEP": stride(side.channel_stride, "channel_step"),
    }
    return tuple((f"{role}_{name}", value) for name, value in values.items())

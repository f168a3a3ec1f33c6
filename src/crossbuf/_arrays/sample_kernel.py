"""Specialises the sampling kernel for a pass, and sizes its launch."""

import itertools
import math
import struct
from functools import lru_cache

from .._core.layout import Layout
from .._core.memory import Memory
from .kernel import (
    MAX_GROUPS_DOWN,
    Dialect,
    Launch,
    SideAccess,
    reach_of,
    side_access,
    specialise,
    texel_macros,
)
from .passes import ChromaSides, Pass, Side
from .sampling import axes_of
from .scalars import Scaling
from .strided import Strided

_GROUP_ITEMS, _GROUP_WIDTH = 128, 32
SERIAL_STACK = 3
# RUN and CHUNK of sample.c. A CPU's arrays of these lengths fit its first cache.
_SERIAL_RUN, _SERIAL_CHUNK = 512, 1024
_CHUNK = 4


def choose_launch(
    step: Pass, dialect: Dialect, array: Strided | Memory, memory: Memory
) -> tuple[str, Launch]:
    """The name of the kernel that runs any pass, and its launch for arrays that are aligned as `array` is."""
    image = memory.layout if memory.image else None
    if not step.sampling:
        return "convert", specialise(step, dialect, array.offset % 16, memory.offset % 16, image)
    chroma = array.yuv.chroma if isinstance(array, Strided) and array.yuv else ()
    starts = tuple(side.offset % 16 for side in (memory, array, *chroma))
    return "sample", specialise_sampling(step, dialect, starts, image)


def array_offsets(step: Pass) -> tuple[int, ...]:
    """The kernels' `start` for the array, and then those for U and V if it has them."""
    chroma = step.sampling and step.sampling.chroma
    return (step.array.offset, chroma.u.offset, chroma.v.offset) if chroma else (step.array.offset,)


@lru_cache(maxsize=256)
def specialise_sampling(
    step: Pass, dialect: Dialect, starts: tuple[int, ...], image: Layout | None
) -> Launch:
    """`starts` are addresses modulo 16: the resource's, the array's, and those of U and V if it has them.

    The kernel takes the arguments of the conversion kernel, and then `(u, u_start, v, v_start)` for YUV.
    """
    assert step.sampling is not None
    size, resize, chroma = step.sampling
    _, columns = axes_of(step)
    planes = (step.array, chroma.u, chroma.v) if chroma else (step.array,)
    accesses = [side_access(*plane, False, 1, dialect) for plane in zip(planes, starts[1:], strict=True)]
    theirs = accesses[0] if len(set(accesses)) == 1 else SideAccess("BYTES", 1)
    ours = side_access(step.resource, starts[0], bool(image), 1, dialect)

    to_yuv = bool(chroma) and not step.writing
    run = _SERIAL_RUN if dialect.serial else 2 if to_yuv or (chroma and not resize) else 1
    # A CPU loses nothing by counting along axes of length 1, and so has fewer variants.
    stack = SERIAL_STACK if dialect.serial else len(step.extents) - 2
    extents = (*step.extents[:-2], *size)
    reach = max(reach_of(step.resource, step.extents), *(reach_of(plane, extents) for plane in planes))
    macros = (
        *texel_macros(step, dialect, image, (theirs, ours) if step.writing else (ours, theirs), reach),
        ("U_STEP", _step("u", chroma.u) if chroma else 0),
        ("V_STEP", _step("v", chroma.v) if chroma else 0),
        ("SERIAL", int(dialect.serial)),
        ("RUN", run),
        ("CHUNK", _SERIAL_CHUNK if dialect.serial else _CHUNK),
        ("STACK", stack),
        ("RESIZE", (resize or "same_size").upper()),
        ("FROM_YUV", int(bool(chroma) and step.writing)),
        ("TO_YUV", int(to_yuv)),
        ("SUBSAMPLED", columns.subsampling - 1),
        ("PAIRED", int(step.writing and chroma is not None and _pairs_are_words(chroma, starts[2]))),
    )

    grid = _grid(-(-columns.target_length // run), _bands(step) * math.prod(step.extents[:-2]), dialect)
    return Launch(macros, pack_sampling(step, stack), *grid)


def _bands(step: Pass) -> int:
    """How many rows of work items make a picture."""
    rows, _ = axes_of(step)
    return rows.target_length if step.writing else rows.chroma_length


def pack_sampling(step: Pass, stack: int) -> bytes:
    """sample.c's `Parameters`, with `stack` axes outside a picture."""
    assert step.sampling is not None
    source, target, chroma, (rows, columns) = step.source, step.target, step.sampling.chroma, axes_of(step)
    # Without chroma, the kernel does not look at these.
    u, v, matrix, depth = source, source, (0.0,) * 4, (0, 0)
    if chroma:
        u, v, _, colour = chroma
        matrix = colour.chroma_shares if step.writing else (*colour.luma_shares, 0)
        depth = colour.highest, colour.shift

    def strides(side: Side) -> tuple[int, ...]:
        return side.strides[-2], *((0,) * stack + side.strides)[-2 - stack : -2]

    return struct.pack(
        f"={16 + 5 * stack}qQ2i4i4f4i4f4f16{'d' if step.doubles else 'f'}",
        *(source.strides[-1], source.channel_stride, target.strides[-1], target.channel_stride),
        *(u.strides[-1], v.strides[-1]),
        *itertools.chain(*map(strides, (source, target, u, v))),
        *(_bands(step) * math.prod(step.extents[:-2]), _bands(step)),
        *((1,) * stack + step.extents)[-2 - stack : -2],
        *(*step.origin, -1 if step.resource.strides[-2] < 0 else 1),
        *(step.opaque, *depth, *columns, *rows, *matrix),
        *itertools.chain(*(step.scaling or Scaling()).coefficients(4)),
    )


def _pairs_are_words(chroma: ChromaSides, start: int) -> bool:
    u, word = chroma.u, 2 * chroma.u.scalar.size
    return chroma.paired and not u.scalar.swapped and math.gcd(word, start, *u.strides) == word


def _step(name: str, plane: Side) -> str:
    """Chroma is nearly always planar, paired or packed with luma, and those steps are compiled in."""
    step = plane.strides[-1]
    return f"({step})" if abs(step) <= 8 else f"(position)p.{name}_step"


def _grid(across: int, down: int, dialect: Dialect) -> tuple[tuple[int, int], tuple[int, int]]:
    if dialect.serial:
        return (1, min(down, MAX_GROUPS_DOWN)), (1, 1)
    # Neighbouring rows read the same source rows, so a group is a block and not a line.
    items = min(_GROUP_ITEMS, 1 << dialect.max_group.bit_length() - 1)
    width = min(items, _GROUP_WIDTH)
    height = items // width
    return (-(-across // width), min(-(-down // height), MAX_GROUPS_DOWN)), (width, height)

"""Finds the variant of the conversion kernel that the C extension has for a pass, if it has one."""

from dataclasses import replace

from .._core import native
from .._core.ffi import ffi
from .._core.operations import Call, Cell, unchecked_call
from .kernel import pack_parameters
from .passes import OPAQUE, Pass, Side, flattened
from .scalars import Scaling

# OUTER in conversions.c.
_OUTER_AXES = 4
_KERNEL = ffi.typeof("void (*)(uintptr_t, int64_t, uintptr_t, int64_t, void *)")


def converting(step: Pass, array: Cell, resource: Cell) -> Call | None:
    """The call that runs `step` on the addresses in the two cells."""
    step = flattened(step)
    for form in (step, with_array_channels_reversed(step)):
        if address := find_variant(_variant_name(form)):
            parameters = pack_parameters(form, form.extents[-1], form.extents[:-1], _OUTER_AXES)
            theirs, ours = (array, form.array.offset), (resource, form.resource.offset)
            sides = theirs + ours if form.writing else ours + theirs
            return unchecked_call(ffi.cast(_KERNEL, address), *sides, ffi.new("char[]", parameters))
    return None


def find_variant(name: str | None) -> int | None:
    """The address of a variant in the best instruction set that this processor has."""
    offered = native.extension.conversions if native.extension and name else {}
    return offered.get(f"avx2_{name}") or offered.get(f"portable_{name}")


def _variant_name(step: Pass) -> str | None:
    """The form in conversion_forms.h that `step` needs, or `None` if no form can describe it."""
    sides, arithmetic = [_side_name(step.source, step), _side_name(step.target, step)], _arithmetic(step)
    if None in sides or arithmetic is None or len(step.extents) > _OUTER_AXES + 1:
        return None
    lanes = "".join("x" if lane == OPAQUE else str(lane) for lane in step.lanes)
    return "_".join(map(str, (*sides, lanes, arithmetic)))


def _side_name(side: Side, step: Pass) -> str | None:
    kind, size, swapped = side.scalar
    if side.dense_channels and side.strides[-1] == side.channels * size:
        arrangement = "packed"
    elif side.strides[-1] == size:
        arrangement = "planar"
    else:
        return None
    # Values that only move are as good as unsigned integers.
    return None if swapped else f"{'u' if step.moves_bits else kind}{size}_{side.channels}_{arrangement}"


def _arithmetic(step: Pass) -> str | None:
    scaling = step.scaling
    if scaling is None:
        return "cast"
    # Arithmetic that changes no number would still change a signalling NaN, which NumPy's path leaves alone.
    if scaling == Scaling() or (scaling.per_channel and step.source.channels == 1):
        return None
    return "normalized" if step.normalizes else "scaled" if scaling.divide == 1 else "divided"


def with_array_channels_reversed(step: Pass) -> Pass:
    """The same pass. Planes in BGR order, and a view such as `image[..., ::-1]`, become a plainer one."""
    array, lanes, scaling = step.array, step.lanes, step.scaling
    last = array.channels - 1
    array = array._replace(
        offset=array.offset + last * array.channel_stride, channel_stride=-array.channel_stride
    )
    if step.writing:
        lanes = tuple(lane if lane == OPAQUE else last - lane for lane in lanes)
    else:
        lanes = lanes[::-1]
        scaling = scaling and Scaling._make(x[::-1] if isinstance(x, tuple) else x for x in scaling)
    return replace(step, array=array, lanes=lanes, scaling=scaling)

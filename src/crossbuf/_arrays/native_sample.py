"""Finds the variant of the sampling kernel that the C extension has for a pass, if it has one."""

from dataclasses import replace
from itertools import chain, product

from .._core.ffi import ffi
from .._core.operations import Call, Cell, unchecked_call
from .native_convert import find_variant, with_array_channels_reversed
from .passes import OPAQUE, Pass, Side
from .sample_kernel import SERIAL_STACK, array_offsets, pack_sampling
from .scalars import Scaling

_MEMORY = "uintptr_t, int64_t"
_RGB_KERNEL = ffi.typeof(f"void (*)({_MEMORY}, {_MEMORY}, void *)")
_YUV_KERNEL = ffi.typeof(f"void (*)({_MEMORY}, {_MEMORY}, void *, {_MEMORY}, {_MEMORY})")


def sampling(step: Pass, resource: Cell, *planes: Cell) -> Call | None:
    """The call that runs `step` on the addresses in the cells. `planes` are the array, or Y, U and V."""
    yuv = len(planes) > 1
    # Every variant scales. For the types that they have, this changes no value.
    step = replace(step, scaling=step.scaling or Scaling())
    for form in (step,) if yuv else (step, with_array_channels_reversed(step)):
        if address := next(filter(None, map(find_variant, _variant_names(form))), None):
            theirs, *chroma = zip(planes, array_offsets(form), strict=True)
            ours = resource, form.resource.offset
            return unchecked_call(
                ffi.cast(_YUV_KERNEL if yuv else _RGB_KERNEL, address),
                *(theirs + ours if form.writing else ours + theirs),
                ffi.new("char[]", pack_sampling(form, SERIAL_STACK)),
                *chain(*chroma),
            )
    return None


def _variant_names(step: Pass) -> list[str]:
    """The forms in sampling_forms.h that could run `step`, the fastest first."""
    assert step.sampling is not None
    if step.array.scalar.swapped:
        return []
    theirs = _yuv_arrangements(step) if step.sampling.chroma else _rgb_arrangements(step.array)
    sides = [
        [
            f"{side.scalar.kind}{side.scalar.size}_{side.channels}_{arrangement}"
            for arrangement in arrangements
        ]
        for side, arrangements in ((step.array, theirs), (step.resource, _rgb_arrangements(step.resource)))
    ]
    lanes = "".join("x" if lane == OPAQUE else str(lane) for lane in step.lanes)
    work = step.sampling.resize or "same_size"
    return ["_".join((*pair, lanes, work)) for pair in product(*(sides if step.writing else sides[::-1]))]


def _rgb_arrangements(side: Side) -> list[str]:
    packed = side.dense_channels and side.strides[-1] == side.channels * side.scalar.size
    return ["packed", "strided"] if packed else ["strided"]


def _yuv_arrangements(step: Pass) -> list[str]:
    assert step.sampling is not None
    (_, width), _, chroma = step.sampling
    assert chroma is not None
    steps = tuple(side.strides[-1] / side.scalar.size for side in (step.array, chroma.u, chroma.v))
    if chroma.size[1] == width:
        return []
    return ["pairs"] * (steps == (1, 2, 2) and chroma.paired) + ["halves"] * (steps == (1, 1, 1)) + ["apart"]

"""`write` and `read` against the reference, on drawn cases. EXAMPLES_FACTOR=20 draws 20 times as many."""

import math
import os
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from . import reference
from .reference import BFLOAT, Bounds

NARROW = ["uint8", "int8", "uint16", "int16"]
INTEGERS = [*NARROW, "uint32", "int32", "uint64", "int64"]
FLOATS = ["float32", "float16", "float64"]
RANGES = [(0, 255), (-1, 1), (1, 0), (-128, 127), (0.25, 0.75), (-1000, 3000.5)]
# On a device nearly every example compiles a kernel.
EXAMPLES = {
    "numpy": 500,
    "numpy-gl": 100,
    "pocl": 10,
    "opencl": 8,
    "opencl-gl": 10,
    "cuda": 30,
    "cuda-gl": 30,
}

pytestmark = pytest.mark.slow
extents = st.sampled_from([4, 8, 3, 1, 2, 5, 16, 7, 70])


def explore(rig, check):
    @settings(
        max_examples=EXAMPLES[rig.name] * int(os.environ.get("EXAMPLES_FACTOR", 1)),
        derandomize=True,
        deadline=None,
        database=None,
        report_multiple_bugs=False,
        # Shrinking would compile hundreds of kernels.
        phases=[Phase.generate, *([Phase.shrink] if rig.device.api == "cpu" else [])],
        suppress_health_check=list(HealthCheck),
    )
    @given(st.data(), st.booleans(), st.integers(0, 2**32))
    def run(data, writing, seed):
        with rig.cleanup:
            check(rig, data.draw, writing, np.random.default_rng(seed))

    run()


class Placement(NamedTuple):
    """How an array lies in its memory."""

    order: list[int]
    steps: list[int]
    lead: int = 0
    padding: int = 0
    swapped: bool = False

    def lay(self, rng, shape, dtype):
        """Arbitrary bytes, and a view of `shape` into them."""
        strides, size, offset = [0] * len(shape), dtype.itemsize + self.padding, self.lead
        for axis in reversed(self.order):
            strides[axis] = size * self.steps[axis]
            offset -= min(strides[axis], 0) * max(shape[axis] - 1, 0)
            size = max(abs(strides[axis]) * shape[axis], size)
        block = rng.integers(0, 256, self.lead + size, np.uint8)
        return block, np.ndarray(
            shape, dtype.newbyteorder() if self.swapped else dtype, block, offset, strides
        )


@st.composite
def placements(draw, rank, kind, writing):
    axes, size = list(range(rank)), reference.storage(kind).itemsize
    style = draw(st.sampled_from(["dense", "dense", "strided", "strided", "odd"]))
    if style == "dense":
        return Placement(axes, [1] * rank, draw(st.sampled_from([0, 0, size, 16])))
    step = st.sampled_from([1, 1, 1, -1, 2, -3, *([0] if writing else [])])
    placement = Placement(
        draw(st.permutations(axes)), [draw(step) for _ in axes], size * draw(st.integers(0, 2))
    )
    # DLPack, by which bfloat16 comes, counts in elements and has no byte order.
    if style == "strided" or kind == BFLOAT:
        return placement
    return placement._replace(
        lead=draw(st.integers(0, 5)), padding=draw(st.sampled_from([0, 1])), swapped=draw(st.booleans())
    )


@st.composite
def regions(draw, shape):
    def part(extent):
        start = draw(st.integers(0, max(extent - 1, 0)))
        stop = draw(st.integers(start + 1, extent + 1))
        usual = [slice(None), slice(start, stop), slice(start, stop), slice(start - extent, None)]
        return draw(
            st.sampled_from([*usual, *usual, slice(start, stop, 2), slice(start, None, -1), slice(0, 0)])
        )

    return tuple(map(part, shape[: draw(st.integers(0, len(shape)))])) if draw(st.booleans()) else ()


def float_kinds(rig):
    return [*FLOATS, BFLOAT] if rig.has_bfloat else FLOATS


def castable(rig, kind, writing):
    """The kinds of array that are cast to or from `kind`."""
    everything = [*float_kinds(rig), *INTEGERS, "bool"]

    def allowed(source, target):
        return reference.is_float(target) or source == "bool" or (source in INTEGERS and target in INTEGERS)

    return [kind, *(other for other in everything if allowed(*((other, kind) if writing else (kind, other))))]


def check_transfer(rig, draw, rng, held, shape, kind, writing, options, expect):
    """Move an array of `shape` and `kind`. `expect` takes its values if `writing`, and gives `Bounds`."""
    block, view = draw(placements(len(shape), kind, writing)).lay(rng, shape, reference.storage(kind))
    if writing:
        view[...] = reference.sample(rng, shape, kind)
    before, contents = block.copy(), held.fetch().copy()
    array = rig.view(block, view, kind == BFLOAT)

    if writing:
        held.it.write(array.it, **options)
        expect(reference.values_of(view, kind)).check(held.fetch())
    else:
        assert held.it.read(array.it, **options) is array.it
        assert held.fetch().tobytes() == contents.tobytes()
    block[:] = array.fetch()
    if not writing:
        expect(None).check(reference.values_of(view, kind))
        # Only the array's own bytes may have changed.
        offset = view.ctypes.data - block.ctypes.data if view.size else 0
        raw = np.dtype(f"V{view.itemsize}")
        view.view(raw)[...] = np.ndarray(shape, raw, before, offset, view.strides)
    assert block.tobytes() == before.tobytes()


def placed(contents, region, bounds):
    """`contents` with `bounds` in its `region`."""
    whole = reference.exactly(contents.copy())
    for end, part in zip(whole, bounds, strict=True):
        end[(*region, ...)] = part.reshape(end[(*region, ...)].shape)
    return whole


def check_buffer(rig, draw, writing, rng):
    shape = tuple(draw(st.lists(extents, max_size=4).filter(lambda shape: math.prod(shape) < 5000)))
    ours = draw(st.sampled_from([*FLOATS, *INTEGERS, "bool"]))
    theirs = draw(st.sampled_from(castable(rig, ours, writing)))
    region, flip = draw(regions(shape)), bool(shape) and draw(st.booleans())
    contents = reference.sample(rng, shape, ours)
    selected = contents[(*region, ...)]
    array_shape = (1,) * draw(st.integers(0, 2)) + selected.shape

    def expect(values):
        values = values.reshape(selected.shape) if writing else selected
        values = np.asarray(reference.cast(values[::-1] if flip else values, ours if writing else theirs))
        return (
            placed(contents, region, [values] * 2)
            if writing
            else reference.exactly(values.reshape(array_shape))
        )

    options = {"region": region, "flip": flip}
    check_transfer(rig, draw, rng, rig.buffer(contents), array_shape, theirs, writing, options, expect)


def draw_image_kinds(rig, draw, writing):
    """The image's dtype and meaning, the array's dtype, and the value range."""
    meaning = draw(st.sampled_from(["normalized", "normalized", "float", None]))
    ours = draw(
        st.sampled_from(
            {"normalized": ["uint8"] * 3 + NARROW, "float": FLOATS[:2], None: INTEGERS[:6]}[meaning]
        )
    )
    if meaning and draw(st.booleans()):
        kinds = [*float_kinds(rig), *(INTEGERS if writing else NARROW)]
        return ours, meaning, draw(st.sampled_from(kinds)), draw(st.sampled_from(RANGES))
    if meaning == "normalized":
        kinds = [*float_kinds(rig), ours, ours, *(["bool"] if writing else [])]
    else:
        kinds = [*castable(rig, ours, writing), *(["uint8"] if meaning else [])]
    return ours, meaning, draw(st.sampled_from(kinds)), None


def check_image(rig, draw, writing, rng):
    channels, volume = draw(st.sampled_from([4, 4, 3, 1, 2])), draw(st.integers(0, 3)) == 3
    size = (*([draw(st.integers(1, 3))] if volume else []), draw(extents), draw(extents))
    shape = size if channels == 1 and not volume else (*size, channels)
    ours, meaning, theirs, value_range = draw_image_kinds(rig, draw, writing)
    region, flip = draw(regions(shape)), draw(st.booleans())
    contents = reference.sample(rng, shape, ours)
    selected = contents.reshape(*size, channels)[region]

    count = selected.shape[-1]
    if len(region) <= len(size) or list(range(channels)[region[-1]]) == list(range(channels)):
        others = {3: [1], 4: [3, 3, 1]} if writing else {1: [3, 4], 3: [4], 4: [3, 3]}
        count = draw(st.sampled_from([count, *others.get(count, [])]))
    order = draw(st.sampled_from(["last", "first", *([None] if count == 1 else [])]))
    texels = selected.shape[:-1]
    form = {"last": (*texels, count), "first": (count, *texels), None: texels}[order]
    leading = (1,) * draw(st.integers(0, 1)) if order else ()

    def expect(values):
        if writing:
            values = values.reshape(form)
            values = (
                values[..., None] if order is None else np.moveaxis(values, 0 if order == "first" else -1, -1)
            )
        else:
            values = reference.with_channels(selected, count, reference.opaque_level(ours))
        values = np.flip(values, -3) if flip else values
        bounds = reference.converted(values, theirs, ours, meaning, value_range, writing)
        if writing:
            ends = [
                reference.with_channels(end, selected.shape[-1], reference.opaque_level(ours))
                for end in bounds
            ]
            return placed(contents, region, ends)
        return Bounds(
            *(
                (np.moveaxis(end, -1, 0) if order == "first" else end).reshape(leading + form)
                for end in bounds
            )
        )

    options = {"region": region, "flip": flip, "channels": order, "value_range": value_range}
    held = rig.image(contents, meaning == "normalized")
    check_transfer(rig, draw, rng, held, leading + form, theirs, writing, options, expect)


def test_buffers(rig):
    explore(rig, check_buffer)


def test_images(rig):
    explore(rig, check_image)

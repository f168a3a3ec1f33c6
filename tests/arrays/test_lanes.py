"""Passes with any order of channels and a scaling for each, on the NumPy path and in the kernel."""

from dataclasses import replace

import numpy as np
import pyopencl as cl
import pytest

from crossbuf._arrays import numpy_convert
from crossbuf._arrays.kernel import Dialect, source_code, specialise
from crossbuf._arrays.passes import OPAQUE, Pass, Side
from crossbuf._arrays.scalars import Scalar, choose_scaling
from crossbuf._core.layout import image_layout
from tests.support.opencl import cpu_device

SIZE = (5, 12)
STATISTICS = ((0.485, 0.229), (0.456, 0.224), (0.406, 0.225), (0.0, -2.0))


def side_of(array):
    return Side(Scalar.of(array.dtype), 0, array.strides[:-1], array.shape[-1], array.strides[-1])


def draw_case(rng):
    """A pass, its source, an empty target, and what the target should hold."""
    writing, planar = rng.random(2) < 0.5
    ours, theirs = rng.choice(["u1", "u1", "f4"]), rng.choice(["u1", "f4", "f4", "f2"])
    sources, targets = rng.choice([1, 2, 3, 3, 4, 4, 4], 2)
    lanes = rng.integers(OPAQUE, sources, targets)
    lanes[rng.integers(targets)] = rng.integers(sources)
    lanes = tuple(lanes.tolist())
    statistics = STATISTICS[: rng.choice([0, 1, targets, targets])] if theirs != "u1" else ()

    def empty(channels, dtype, planar):
        planes = np.zeros((channels, *SIZE), dtype)
        return np.moveaxis(planes, 0, -1) if planar else np.zeros((*SIZE, channels), dtype)

    array = empty(sources if writing else targets, theirs, planar)
    resource = empty(targets if writing else sources, ours, False)
    source, target = (array, resource) if writing else (resource, array)
    source_full, target_full = (255 if side.dtype == np.uint8 else 1 for side in (source, target))
    source[...] = rng.random(source.shape) * source_full

    mean, std = np.array(statistics or [(0, 1)]).T
    unit, opaque = source[..., lanes].astype(float) / source_full, np.equal(lanes, OPAQUE)
    if writing:
        expected = np.where(opaque, 1, unit * std + mean) * target_full
    else:
        expected = (np.where(opaque, 1, unit) - mean) / std * target_full
        expected[..., opaque] = expected[..., opaque][..., :1]

    sides = side_of(array), side_of(resource)
    layout = image_layout(resource.shape, ours)
    scaling = choose_scaling(sides[0].scalar, sides[1].scalar, layout, None, writing, statistics)
    step = Pass(SIZE, *sides, bool(writing), lanes, scaling)
    if OPAQUE in lanes:
        step = replace(step, opaque=numpy_convert.opaque_bits(step))
    return step, source, target, expected.clip(0, 255) if target_full == 255 else expected


def convert_with_numpy(step, source, target):
    array, resource = (source, target) if step.writing else (target, source)
    numpy_convert.convert(step, array.ctypes.data, resource.ctypes.data)


def test_numpy_matches_float64():
    rng = np.random.default_rng(0)
    for _ in range(1500):
        step, source, target, expected = draw_case(rng)
        convert_with_numpy(step, source, target)
        tolerance = {"uint8": 0.501, "float16": 2e-3, "float32": 1e-6}[target.dtype.name]
        assert np.abs(target - expected).max() <= tolerance, step


@pytest.mark.slow
def test_the_kernel_matches_numpy():
    rng, queue = np.random.default_rng(1), cl.CommandQueue(cl.Context([cpu_device()]))
    cases = (draw_case(rng) for _ in range(200))
    chosen = [case for case in cases if case[0].scaling and case[0].scaling.per_channel][:4]
    assert {step.writing for step, *_ in chosen} == {False, True}
    for index, (step, source, target, _) in enumerate(chosen):
        launch = specialise(step, Dialect(opencl=True, serial=index % 2), 0, 0, None)
        flags = cl.mem_flags.COPY_HOST_PTR
        given, made = (cl.Buffer(queue.context, flags, hostbuf=side.ravel("K")) for side in (source, target))
        items = np.multiply(launch.groups, launch.group_size).tolist()
        kernel = cl.Program(queue.context, source_code(launch.macros)).build(["-w"]).convert
        kernel(queue, items, launch.group_size, given, np.int64(0), made, np.int64(0), launch.parameters)
        got = np.empty(target.size, target.dtype)
        cl.enqueue_copy(queue, got, made)
        convert_with_numpy(step, source, target)
        assert got.tobytes() == target.ravel("K").tobytes(), step


@pytest.mark.parametrize(
    ("array", "normalized", "statistics", "error", "words"),
    [
        ("u1", True, (0, 1), TypeError, "arrays of floats, not of uint8"),
        ("f4", False, (0, 1), ValueError, "plain uint8"),
        ("f4", True, (0, 1e-40), ValueError, "float32 cannot hold"),
        ("f4", True, (1e38, 0.1), ValueError, "float32 cannot hold"),
    ],
)
def test_statistics_that_cannot_apply_are_refused(array, normalized, statistics, error, words):
    layout = image_layout((4, 4, 4), "u1", normalized)
    with pytest.raises(error, match=words):
        choose_scaling(Scalar.of(np.dtype(array)), Scalar("u", 1), layout, None, True, (statistics,))

"""The kernel that shrinks an array on its device gives what the host gives."""

import numpy as np
import pytest

import crossbuf
from crossbuf._viewer.look import Look
from crossbuf._viewer.shrinking import DeviceValues, Shrinker
from crossbuf._viewer.values import HostValues
from tests.arrays.test_nvrtc import with_real_nvrtc

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("api", "shape", "axes", "dtype", "look"),
    [
        ("opencl", (2, 37, 3, 41, 4), "NHDWC", "float16", Look(normalize="tile")),
        ("cuda", (3, 37, 41), "CHW", "uint8", Look()),
        ("cuda", (41, 5, 2, 37), "WNCH", "float64", Look(value_range=(60, -1))),
        ("cuda", (5, 37, 41), "NHW", "complex64", Look(colormap="inferno", normalize="tile")),
        ("cuda", (1000,), "W", "int64", Look()),
    ],
)
def test_the_device_agrees_with_the_host(api, shape, axes, dtype, look, request):
    if api == "cuda":
        request.getfixturevalue("cuda_standin")
    generator = np.random.default_rng(0)
    array = generator.normal(20, 30, shape).astype(np.int64).astype(dtype)
    if array.dtype.kind == "c":
        array += 1j * array[::-1]
    if array.dtype.kind in "fc":
        array.flat[generator.integers(array.size, size=6)] = np.nan, np.inf, np.inf, -np.inf, np.nan, np.nan
    with crossbuf.publish("array", shape, dtype, kind="buffer", home=api) as feed:
        feed.write(array)
        with crossbuf.subscribe("array", home=feed.home) as subscriber, subscriber.next(60) as frame:
            shrinker = Shrinker(feed.home)
            device, host = DeviceValues(frame, axes, shrinker), HostValues(array, axes)
            assert device.counts == host.counts and any(host.counts) == (array.dtype.kind in "fc")
            np.testing.assert_allclose(device.survey[:2], host.survey[:2], 1e-6)
            (ours, our_marks), (theirs, their_marks) = (
                values.paint(values.ranges(values.range_for(look)), look.colormap, (3, 4))
                for values in (device, host)
            )
            shrinker.close()
    np.testing.assert_array_equal(our_marks, their_marks)
    np.testing.assert_allclose(ours.astype(int), theirs, atol=1)


def test_nvidias_own_compiler_builds_both_kernels():
    script = """
import numpy as np
from crossbuf._apis.cuda.compiler import code_for
from crossbuf._viewer.grid import Grid
from crossbuf._viewer.shrinking import source_code
for dtype, painting in (("float16", True), ("complex128", False)):
    print(code_for(source_code(False, np.dtype(dtype), Grid.of((2, 8, 8, 3)), painting), 86)[1:4].decode())
"""
    assert with_real_nvrtc("-c", script).split() == ["ELF"] * 2

"""Single values: every half float, ties, and the ends of each range."""

import numpy as np
import pytest

from . import reference
from .reference import BFLOAT
from .rigs import on

ALL_BITS = np.arange(1 << 16, dtype=np.uint16)
LINEAR = ("numpy", "pocl", "cuda")


def assert_same(got, expected):
    """Equal, with the same signs of zero, and NaN in the same places."""
    reference.exactly(expected).check(got)
    numbers = expected == expected
    assert (np.signbit(got) == np.signbit(expected))[numbers].all()


def around_every_tie(values):
    """`values`, the points half way between them, and those points' nearest neighbours."""
    finite = np.sort(values[np.isfinite(values)])
    beyond = np.concatenate(
        [finite[:1] - (finite[1] - finite[0]) / 2, finite[-1:] + (finite[-1] - finite[-2]) / 2]
    )
    ties = np.concatenate([finite[:-1] / 2 + finite[1:] / 2, beyond])
    extremes = np.array([np.finfo(values.dtype).max, np.finfo(values.dtype).smallest_subnormal])
    return np.concatenate(
        [values, ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf), extremes, -extremes]
    )


@on(*LINEAR)
@pytest.mark.parametrize("wide", ["float32", "float64"])
def test_every_half_widens_exactly_and_narrows_to_nearest_even(rig, wide):
    halves = ALL_BITS.view(np.float16)
    buffer = rig.buffer(np.zeros(halves.shape, wide))
    buffer.it.write(rig.array(halves).it)
    assert_same(buffer.fetch(), reference.cast(halves, wide))

    values = around_every_tie(reference.cast(halves, wide))
    buffer = rig.buffer(np.zeros(values.shape, np.float16))
    buffer.it.write(rig.array(values).it)
    assert_same(buffer.fetch(), reference.cast(values, "float16"))


@on("numpy", "cuda")
def test_every_bfloat_widens_exactly_and_narrows_to_nearest_even(rig):
    exact = reference.values_of(ALL_BITS, BFLOAT)
    buffer = rig.buffer(np.zeros_like(exact))
    buffer.it.write(rig.view(ALL_BITS.view(np.uint8), ALL_BITS, bfloat=True).it)
    assert_same(buffer.fetch(), exact)

    # Rounding these NaNs as if they were numbers would give an infinity and a zero.
    nans = np.array([0x7F800001, 0xFFFFFFFF], np.uint32).view(np.float32)
    values = np.concatenate([around_every_tie(exact), nans])
    bits = np.zeros(values.shape, np.uint16)
    out = rig.view(bits.view(np.uint8), bits, bfloat=True)
    rig.buffer(values).it.read(out.it)
    assert_same(reference.values_of(out.fetch().view(np.uint16), BFLOAT), reference.cast(values, BFLOAT))


@on("opencl-gl", "cuda-gl")
def test_every_half_survives_an_image(rig):
    halves = ALL_BITS.view(np.float16).reshape(128, 128, 4)
    image, out = rig.image(np.zeros_like(halves)), rig.array(np.zeros_like(halves))
    image.it.write(rig.array(halves).it, flip=True)
    assert_same(image.fetch(), halves[::-1])
    image.it.read(out.it, flip=True)
    assert_same(out.fetch(), halves)


@on(*LINEAR, "opencl-gl")
@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "int16"])
def test_every_level_reads_as_the_nearest_float_and_writes_back(rig, dtype):
    levels = ALL_BITS.astype(dtype).reshape(256, 256)
    full = np.iinfo(dtype).max
    image, floats = rig.image(levels), rig.array(np.zeros(levels.shape, np.float32))
    image.it.read(floats.it)
    assert_same(floats.fetch(), (np.maximum(levels / full, -1)).astype(np.float32))
    image.it.write(floats.it, flip=True)
    assert (image.fetch()[::-1] == np.maximum(levels.astype(int), -full)).all()


@on(*LINEAR)
def test_levels_are_clamped_and_rounded_to_nearest_even(rig):
    given = [0.5, 1.5, 2.5, 254.5, 0.49999997, 0.50000006, -0.0, -3, 255.5, 1e9, -2e7, 3e38, -3e38]
    wanted = [0, 2, 2, 254, 0, 1, 0, 0, 255, 255, 0, 255, 0]
    values = np.array([[*given, np.inf, -np.inf, np.nan, -np.nan]], np.float32)
    image = rig.image(np.full(values.shape, 7, np.uint8))
    image.it.write(rig.array(values).it, value_range=(0, 255))
    assert image.fetch().tolist() == [[*wanted, 255, 0, 0, 0]]


@on("numpy")
@pytest.mark.parametrize("value, level", [(-0.1, 0), (1.1, 255), (np.nan, 0), (0.2, 51)])
def test_one_stray_value_among_ordinary_ones_is_clamped(rig, value, level):
    image = rig.image(np.full((1, 3), 7, np.uint8))
    image.it.write(np.array([[0, value, 1]], np.float32))
    assert image.fetch().tolist() == [[0, level, 255]]


@on(*LINEAR)
def test_a_signed_image_spans_minus_one_to_one(rig):
    image = rig.image(np.full((1, 6), 7, np.int8))
    image.it.write(rig.array(np.array([[-2, -1, 0, np.nan, 1, 2]], np.float32)).it)
    assert image.fetch().tolist() == [[-127, -127, 0, 0, 127, 127]]


@on(*LINEAR)
def test_a_value_range_reaches_a_signed_arrays_lowest_integer(rig):
    out = rig.array(np.zeros((1, 3), np.int8))
    rig.image(np.array([[0, 128, 255]], np.uint8)).it.read(out.it, value_range=(-128, 127))
    assert out.fetch().tolist() == [[-128, 0, 127]]


@on(*LINEAR)
def test_wide_integers_hold_an_images_levels(rig):
    image = rig.image(np.full((1, 4), 7, np.uint8))
    image.it.write(rig.array(np.array([[-5, 3, 255, 1 << 40]])).it)
    assert image.fetch().tolist() == [[0, 3, 255, 255]]

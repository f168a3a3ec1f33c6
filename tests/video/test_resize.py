"""`resize=`, against torch's `interpolate`."""

import numpy as np
import pytest

from tests.arrays.rigs import on

from .pictures import Placed, assert_close, interpolated, noise

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
# Down, up, both, one side only, by whole factors, to and from one texel, and past a CPU's run and chunk.
SIZES = [
    ((37, 53), (11, 17)),
    ((11, 17), (37, 53)),
    ((9, 40), (23, 7)),
    ((12, 20), (12, 9)),
    ((16, 24), (8, 6)),
    ((5, 7), (1, 1)),
    ((1, 1), (4, 3)),
    ((3, 2500), (2, 601)),
    ((2, 300), (3, 1100)),
    ((2, 2500), (1, 2)),
]
either_filter = pytest.mark.parametrize("resize", ["nearest", "bilinear"])


def check_model_input(rig, resize, size, wanted_size):
    texels, out = noise((*size, 4), "uint8"), Placed(rig, np.zeros((3, *wanted_size), np.float32), padding=1)
    rig.image(texels).it.read(out=out.it, resize=resize, mean=MEAN, std=STD, flip=True, channels="first")
    got = out.fetch().transpose(1, 2, 0) * STD + MEAN
    assert_close(got, interpolated(texels[::-1, :, :3] / 255, wanted_size, resize), 1e-3)


def check_model_output(rig, resize, size, wanted_size):
    values, image = noise((*size, 3), "float32"), rig.image(noise((*wanted_size, 4), "uint8"))
    image.it.write(Placed(rig, values, channel_axes=1).it, resize=resize, flip=True, channels="last")
    wanted = np.dstack([interpolated(values, wanted_size, resize)[::-1], np.ones(wanted_size)])
    assert_close(image.fetch(), wanted * 255, 0.5 + 0.255)


@on("numpy", "numpy-gl")
@either_filter
@pytest.mark.parametrize("check", [check_model_input, check_model_output], ids=["read", "write"])
def test_up_and_down_on_the_host(rig, check, resize):
    for sizes in SIZES:
        check(rig, resize, *sizes)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rig", "check", "resize"),
    [
        ("pocl", check_model_input, "bilinear"),
        ("cuda-gl", check_model_input, "bilinear"),
        ("cuda-gl", check_model_output, "nearest"),
    ],
    indirect=["rig"],
)
def test_up_and_down_on_each_device(rig, check, resize):
    # Short rows of floats have their strides compiled in, so each would be one more kernel.
    for sizes in SIZES:
        if check is check_model_output or np.prod(sizes[1]) > 16:
            check(rig, resize, *sizes)


@on("numpy")
@pytest.mark.parametrize("wanted_size", [(224, 224), (30, 3001)])
def test_4k_noise_is_within_a_thousandth(rig, wanted_size):
    texels, out = noise((60, 3840, 4), "uint8"), np.empty((*wanted_size, 3), np.float32)
    rig.image(texels).it.read(out=out, resize="bilinear")
    assert_close(out, interpolated(texels[..., :3] / 255, wanted_size, "bilinear"), 1e-3)


@on("numpy")
def test_nearest_picks_the_texels_that_torch_picks(rig):
    for length in range(1, 50, 2):
        places = np.arange(length, dtype=np.float32).reshape(1, length)
        image = rig.image(places).it
        for wanted in range(1, 50, 5):
            got = image.read(out=np.empty((1, wanted), np.float32), resize="nearest")
            assert np.array_equal(got, interpolated(places[..., None], (1, wanted), "nearest")[..., 0])


@on("numpy", "cuda")
def test_nearest_keeps_every_bit_of_an_integer(rig):
    ids, out = noise((6, 8), "uint32"), Placed(rig, np.zeros((9, 5), np.uint32))
    rig.image(ids).it.read(out=out.it, resize="nearest")
    assert np.array_equal(out.fetch(), interpolated(ids[..., None], (9, 5), "nearest")[..., 0])


@on("numpy", "cuda")
def test_infinity_and_nan_reach_only_the_texels_that_they_have_a_share_in(rig):
    depths = np.full((9, 12), np.finfo(np.float32).max / 2, np.float32)
    depths[0, 0], depths[8, 11] = np.inf, np.nan
    out = Placed(rig, np.zeros((3, 4), np.float32))
    rig.image(depths).it.read(out=out.it, resize="bilinear")
    wanted = np.full((3, 4), depths[1, 1])
    wanted[0, 0], wanted[2, 3] = np.inf, np.nan
    np.testing.assert_allclose(out.fetch(), wanted, rtol=1e-5)

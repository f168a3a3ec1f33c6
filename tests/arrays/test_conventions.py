"""Arrays as cameras, toolkits and models have them, each with the one right result."""

import warnings
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from pyopencl import cltypes

import crossbuf

from .producers import DLPack
from .rigs import on

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
host = on("numpy")


def counting(*shape, dtype=np.uint8):
    return np.arange(np.prod(shape)).astype(dtype).reshape(shape)


@host
def test_layers_come_one_picture_each_where_only_that_fits(rig):
    layers = counting(5, 2, 6, 4)
    out = rig.image(layers).it.read(np.zeros((5, 3, 2, 6), np.uint8))
    assert_array_equal(out, layers[..., :3].transpose(0, 3, 1, 2))


@host
@pytest.mark.parametrize("options", [{}, {"channels": "first"}])
def test_three_layers_keep_their_channels_first_and_warn(rig, options):
    layers = counting(3, 2, 6, 4)
    image, out = rig.image(layers).it, np.zeros((3, 3, 2, 6), np.uint8)
    with pytest.warns(UserWarning, match='axes="CDHW".*axes="DCHW"') as caught:
        image.read(out, **options)
        image.read(out, **options)
    assert [warning.filename for warning in caught] == [__file__]
    assert_array_equal(out, layers[..., :3].transpose(3, 0, 1, 2))
    assert_array_equal(image.read(out, axes="NCHW"), layers[..., :3].transpose(0, 3, 1, 2))
    assert_array_equal(image.read(out, axes="CDHW"), layers[..., :3].transpose(3, 0, 1, 2))


@host
@pytest.mark.parametrize(
    "shape, options, expected, dtype",
    [
        ((4, 6, 4), {"order": "bgr"}, (4, 6, 3), "u1"),
        ((4, 6, 4), {"order": "rgb", "axes": "NCHW", "mean": (1, 2, 3)}, (1, 3, 4, 6), "f4"),
        ((4, 6, 4), {"axes": "WHC"}, (6, 4, 4), "u1"),
        ((4, 6, 4), {"tiles": (2, 3), "channels": "first"}, (6, 4, 2, 2), "u1"),
        ((4, 6, 4), {"region": np.s_[:, 1]}, (4, 4), "u1"),
        ((4, 6, 4), {"region": np.s_[..., 3], "std": 2}, (4, 6), "f4"),
        ((4, 6), {"order": "rgbx"}, (4, 6, 4), "u1"),
        ((4, 6), {"region": (1, 2)}, (), "u1"),
        ((5, 4, 6, 3), {"axes": "NCHW"}, (5, 3, 4, 6), "u1"),
        ((5, 4, 6, 3), {"region": 2, "tiles": (1, 2)}, (2, 4, 3, 3), "u1"),
    ],
)
def test_a_new_array_has_the_shape_that_the_options_describe(rig, shape, options, expected, dtype):
    made = rig.image(counting(*shape)).it.read(**options)
    assert (made.shape, made.dtype) == (expected, dtype)


@on("numpy", "numpy-gl", "cuda-gl")
@pytest.mark.parametrize(
    "region", [np.s_[:, 1], np.s_[-1], np.s_[1, 2:], np.s_[..., 2], np.s_[0, 1, 2]], ids=str
)
@pytest.mark.parametrize("kind", ["buffer", "image"])
def test_a_region_indexes_as_numpy_does(rig, kind, region):
    expected = counting(5, 6, 4)
    held = getattr(rig, kind)(expected)
    assert_array_equal(held.it.read(region=region), expected[region], strict=True)
    expected[region] += 100
    held.it.write(rig.array(np.asarray(expected[region])).it, region=region)
    assert_array_equal(held.fetch(), expected)


@host
@pytest.mark.parametrize("mode", ["P", "PA", "CMYK", "HSV", "RGBX"])
def test_a_pillow_image_gives_its_colours(rig, mode):
    image = rig.image(np.zeros((2, 5, 4), np.uint8))
    image.it.write(Image.new("RGB", (5, 2), "red").convert(mode))
    assert (image.fetch() == (255, 0, 0, 255)).all()


@host
@pytest.mark.parametrize("kind", ["buffer", "image"])
def test_a_palette_image_gives_one_channel_its_indices(rig, kind):
    labels, held = Image.new("P", (5, 2), 7), getattr(rig, kind)(np.zeros((2, 5), np.uint8))
    labels.putpalette([255, 0, 0] * 256)
    held.it.write(labels)
    assert (held.fetch() == 7).all()


@host
@pytest.mark.parametrize("dtype", ["uint32", "int32"])
def test_packed_pixels_are_pointed_out_and_the_advice_works(rig, dtype):
    image, packed = rig.image(np.zeros((2, 5, 4), np.uint8)), np.full((2, 5), 0x7F102030, dtype)
    with pytest.warns(UserWarning, match=r'array\[..., None\].view\("uint8"\).*order="bgra"'):
        image.it.write(packed)
    with pytest.raises(ValueError, match="packed pixel"):
        image.it.read(packed)
    image.it.write(packed[..., None].view("uint8"), order="bgra")
    assert (image.fetch() == (0x10, 0x20, 0x30, 0x7F)).all()
    image.it.write(packed & 0xFF, value_range=(0, 255))
    assert (image.fetch() == (0x30, 0x30, 0x30, 255)).all()


@host
def test_a_warning_that_is_an_error_writes_nothing(rig):
    image = rig.image(np.zeros((2, 5, 4), np.uint8))
    for _ in range(2):
        with warnings.catch_warnings(action="error"), pytest.raises(UserWarning):
            image.it.write(np.ones((2, 5), np.uint32))
    assert not image.fetch().any()


@on("numpy", "pocl")
def test_a_vector_type_is_a_last_axis(rig):
    lanes = counting(10, 4, dtype=np.float32)
    points = rig.buffer(np.zeros((10, 3), np.float32))
    points.it.write(rig.array(lanes.view(cltypes.float3)[:, 0]).it)
    assert_array_equal(points.fetch(), lanes[:, :3])

    vectors = rig.buffer(lanes.view(cltypes.float3)[:, 0])
    vectors.it.write(rig.array(-lanes[:, :3]).it)
    assert_array_equal(vectors.fetch().view(np.float32).reshape(10, 4), lanes * (-1, -1, -1, 1))

    image, texels = rig.image(np.zeros((2, 5, 4), np.uint8)), counting(2, 5, 4)
    image.it.write(rig.array(texels.view(cltypes.uchar4)[..., 0]).it)
    assert_array_equal(image.fetch(), texels)


@host
def test_dlpacks_lanes_are_a_last_axis(rig):
    lanes, points = counting(30, dtype=np.float32), rig.buffer(np.zeros((5, 3), np.float32))
    # A stride of two vectors.
    points.it.write(DLPack(lanes[:10:2], lanes=3))
    assert_array_equal(points.fetch(), lanes.reshape(10, 3)[::2])


@on("numpy", "numpy-gl")
@pytest.mark.parametrize("dtype", ["uint8", "float32"])
@pytest.mark.parametrize("kind", ["buffer", "image"])
def test_flat_bytes_are_the_contents(rig, kind, dtype):
    expected = counting(5, 7, 4, dtype=dtype)
    held, out = getattr(rig, kind)(np.zeros_like(expected)), bytearray(expected.nbytes)
    held.it.write(expected.tobytes())
    assert_array_equal(held.fetch(), expected)
    assert held.it.read(out, flip=True) == expected[::-1].tobytes()
    held.it.write(memoryview(expected[0].tobytes()).cast("c"), region=3)
    assert_array_equal(held.fetch()[3], expected[0])


@host
def test_flat_bytes_have_the_channels_that_order_names(rig):
    image, pixels = rig.image(np.zeros((5, 7, 4), np.uint8)), counting(5, 7, 3)
    image.it.write(pixels.tobytes(), order="bgr")
    assert_array_equal(image.fetch()[..., 2::-1], pixels)


@on("numpy", "numpy-gl")
def test_an_image_without_alpha_drops_the_arrays(rig):
    image, pixels = rig.image(np.zeros((5, 7, 3), np.uint8)), counting(5, 7, 4)
    image.it.write(pixels)
    assert_array_equal(image.fetch(), pixels[..., :3])


@on("numpy", "cuda")
def test_a_bfloat16_buffer_goes_both_ways(rig):
    values = np.array([[1, -2.5, 0.125]], np.float32)
    with crossbuf.buffer((1, 3), ml_dtypes.bfloat16, home=rig.device) as held:
        for given in (
            rig.array(values).it,
            values.astype(ml_dtypes.bfloat16),
            torch.tensor(values).bfloat16(),
        ):
            held.write(np.zeros_like(values))
            held.write(given)
            assert_array_equal(held.read(), values.astype(ml_dtypes.bfloat16), strict=True)
            assert_array_equal(held.read(dtype="float32"), values)
            assert held.read(torch.zeros(1, 3, dtype=torch.bfloat16)).tolist() == values.tolist()


@on("cuda")
def test_a_bfloat16_block_says_so_through_dlpack(rig):
    values = np.array([1, -2.5, 0.125], ml_dtypes.bfloat16)
    floats = rig.buffer(np.zeros(3, np.float32))
    with rig.buffer(values).it.access(rig.device) as array:
        floats.it.write(
            SimpleNamespace(__dlpack__=array.__dlpack__, __dlpack_device__=array.__dlpack_device__)
        )
    assert floats.fetch().tolist() == [1, -2.5, 0.125]


@host
@pytest.mark.parametrize("dtype", [ml_dtypes.float8_e5m2, ml_dtypes.float8_e4m3fn])
def test_float8_is_copied_and_not_converted(rig, dtype):
    values = np.array([1, -2, 0.5], dtype)
    held = rig.buffer(np.zeros_like(values))
    held.it.write(values, flip=True)
    assert held.fetch().tobytes() == values[::-1].tobytes()
    with pytest.raises(TypeError, match=r"cannot convert float8.*float16"):
        rig.buffer(np.zeros(3, np.float32)).it.write(values)


@host
def test_statistics_follow_the_arrays_order_and_may_change_between_calls(rig):
    image = rig.image(np.full((2, 5, 4), (51, 102, 153, 255), np.uint8)).it
    out, std = np.zeros((3, 2, 5), np.float32), torch.tensor([1, 2, 4]).view(3, 1, 1)
    for mean in ([0.1, 0.2, 0.3], np.array([0.1, 0.2, 0.3])):
        for _ in range(3):
            image.read(out, order="bgr", mean=mean, std=std)
            assert_allclose(out[:, 0, 0], (np.array([0.6, 0.4, 0.2]) - mean) / (1, 2, 4), atol=1e-6)
            mean[0] += 1

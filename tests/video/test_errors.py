"""Requests that cannot be met say why, and change nothing."""

import numpy as np
import pyopencl.array
import pytest

import crossbuf
from crossbuf import YUV
from tests.support.opencl import cpu_device

from .pictures import noise


def planes(*shapes, dtype="uint8"):
    return [np.full(shape, 7, dtype) for shape in shapes]


NV12 = (6, 8), (3, 4, 2)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"matrix": "bt.709"}, 'matrix is "bt601", "bt709" or "bt2020", not \'bt.709\''),
        ({"matrix": None}, "matrix is"),
        ({"matrix": ["bt709"]}, "matrix is"),
        ({"matrix": "bt709", "range": "tv"}, 'range is "limited" or "full"'),
        ({"matrix": "bt709", "siting": "centre"}, 'siting is "left", "center" or "topleft"'),
        ({"matrix": "bt709", "bits": 17}, "bits is a whole number from 8 to 16"),
        ({"matrix": "bt709", "bits": 10.5}, "bits is a whole number from 8 to 16"),
    ],
)
def test_an_unknown_colour_description(keywords, message):
    with pytest.raises(ValueError, match=message):
        YUV(*planes(*NV12), **keywords)


def test_the_matrix_is_never_guessed():
    with pytest.raises(TypeError, match="matrix"):
        YUV(*planes(*NV12))


@pytest.mark.parametrize("call", ["write", "read"])
@pytest.mark.parametrize(
    ("given", "options", "error", "message"),
    [
        (planes((6, 8), (3, 5, 2)), {}, ValueError, r"\(3, 5, 2\) does not fit luma.*\(3, 4, 2\) for 4:2:0"),
        (planes((6, 8), (3, 7)), {}, ValueError, "does not fit luma"),
        (planes((6, 8), (2, 3, 4)), {}, ValueError, "does not fit luma"),
        (planes((6, 8), ()), {}, ValueError, "does not fit luma"),
        (planes((6, 8), (3, 4), (6, 4)), {}, ValueError, r"\(3, 4\) and \(6, 4\) does not fit"),
        (planes((6, 8), (6, 2), (6, 2)), {}, ValueError, "does not fit luma"),
        (planes((7, 9), (3, 4), (3, 4)), {"resize": "nearest"}, ValueError, r"would be \(4, 5\) for 4:2:0"),
        (planes(48, 24), {}, ValueError, "has rows and columns"),
        (planes((4, 8), (2, 4, 2)), {}, ValueError, r"\(4, 8\) does not fit shape \(6, 8\).*resize="),
        (planes((2, 6, 8), (2, 3, 4, 2)), {}, ValueError, r"\(2, 6, 8\) does not fit shape \(6, 8\)"),
        (planes(*NV12, dtype="float32"), {}, TypeError, "all uint8 or all uint16, not float32, float32"),
        ([*planes((6, 8)), *planes((3, 8), dtype="uint16")], {}, TypeError, "not uint8, uint16"),
        ([*planes((6, 8)), "uv"], {}, TypeError, "plane u is a str"),
        (planes(*NV12), {"order": "bgr"}, ValueError, "order= describes an RGB array"),
        (planes(*NV12), {"std": 2}, ValueError, "mean= and std= describe an RGB array"),
        (planes(*NV12), {"value_range": (0, 255)}, ValueError, "value_range= describes"),
        (planes(*NV12), {"region": np.s_[..., :2]}, ValueError, "red, green and blue.* has 2 channels"),
    ],
)
def test_planes_that_do_not_fit(call, given, options, error, message):
    texels = noise((6, 8, 4), "uint8")
    with crossbuf.image(texels.shape, "uint8", home="cpu") as image:
        image.native[...] = texels
        with pytest.raises(error, match=message):
            getattr(image, call)(YUV(*given, matrix="bt709"), **options)
        assert np.array_equal(image.native, texels)
    assert all((plane == 7).all() for plane in given if isinstance(plane, np.ndarray))


@pytest.mark.parametrize(
    ("make", "shape", "dtype", "message"),
    [
        (crossbuf.buffer, (6, 8, 3), "uint8", "images only"),
        (crossbuf.image, (6, 8, 4), "uint32", "holds plain uint32"),
        (crossbuf.image, (6, 8), "uint8", "For luma alone"),
    ],
)
def test_a_resource_that_holds_no_colours(make, shape, dtype, message):
    with make(shape, dtype, home="cpu") as resource, pytest.raises(ValueError, match=message):
        resource.write(YUV(*planes(*NV12), matrix="bt709"))


@pytest.fixture
def image():
    with crossbuf.image((6, 8, 4), "uint8", home="cpu") as made:
        yield made


def test_more_bits_than_the_planes_have(image):
    with pytest.raises(ValueError, match="bits=10 needs planes of uint16"):
        image.write(YUV(*planes(*NV12), matrix="bt709", bits=10))


def test_planes_on_two_devices(image):
    y, uv = planes(*NV12)
    on_device = pyopencl.array.to_device(crossbuf.device(cpu_device()).native, uv)
    with pytest.raises(ValueError, match="on one device"):
        image.write(YUV(y, on_device, matrix="bt709"))


def test_a_plane_that_cannot_be_written(image):
    y, uv = planes(*NV12)
    overlapping = np.lib.stride_tricks.as_strided(uv, strides=(0, 2, 1))
    with pytest.raises(ValueError, match="overlap"):
        image.read(out=YUV(y, overlapping, matrix="bt709"))
    uv.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        image.read(out=YUV(y, uv, matrix="bt709"))
    assert (y == 7).all()


@pytest.mark.parametrize("on_device", [False, True])
def test_planes_of_out_that_overlap_each_other(image, on_device):
    rows = np.full((9, 16), 7, np.uint8)
    rows = pyopencl.array.to_device(crossbuf.device(cpu_device()).native, rows) if on_device else rows
    y, u = rows[:6, :8], rows[6:, :4]
    for chroma in ([rows[5:8, :8]], [u, u], [u, rows[6:, 3:7]], [rows[3:6, 7:15]]):
        with pytest.raises(ValueError, match="planes overlap each other"):
            image.read(out=YUV(y, *chroma, matrix="bt709"))
    assert ((rows.get() if on_device else rows) == 7).all()
    # Beside the luma, and interleaved.
    image.read(out=YUV(y, rows[:3, 9::2], rows[:3, 8::2], matrix="bt709"))
    assert (rows.get() if on_device else rows)[0].tolist() == [16] * 8 + [128] * 8


def test_sizes_that_cannot_be_resized(image):
    with pytest.raises(ValueError, match="the array is empty"):
        image.write(np.zeros((0, 5, 4), np.uint8), resize="nearest")
    with pytest.raises(ValueError, match="the region is empty"):
        image.read(out=np.zeros((5, 5, 4), np.uint8), region=np.s_[:0], resize="bilinear")
    with pytest.raises(ValueError, match="up to 1,048,576 pixels a side"):
        image.write(np.broadcast_to(np.uint8(0), (5, 1 << 40, 4)), resize="bilinear")
    with pytest.raises(TypeError, match="floats, or 8- or 16-bit integers, not int32"):
        image.read(out=np.zeros((5, 5, 4), np.int32), resize="bilinear")


def test_resizing_to_nothing_does_nothing(image):
    assert image.read(out=np.zeros((0, 5, 4), np.uint8), resize="bilinear").size == 0
    image.write(np.ones((5, 5, 4), np.uint8), region=np.s_[:0], resize="bilinear")
    assert not image.native.any()

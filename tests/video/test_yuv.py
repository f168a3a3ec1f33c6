"""YUV planes to an image and back, against zimg."""

import itertools

import numpy as np
import pytest

from tests.arrays.rigs import on

from . import zimg
from .pictures import assert_close, chroma_size, noise, random_planes, video

# Rounding takes half a level.
TOLERANCE = 0.51
COLOURS = [
    {"matrix": matrix, "range": levels, "siting": siting}
    for matrix, levels, siting in itertools.product(
        ("bt601", "bt709", "bt2020"), ("limited", "full"), ("left", "center", "topleft")
    )
]
# Even and odd, as small as can be subsampled, and wider than a CPU's work item.
SIZES = [(6, 10), (7, 9), (2, 2), (3, 3), (4, 1027)]
# A subsampling, whether U and V are paired, a dtype, and how many of its low bits are used.
FORMATS = {
    "nv12": ("420", True, "uint8", None),
    "p010": ("420", True, "uint16", None),
    "yuv420p": ("420", False, "uint8", None),
    "yuv422p": ("422", False, "uint8", None),
    "yuv440p": ("440", False, "uint8", None),
    "yuv444p": ("444", False, "uint8", None),
    "yuv420p10": ("420", False, "uint16", 10),
    "yuv444p12be": ("444", False, ">u2", 12),
}


def check_write(rig, name, size, colour, dtype="uint8", start=0):
    subsampling, paired, stored, bits = FORMATS[name]
    planes = random_planes(size, subsampling, stored, bits)
    image = rig.image(noise((*size, 4), dtype))
    image.it.write(video(rig, *planes, paired=paired, padding=3, start=start, bits=bits, **colour).it)
    wanted = np.dstack([zimg.to_rgb(*planes, bits=bits, **colour), np.ones(size)])
    if dtype == "uint8":
        assert_close(image.fetch(), wanted.clip(0, 1) * 255, TOLERANCE)
    else:
        assert_close(image.fetch(), wanted, 1e-5)


def check_read(rig, name, size, colour, dtype="uint8", start=0):
    subsampling, paired, stored, bits = FORMATS[name]
    texels, depth = noise((*size, 4), dtype), bits or 8 * np.dtype(stored).itemsize
    planes = random_planes(size, subsampling, stored)
    out = video(rig, *planes, paired=paired, padding=3, start=start, bits=bits, **colour)
    assert rig.image(texels).it.read(out=out.it) is out.it
    wanted = zimg.to_yuv(
        texels / (255 if dtype == "uint8" else 1), chroma_size(size, subsampling), depth, **colour
    )
    for got, plane in zip(out.fetch(), wanted, strict=True):
        assert_close(got, plane, TOLERANCE + 2**depth * 1e-6)


both_ways = pytest.mark.parametrize("check", [check_write, check_read], ids=["write", "read"])


@on("numpy")
@both_ways
@pytest.mark.parametrize("name", FORMATS)
def test_every_format_colour_and_size_on_the_host(rig, check, name):
    for colour, size in zip(COLOURS, itertools.cycle(SIZES)):
        check(rig, name, size, colour)
    check(rig, name, SIZES[1], COLOURS[0], "float32", start=1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rig", "check"),
    [("pocl", check_write), ("opencl-gl", check_write), ("cuda-gl", check_write), ("cuda-gl", check_read)],
    indirect=["rig"],
)
def test_nv12_of_every_colour_and_size_on_each_device(rig, check):
    for colour, size in zip(COLOURS, itertools.cycle(SIZES)):
        check(rig, "nv12", size, colour)


@pytest.mark.slow
@on("cuda")
@pytest.mark.parametrize(("check", "name"), [(check_write, "p010"), (check_read, "yuv444p12be")])
def test_deep_formats_on_a_gpu(rig, check, name):
    for colour, size in zip(COLOURS[::4], SIZES, strict=True):
        check(rig, name, size, colour, "float32")


@on("numpy")
def test_the_colour_bars_of_bt709_have_the_standards_levels(rig):
    bars = np.array(
        [[[1, 1, 1], [1, 1, 0], [0, 1, 1], [0, 1, 0], [1, 0, 1], [1, 0, 0], [0, 0, 1], [0, 0, 0]]]
    )
    out = video(rig, *random_planes((1, 8), "444"), paired=False, matrix="bt709")
    rig.image((255 * bars).astype(np.uint8)).it.read(out=out.it)
    assert [plane[0].tolist() for plane in out.fetch()] == [
        [235, 219, 188, 173, 78, 63, 32, 16],
        [128, 16, 154, 42, 214, 102, 240, 128],
        [128, 138, 16, 26, 230, 240, 118, 128],
    ]

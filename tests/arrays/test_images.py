"""Layouts of images that users meet, and those that have a path of their own."""

import tracemalloc

import numpy as np
import pytest
import torch

import crossbuf
from crossbuf._arrays import kernel

from . import reference
from .rigs import on


def test_rows_are_not_padded(rig):
    values = np.arange(6, dtype=np.uint8).reshape(2, 3)
    image = rig.image(np.zeros_like(values))
    image.it.write(rig.array(values).it)
    assert image.fetch().ravel().tolist() == [0, 1, 2, 3, 4, 5]


def test_a_channels_last_view_of_planes_is_read_by_its_strides(rig):
    block = np.arange(16, dtype=np.uint8)
    image = rig.image(np.zeros((2, 2, 4), np.uint8))
    image.it.write(rig.view(block, block.reshape(4, 2, 2).transpose(1, 2, 0)).it)
    assert image.fetch()[0, 0].tolist() == [0, 4, 8, 12]


def test_three_channels_gain_an_opaque_alpha_and_lose_it_again(rig):
    rgb = np.arange(18, dtype=np.uint8).reshape(2, 3, 3)
    image, out = rig.image(np.zeros((2, 3, 4), np.uint8)), rig.array(np.zeros_like(rgb))
    image.it.write(rig.array(rgb).it)
    assert image.fetch()[0, 1].tolist() == [3, 4, 5, 255]
    image.it.read(out.it)
    assert (out.fetch() == rgb).all()


@on("numpy", "pocl", "cuda", "cuda-gl")
@pytest.mark.parametrize("flip", [False, True])
@pytest.mark.parametrize(
    "dtype, channels, order",
    [("float32", 3, "first"), ("float32", 3, "last"), ("float32", 4, "last"), ("uint8", 3, "last")],
)
def test_frames_larger_than_a_strip_or_a_work_group(rig, dtype, channels, order, flip):
    size, rng = (141, 520), np.random.default_rng(0)
    options = {"flip": flip, "channels": order}

    def as_texels(array):
        return (np.moveaxis(array, 0, -1) if order == "first" else array)[:: -1 if flip else 1]

    values = reference.sample(rng, (channels, *size) if order == "first" else (*size, channels), dtype)
    image, out = rig.image(np.zeros((*size, 4), np.uint8)), rig.array(np.zeros_like(values))
    image.it.write(rig.array(values).it, **options)
    levels = image.fetch()
    reference.converted(as_texels(values), dtype, "uint8", "normalized", None, True).check(
        levels[..., :channels]
    )
    assert (levels[..., channels:] == 255).all()
    image.it.read(out.it, **options)
    reference.converted(levels[..., :channels], dtype, "uint8", "normalized", None, False).check(
        as_texels(out.fetch())
    )


@on("numpy")
@pytest.mark.parametrize(
    "shape, given, options, first_texel",
    [
        ((3, 3, 3), (3, 3, 3), {}, [0, 1, 2]),
        ((3, 3, 3), (3, 3, 3), {"channels": "first"}, [0, 9, 18]),
        ((3, 3, 4), (3, 3, 3), {"channels": "last"}, [0, 1, 2, 255]),
        ((2, 5, 4), (1, 1, 3, 2, 5), {}, [0, 10, 20, 255]),
        ((2, 5, 3), (2, 5), {}, [0, 0, 0]),
        ((1, 5, 4), (1, 5, 4), {}, [0, 1, 2, 3]),
        ((2, 2, 5, 4), (3, 2, 2, 5), {}, [0, 20, 40, 255]),
    ],
)
def test_a_shape_is_taken_in_the_way_that_fits(rig, shape, given, options, first_texel):
    image = rig.image(np.full(shape, 99, np.uint8))
    image.it.write(np.arange(np.prod(given), dtype=np.uint8).reshape(given), **options)
    assert image.fetch().reshape(-1, shape[-1])[0].tolist() == first_texel


@on("numpy")
def test_a_new_array_follows_the_options(rig):
    texels = np.arange(24, dtype=np.uint8).reshape(2, 3, 4)
    image = rig.image(texels).it
    planes = image.read(channels="first", region=np.s_[:, 1:, :3], flip=True)
    assert planes.dtype == np.uint8
    assert planes.tolist() == texels[::-1, 1:, :3].transpose(2, 0, 1).tolist()
    scaled = image.read(value_range=(0, 510))
    assert scaled.dtype == np.float32
    np.testing.assert_allclose(scaled, texels * 2, rtol=1e-6)


@on("opencl-gl")
@pytest.mark.parametrize("channels, dtype", [(2, "uint8"), (2, "float32"), (4, "int8")])
@pytest.mark.parametrize("region", [np.s_[:, :], np.s_[1:3, 2:5]], ids=["all", "part"])
def test_parts_of_formats_that_opencl_kernels_cannot_reach(rig, channels, dtype, region):
    expected = np.arange(-128, -128 + 24 * channels).astype(dtype).reshape(4, 6, channels)
    image, out = rig.image(expected), rig.array(np.zeros_like(expected[region]))
    image.it.read(out.it, region=region, flip=True)
    assert (out.fetch() == expected[region][::-1]).all()
    image.it.write(out.it, region=region)
    expected[region] = out.fetch()
    assert (image.fetch() == expected).all()


@on("opencl-gl")
def test_an_image_stored_as_bgra_keeps_its_channels(rig, opencl_standin):
    opencl_standin.set("bgra", True)
    texels = np.arange(32, dtype=np.uint8).reshape(2, 4, 4)
    image = rig.image(np.zeros_like(texels))
    image.it.write(rig.array(texels).it)
    assert (image.fetch() == texels).all()


@on("cuda", "opencl")
def test_long_indices_give_the_same_result(rig, monkeypatch):
    monkeypatch.setattr(kernel, "_SHORT_INDEX_LIMIT", 0)
    planes = np.arange(4 * 2 * 3 * 12, dtype=np.uint16).reshape(4, 2, 3, 12)
    image = rig.image(np.zeros((2, 3, 12, 4), np.uint16))
    image.it.write(rig.array(planes).it, flip=True)
    assert (image.fetch() == np.moveaxis(planes, 0, -1)[:, ::-1]).all()


@on("cuda", "pocl")
def test_more_rows_than_a_grid_has(rig):
    values = np.arange(270_000 * 33, dtype=np.uint32).astype(np.uint8).reshape(-1, 33)
    buffer = rig.buffer(np.zeros_like(values))
    buffer.it.write(rig.array(values).it, flip=True)
    assert (buffer.fetch() == values[::-1]).all()


def warm_peak(call):
    call()
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@on("numpy", "numpy-gl")
@pytest.mark.parametrize(
    "shape, dtype",
    [((3, 1080, 1920), "f4"), ((1080, 1920, 3), "f4"), ((1080, 1920, 3), "u1"), ((1080, 1920, 4), "u1")],
)
@pytest.mark.parametrize("call", ["write", "read"])
def test_a_warm_call_allocates_nothing_of_a_frames_size(rig, call, shape, dtype):
    image, array = rig.image(np.zeros((1080, 1920, 4), np.uint8)).it, np.zeros(shape, dtype)
    assert warm_peak(lambda: getattr(image, call)(array, flip=True)) < image.nbytes / 6


@pytest.mark.parametrize(
    "shape, dtype, options",
    [
        ((1080, 1920, 3), "u1", {}),
        ((1080, 1920, 4), "u1", {"order": "argb"}),
        ((1920, 1080, 3), "f4", {"order": "bgr", "axes": "WHC", "mean": (1, 2, 3)}),
        ((16, 3, 270, 480), "f2", {"tiles": (4, 4), "std": (1, 2, 3)}),
    ],
)
@pytest.mark.parametrize("call", ["write", "read"])
def test_neither_options_nor_padding_need_memory_of_a_frames_size(call, shape, dtype, options):
    with crossbuf.image((1080, 1920, 3), "u1", home="vulkan") as image:
        array = np.zeros(shape, dtype)
        assert warm_peak(lambda: getattr(image, call)(array, **options)) < image.nbytes / 4


def test_a_warm_bfloat16_write_widens_in_scratch():
    planes = torch.full((3, 480, 640), 0.5, dtype=torch.bfloat16)
    with crossbuf.image((480, 640, 4), "u1", home="cpu") as image:
        assert warm_peak(lambda: image.write(planes)) < image.nbytes / 6
        assert (image.read() == (128, 128, 128, 255)).all()

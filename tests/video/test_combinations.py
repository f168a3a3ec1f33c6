"""Seeded combinations of `resize=` and YUV with every other option, against torch and zimg in float64."""

import random

import numpy as np
import pytest

import crossbuf
from tests.arrays.rigs import on

from . import zimg
from .pictures import (
    SUBSAMPLINGS,
    Placed,
    assert_close,
    chroma_size,
    interpolated,
    noise,
    random_planes,
    video,
)

WHITES = {"uint8": 255, "uint16": 65535, "int8": 127, "float16": 1, "float32": 1}


class Scene:
    """An image, and the stack of pictures that some options pick from it."""

    def __init__(self, rig, draw):
        self.dtype, self.options = draw.choice(list(WHITES)), {"flip": draw.random() < 0.5}
        self.size, self.channels = (draw.randint(5, 12), draw.randint(5, 12)), draw.choice([3, 4])
        kind, (height, width) = draw.choice(["whole", "region", "steps", "tiles", "layers"]), self.size
        self.stack = {"tiles": (6,), "layers": (5,)}.get(kind, ())
        shape = {"whole": self.size, "tiles": (2 * height, 3 * width), "layers": (5, *self.size)}.get(
            kind, (30, 30)
        )
        if kind == "tiles":
            self.options["tiles"] = (2, 3)
        elif kind == "region":
            self.options["region"] = np.s_[3 : 3 + height, 2 : 2 + width]
        elif kind == "steps":
            self.options["region"] = np.s_[height:0:-1, 1 : 1 + 2 * width : 2]
        self.texels = noise((*shape, self.channels), self.dtype)
        self.image, self.white = rig.image(self.texels), WHITES[self.dtype]

    def _pictures(self, texels):
        """A view, with two leading axes for tiles."""
        view = texels[self.options.get("region", ...)]
        if "tiles" in self.options:
            view = view.reshape(2, self.size[0], 3, self.size[1], -1).swapaxes(1, 2)
        return view[..., :: -1 if self.options["flip"] else 1, :, :]

    def rgba(self):
        values = np.maximum(self._pictures(self.texels).astype(float) / self.white, -1)
        return with_alpha(values.reshape(*self.stack, *self.size, -1))

    def expect(self, rgba):
        wanted, values = self.texels.astype(float), rgba[..., : self.channels] * self.white
        view = self._pictures(wanted)
        if self.white > 1:
            values = values.clip(-127 * (self.dtype == "int8"), self.white)
        view[...] = values.reshape(view.shape)
        rounding = {"float32": 0, "float16": 2e-3}.get(self.dtype, 0.5)
        assert_close(self.image.fetch(), wanted, rounding + 2e-5 * self.white)


def with_alpha(values):
    return np.concatenate([values, np.ones_like(values[..., :1])], -1)[..., :4]


def each_picture(function, stack, *arrays):
    return [function(*(array[index] for array in arrays)) for index in np.ndindex(stack)]


def check_resizing(rig, draw):
    scene, resize = Scene(rig, draw), draw.choice(["nearest", "bilinear"])
    size, order = (
        (draw.randint(5, 30), draw.randint(5, 30)),
        draw.choice(["rgb", "bgr", "rgba", "bgra", "argb"]),
    )
    dtype = np.dtype(draw.choice(["uint8", "float16", "float32", ">f4", "float64"]))
    low, high = (0, 255) if dtype == np.uint8 else draw.choice([(0, 1), (-1, 1)])
    options, mean, std = scene.options | {"resize": resize, "order": order, "value_range": (low, high)}, 0, 1
    if dtype.kind == "f" and draw.random() < 0.5:
        mean, std = (np.array([draw.uniform(0.3, 1) for _ in order]) for _ in range(2))
        options |= {"mean": mean, "std": std}
    letters = "N" * len(scene.stack) + "HWC"
    options["axes"] = "".join(draw.sample(letters, len(letters)))
    arrangement = [letters.index(letter) for letter in options["axes"]]
    # A signed image runs from -1 to 1.
    black = -1 if scene.dtype == "int8" else 0

    values = noise((*scene.stack, *size, len(order)), dtype.newbyteorder("=")).astype(dtype)
    array = Placed(rig, values.transpose(arrangement), draw.randint(0, 2), draw.choice([0, 0, 1]))
    if draw.random() < 0.5:
        scene.image.it.write(array.it, **options)
        given = black + (1 - black) * (values.astype(float) * std + mean - low) / (high - low)
        rgba = with_alpha(given[..., [order.index(letter) for letter in "rgba" if letter in order]])
        scene.expect(interpolated(rgba, scene.size, resize))
    else:
        scene.image.it.read(out=array.it, **options)
        rgba = interpolated(scene.rgba(), size, resize)[..., ["rgba".index(letter) for letter in order]]
        wanted = (low + (rgba - black) / (1 - black) * (high - low) - mean) / std
        tolerance = {"uint8": 0.51, "float16": 5e-3}.get(dtype.name, 1e-4)
        assert_close(array.fetch(), wanted.transpose(arrangement), tolerance)


def check_yuv(rig, draw):
    scene, resize = Scene(rig, draw), draw.choice([None, "nearest", "bilinear"])
    size = (draw.randint(2, 30), draw.randint(2, 30)) if resize else scene.size
    subsampling, (dtype, bits) = draw.choice(list(SUBSAMPLINGS)), draw.choice([("uint8", 8), ("uint16", 10)])
    colour = {
        "matrix": draw.choice(["bt601", "bt709", "bt2020"]),
        "range": draw.choice(["limited", "full"]),
        "siting": draw.choice(["left", "center", "topleft"]),
        "bits": bits,
    }
    planes = random_planes(size, subsampling, dtype, bits, scene.stack)
    frame = video(rig, *planes, paired=draw.random() < 0.5, padding=draw.randint(0, 2), **colour)
    if draw.random() < 0.5:
        scene.image.it.write(frame.it, resize=resize, **scene.options)
        rgb = np.array(each_picture(lambda *yuv: zimg.to_rgb(*yuv, **colour), scene.stack, *planes))
        scene.expect(with_alpha(interpolated(rgb, scene.size, resize or "nearest")))
    else:
        scene.image.it.read(out=frame.it, resize=resize, **scene.options)
        rgba, chroma = interpolated(scene.rgba(), size, resize or "nearest"), chroma_size(size, subsampling)
        wanted = each_picture(lambda rgb: zimg.to_yuv(rgb, chroma, **colour), scene.stack, rgba)
        for got, levels in zip(frame.fetch(), zip(*wanted, strict=True), strict=True):
            assert_close(got, np.reshape(levels, got.shape), 0.52)


either = pytest.mark.parametrize("check", [check_resizing, check_yuv], ids=["resize", "yuv"])


def check_seeds(rig, check, seeds):
    for seed in seeds:
        try:
            check(rig, random.Random(seed))
        except Exception as error:
            error.add_note(f"The seed is {seed}.")
            raise


@on("numpy")
@either
def test_on_the_host(rig, check):
    check_seeds(rig, check, range(80))


@pytest.mark.slow
@on("cuda-gl")
@either
def test_on_a_gpu(rig, check):
    """Each seed compiles a kernel, so `make soak` has the long run."""
    check_seeds(rig, check, range(1))


@on("numpy")
@pytest.mark.parametrize("form", ["flat pairs", "channel axes", "planar channel axes", "nv21", "yuyv"])
def test_the_shapes_that_decoders_give_mean_the_same(rig, form):
    y, u, v = random_planes((6, 8), "422")
    pairs, packed = np.stack([u, v], -1), np.stack([y[:, ::2], u, y[:, 1::2], v], -1).reshape(6, 16)
    planes = {
        "flat pairs": (y, pairs.reshape(6, 8)),
        "channel axes": (y[..., None], pairs),
        "planar channel axes": (y[..., None], u[..., None], v[..., None]),
        "nv21": (y, np.stack([v, u], -1)[..., ::-1]),
        "yuyv": (packed[:, ::2], packed[:, 1::2]),
    }
    image = rig.image(np.zeros((6, 8, 3), np.float32))
    image.it.write(crossbuf.YUV(*planes[form], matrix="bt709"))
    assert_close(image.fetch(), zimg.to_rgb(y, u, v, matrix="bt709"), 1e-5)


@on("numpy")
def test_a_grey_image_has_neutral_chroma(rig):
    grey, frame = (
        noise((6, 8), "uint8"),
        video(rig, *random_planes((6, 8), "420"), paired=True, matrix="bt601", range="full"),
    )
    rig.image(grey).it.read(out=frame.it)
    y, u, v = frame.fetch()
    assert np.array_equal(y, grey)
    assert (u == 128).all()
    assert (v == 128).all()


@on("numpy")
def test_planes_and_arrays_inside_the_image_itself(rig):
    texels = noise((8, 12, 4), "uint8")
    image = rig.image(texels)
    inside = image.it.native
    image.it.write(crossbuf.YUV(texels[..., 0].copy(), inside[:4, :6, 1:3], matrix="bt709"))
    rgb = zimg.to_rgb(texels[..., 0], texels[:4, :6, 1], texels[:4, :6, 2], matrix="bt709")
    assert_close(image.fetch(), with_alpha(rgb).clip(0, 1) * 255, 0.51)
    inside[...] = texels
    image.it.write(inside[:5, :5], resize="bilinear")
    assert_close(image.fetch(), interpolated(texels[:5, :5], (8, 12), "bilinear"), 0.51)


@on("numpy-gl", "cuda-gl")
def test_a_batch_of_images_takes_and_gives_a_batch_of_planes(rig):
    images = [rig.image(noise((6, 10, 4), "uint8", seed)) for seed in range(3)]
    resources, planes = [image.it for image in images], random_planes((6, 10), "420", stack=(3,))
    frames = video(rig, *planes, paired=True, matrix="bt709")
    crossbuf.write(resources, frames.it)
    for image, *own in zip(images, *planes, strict=True):
        assert_close(image.fetch(), with_alpha(zimg.to_rgb(*own, matrix="bt709")).clip(0, 1) * 255, 0.51)

    texels, small = np.array([image.fetch() for image in images]), Placed(rig, np.zeros((3, 3, 5, 7), "f4"))
    crossbuf.read(resources, out=small.it, resize="bilinear")
    assert_close(
        np.moveaxis(small.fetch(), 1, -1), interpolated(texels[..., :3] / 255, (5, 7), "bilinear"), 1e-5
    )
    crossbuf.read(resources[::-1], out=frames.it)
    for rgba, *got in zip(texels[::-1], *frames.fetch(), strict=True):
        for plane, wanted in zip(got, zimg.to_yuv(rgba / 255, (3, 5), 8, matrix="bt709"), strict=True):
            assert_close(plane, wanted, 0.51)


@on("numpy")
def test_one_image_is_resized_into_another(rig):
    large, small = rig.image(noise((20, 30, 4), "uint8")), rig.image(np.zeros((6, 8, 3), "float32"))
    small.it.write(large.it, resize="bilinear")
    assert_close(small.fetch(), interpolated(large.fetch()[..., :3] / 255, (6, 8), "bilinear"), 1e-5)

"""`show(..., out=)`, which is also the plainest way to see what the options do."""

import io
import itertools

import numpy as np
import pytest
from PIL import Image

import crossbuf
from crossbuf._feeds import names

from .pictures import EMPTY, MINUS_INF, NAN, PLUS_INF, greys, pixels_of, places_of


def saved(array, **options):
    """The pixels, and the description."""
    crossbuf.show(array, out=(file := io.BytesIO()), **options)
    with Image.open(file) as picture:
        return np.asarray(picture), picture.text["Description"]


def test_it_needs_no_display_or_opengl_and_publishes_nothing(children, tmp_path):
    caller = children(
        """
        sys.modules.update(glfw=None, moderngl=None)
        crossbuf.show(np.uint8([[[1, 2, 3]]]), out="a b.PNG")
        print("libGL" in open("/proc/self/maps").read())
        input()
        """,
        cwd=tmp_path,
    )
    assert caller.line() == "False" and names.published() == []
    caller.tell()
    caller.finish()
    assert pixels_of(tmp_path / "a b.PNG").tolist() == [[[1, 2, 3]]]


def test_every_order_of_axes_gives_the_same_picture():
    batch = np.random.default_rng(0).integers(0, 256, (2, 5, 6, 3), np.uint8)
    both = np.hstack([batch[0], np.full((5, 1, 3), EMPTY), batch[1]])
    for array, letters, expected in ((batch, "NHWC", both), (batch[0], "HWC", batch[0])):
        for order in itertools.permutations(range(array.ndim)):
            axes = "".join(letters[axis] for axis in order)
            np.testing.assert_array_equal(saved(array.transpose(order), axes=axes)[0], expected, axes)


def test_each_tile_can_have_its_own_range():
    tiles = np.array([[0, 1, 5], [-100, 100, np.nan], [7, 7, 7], [-2, -2, -2], [0, 0, 0]])[:, :, None]
    pixels, _ = saved(tiles, axes="NHW", normalize="tile", colormap="gray")
    expected = greys([[0, 51, 255], [0, 255, 0], [255] * 3, [0] * 3, [0] * 3])
    expected[1, 2] = NAN
    np.testing.assert_array_equal(pixels[:, ::2].swapaxes(0, 1), expected)


def test_nan_in_a_channel_that_is_not_drawn_shows_and_is_counted():
    latents = np.zeros((2, 4, 32, 32), np.float32)
    latents[:, 3] = np.nan
    pixels, description = saved(latents, axes="NCHW")
    assert len(places_of(pixels, NAN)) == 2048
    assert description == "2 x 4 x 32 x 32 float32; 2,048 NaN; 4th channel not drawn"


def test_the_rarest_kind_in_a_pixel_is_drawn():
    pixels, description = saved(
        [[[np.nan, np.inf, 0], [np.nan, 0, 0], [np.nan, -np.inf, 1]]], value_range=(0, 1)
    )
    assert pixels.tolist() == [[list(PLUS_INF), list(NAN), list(MINUS_INF)]]
    assert description.endswith("3 NaN, 1 +inf, 1 -inf")


def test_four_masks_are_not_taken_for_colours_unsaid():
    masks = np.zeros((4, 8, 8), bool)
    masks[3] = True
    with pytest.warns(UserWarning, match='axes="NHW"') as caught:
        crossbuf.show(masks, out=io.BytesIO())
    assert caught[0].filename == __file__
    assert len(places_of(saved(masks, axes="dhw", colormap="gray")[0], (255, 255, 255))) == 64


def test_arrays_as_users_bring_them():
    import pyopencl.array
    import torch

    values = np.arange(30.0).reshape(5, 6)
    expected = greys(np.rint(values * 255 / 29))
    for array in (
        np.asfortranarray(values, ">f8"),
        values[::-1].astype(np.int16)[::-1],
        values.tolist(),
        values * 1j,
        torch.tensor(values, requires_grad=True).bfloat16()[None, None],
        pyopencl.array.to_device(crossbuf.device("opencl").native, values.astype(np.float32)),
    ):
        np.testing.assert_array_equal(saved(array, colormap="gray")[0], expected)


def test_what_only_an_adapter_can_describe():
    planes = np.full((8, 8), 63, np.uint8), np.full((4, 4, 2), (102, 240), np.uint8)
    red = saved(crossbuf.YUV(*planes, matrix="bt709"))[0]
    np.testing.assert_allclose(red, np.full((8, 8, 3), (255, 0, 0)), atol=1)
    indexed = Image.new("P", (6, 5))
    indexed.putpalette([255, 0, 0])
    np.testing.assert_array_equal(saved(indexed)[0], np.full((5, 6, 3), (255, 0, 0)))


def test_a_small_picture_is_read_the_same_way_whatever_else_would_fit():
    for shape in ((3, 3, 3), (1, 3, 3, 3), (3, 4, 3), (4, 4, 4), (1, 1, 3)):
        values = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
        np.testing.assert_array_equal(saved(values)[0], values.reshape(shape[-3:])[..., :3])


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"axes": "NCHW"}, ValueError, r"names 4 axes.*\(2, 2\)"),
        ({"axes": "YX"}, ValueError, "a letter for each axis"),
        ({"axes": (0, 1)}, TypeError, "axes is a str"),
        ({"value_range": 1}, TypeError, "two numbers"),
        ({"value_range": (0, 1, 2)}, ValueError, "two numbers"),
        ({"value_range": (0, np.nan)}, ValueError, "finite"),
        ({"normalize": True}, ValueError, '"tile" or None'),
        ({"normalize": "tile", "value_range": (0, 1)}, ValueError, "leave out value_range"),
        ({"colormap": ["gray"]}, ValueError, "one of viridis"),
        ({"out": "picture.jpg"}, ValueError, r"ends in \.png"),
        ({"out": np.zeros(1)}, TypeError, "path"),
        ({"out": "absent/picture.png"}, FileNotFoundError, "absent"),
    ],
)
def test_a_bad_option_is_named_and_leaves_the_file(options, error, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (path := tmp_path / "picture.png").write_bytes(b"earlier")
    with pytest.raises(error, match=message):
        crossbuf.show(np.ones((2, 2)), **{"out": path} | options)
    assert path.read_bytes() == b"earlier"

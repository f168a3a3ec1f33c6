"""Feeds with no shape, and several arrays as one frame."""

import numpy as np
import pytest
from PIL import Image

import crossbuf

from .rig import PATIENCE


@pytest.fixture
def feed():
    with crossbuf.publish("camera") as publisher:
        yield publisher


def test_each_write_sets_the_shape_and_dtype(feed, viewer):
    assert feed.shape == (0,) and viewer.latest() is None
    values = np.arange(24)
    for array in (
        values.reshape(2, 3, 4),
        values.astype(">f4")[::-2],
        values.reshape(4, 6).T > 5,
        np.empty((0, 3), np.float16),
        np.array([(1, 2.5)], [("a", ">i2"), ("b", "f8")]),
        np.complex64(1j),
        2.5,
    ):
        feed.write(array)
        expected = np.asarray(array).astype(np.asarray(array).dtype.newbyteorder("="))
        with viewer.next(PATIENCE) as frame:
            assert (frame.kind, feed.shape, feed.dtype) == ("buffer", expected.shape, expected.dtype)
            np.testing.assert_array_equal(frame.read(), expected, strict=True)
    assert len(feed._ring.slots) <= 2


def test_one_shape_keeps_its_memory(feed):
    for index in range(20):
        feed.write({"xyz": np.zeros((5, 3)), "step": index})
    assert max(feed._ring.slots) == 4


@pytest.mark.parametrize(
    ("shape", "dtype", "options", "found"),
    [
        ((6, 10), "float64", {}, ((6, 10), "float32")),
        ((6, 10, 3), "uint8", {}, ((6, 10, 3), "uint8")),
        ((1, 3, 6, 10), "float32", {}, ((6, 10, 3), "float32")),
        ((3, 6, 2), "uint16", {"channels": "first"}, ((6, 2, 3), "uint16")),
        ((5, 6, 10, 4), "uint8", {}, ((5, 6, 10, 4), "uint8")),
        ((5, 3, 6, 10), "uint8", {}, ((5, 6, 10, 3), "uint8")),
        ((2, 3, 6, 10), "uint8", {"axes": "NCHW"}, ((2, 6, 10, 3), "uint8")),
        ((10, 6), "uint8", {"axes": "WH"}, ((6, 10), "uint8")),
        ((3, 10, 6), "uint8", {"axes": "cwh"}, ((6, 10, 3), "uint8")),
        ((2, 6, 10, 3), "uint8", {"tiles": np.array([1, 2])}, ((6, 20, 3), "uint8")),
        ((6, 3, 6, 10), "uint8", {"tiles": (2, 3)}, ((12, 30, 3), "uint8")),
        ((2, 6, 10), "uint8", {"tiles": (2, 1)}, ((12, 10, 1), "uint8")),
        ((6, 10, 3), "uint8", {"order": "bgr"}, ((6, 10, 3), "uint8")),
    ],
)
def test_images(shape, dtype, options, found):
    array = np.arange(np.prod(shape)).reshape(shape).astype(dtype)
    with crossbuf.publish("camera", kind="image") as feed, crossbuf.subscribe("camera") as viewer:
        feed.write(array, **options)
        frame = viewer.next(PATIENCE)
        assert (frame.kind, frame.shape, frame.dtype) == ("image", *found)
        np.testing.assert_array_equal(frame.read(np.empty_like(array), **options), array)


def test_yuv_makes_an_image_and_a_frame_can_be_passed_on(feed, viewer):
    feed.write(
        crossbuf.YUV(np.full((4, 6), 235, np.uint8), np.full((2, 3, 2), 128, np.uint8), matrix="bt709")
    )
    frame = viewer.next(PATIENCE)
    assert (frame.kind, frame.shape) == ("image", (4, 6, 4)) and (frame.native == 255).all()
    with crossbuf.publish("relay") as relay, crossbuf.subscribe("relay") as second:
        relay.write(frame)
        assert second.next(PATIENCE).read().tobytes() == frame.read().tobytes()
        relay.write({"pixels": frame, "index": frame.index})
        np.testing.assert_array_equal(second.next(PATIENCE).read(field="pixels"), frame.read())


def test_an_image_follows_what_a_picture_means_and_not_how_it_is_stored():
    luma = np.uint8([16, 235]).repeat(24).reshape(2, 4, 6)
    tiles = crossbuf.YUV(luma, np.full((2, 2, 6), 128, np.uint8), matrix="bt709")
    vectors = np.full((4, 6, 4), (1, 2, 3, 4), np.uint8).view([(lane, "u1") for lane in "xyzw"])[..., 0]
    with crossbuf.publish("camera", kind="image") as feed, crossbuf.subscribe("camera") as viewer:
        feed.write(Image.new("RGB", (6, 4), (255, 0, 0)).quantize())
        assert viewer.next(PATIENCE).read()[0, 0].tolist() == [255, 0, 0, 255]
        feed.write(tiles, tiles=(1, 2))
        assert viewer.next(PATIENCE).read()[0, :, 0].tolist() == [0] * 6 + [255] * 6
        feed.write(vectors)
        assert viewer.next(PATIENCE).read()[3, 5].tolist() == [1, 2, 3, 4]
        with crossbuf.image((4, 6), "uint8", home="cpu", normalized=False) as labels:
            labels.native[...] = 200
            feed.write(labels)
        assert (viewer.next(PATIENCE).read(dtype="float32") == 200).all()


def test_the_options_of_frames_reach_both_ends():
    pixel, normalised = np.array([10, 20, 30], np.uint8), np.empty((3, 1, 2), np.float32)
    with crossbuf.publish("camera", (4, 6, 4), "uint8") as feed, crossbuf.subscribe("camera") as viewer:
        feed.write(np.tile(pixel, (2, 3, 1)), order="bgr", resize="nearest", device="cpu")
        frame = viewer.next(PATIENCE)
        assert (frame.native == (30, 20, 10, 255)).all()
        frame.read(normalised, resize="bilinear", mean=0.5, std=0.25, axes="CHW")
        np.testing.assert_allclose(normalised[:, 0, 0], (pixel[::-1] / 255 - 0.5) / 0.25, atol=1e-5)
        assert type(frame.read(like=normalised)) is np.ndarray


def test_a_given_dtype_stays():
    with (
        crossbuf.publish("camera", dtype="uint8", kind="image") as feed,
        crossbuf.subscribe("camera") as viewer,
    ):
        feed.write(np.full((2, 3), 0.2))
        np.testing.assert_array_equal(
            viewer.next(PATIENCE).read(), np.full((2, 3), 51, np.uint8), strict=True
        )


def test_parts_and_blocks_keep_the_last_shape(feed, viewer):
    for call in (lambda: feed.write(np.ones(1), region=np.s_[:1]), lambda: feed.access("cpu").__enter__()):
        with pytest.raises(crossbuf.StateError, match="no shape yet"):
            call()
    feed.write(np.arange(3))
    with pytest.raises(ValueError, match="images only"):
        feed.write(np.arange(5), channels="first")
    feed.write(np.array([7]), region=np.s_[:1])
    with feed.access("cpu") as array:
        array += 1
    frame = viewer.next(PATIENCE)
    assert (frame.index, frame.read().tolist()) == (2, [8, 2, 3])


def test_several_arrays_are_one_frame(feed, viewer):
    for count in (0, 1, 7, 1000):
        record = {
            "xyz": np.random.default_rng(count).random((3, count), np.float32).T,
            "rgb": np.full((count, 3), 9, np.uint8),
            "step": count,
            "loss": 0.5,
            "done": True,
            "é": np.arange(2, dtype=">i2"),
        }
        feed.write(record)
        with viewer.next(PATIENCE) as frame:
            assert frame.shape == () and frame.dtype.names == tuple(record)
            assert frame.dtype.fields["rgb"][1] % 256 == 0
            for name, value in record.items():
                expected = np.asarray(value).astype(np.asarray(value).dtype.newbyteorder("="))
                np.testing.assert_array_equal(frame.read(field=name), expected, strict=True)
                np.testing.assert_array_equal(frame.native[name], expected, strict=True)


def test_a_number_changes_one_field(feed, viewer):
    feed.write({"xyz": np.arange(3), "step": 12})
    feed.write(13, field="step")
    record = viewer.next(PATIENCE).native
    assert (record["xyz"].tolist(), record["step"]) == ([0, 1, 2], 13)


def test_a_feed_of_structures_takes_some_of_its_fields():
    dtype = [("at", "f4", (2,)), ("step", "i4")]
    with crossbuf.publish("s", (), dtype, kind="buffer") as feed, crossbuf.subscribe("s") as viewer:
        feed.write({"at": np.array([1.0, 2.0]), "step": 1})
        feed.write({"step": 2})
        with pytest.raises(ValueError, match="no field 'steps': its fields are at, step"):
            feed.write({"steps": 3})
        frame = viewer.next(PATIENCE)
        assert (frame.index, frame.native["at"].tolist(), frame.native["step"]) == (1, [1, 2], 2)


@pytest.mark.parametrize(
    ("value", "options", "error", "message"),
    [
        ({}, {}, ValueError, "at least one"),
        ({1: 2}, {}, TypeError, "named by text"),
        ({"name": "cat"}, {}, TypeError, "field 'name', this str"),
        ({"inner": {"a": 1}}, {}, TypeError, "field 'inner', this dict"),
        ({"a": np.array(["cat"])}, {}, TypeError, "field 'a' has <U3"),
        ({"a": 2**70}, {}, TypeError, "field 'a' has object"),
        ({"a": np.broadcast_to(0.0, 2**28)}, {}, ValueError, "under 2 GiB"),
        ({"a": 1}, {"flip": True}, TypeError, "no flip="),
        ("cat", {}, TypeError, "This str"),
        (np.ones(2), {"signal": (1, 1)}, TypeError, "no wait= or signal="),
        (np.ones((2, 2, 3)), {"order": "bgr"}, ValueError, 'order applies .* kind="image"'),
        (np.ones((2, 2)), {"value_range": (0, 2)}, ValueError, 'value_range applies .* kind="image"'),
        (np.ones(2), {"colour": 1}, TypeError, "colour"),
    ],
)
def test_bad_frames_lose_nothing(value, options, error, message, feed, viewer):
    feed.write(np.arange(3))
    with pytest.raises(error, match=message):
        feed.write(value, **options)
    frame = viewer.next(PATIENCE)
    assert (feed.shape, frame.index, frame.read().tolist()) == ((3,), 0, [0, 1, 2])


def test_several_arrays_need_a_feed_that_can_hold_them():
    for arguments in ({"shape": (2, 2), "dtype": "uint8"}, {"kind": "image"}):
        with crossbuf.publish("other", **arguments) as feed, pytest.raises(TypeError, match="everal arrays"):
            feed.write({"a": 1})

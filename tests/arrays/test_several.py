"""Batches, resources in the place of arrays, `write(device=)` and `read(like=)`."""

import tracemalloc
from contextlib import ExitStack
from functools import partial

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import crossbuf
from tests.support.party import SHAPE, pattern

from .rigs import on

BATCH = (3, *SHAPE)
CALLS = [crossbuf.write, crossbuf.read]


@pytest.fixture
def make():
    with ExitStack() as made:

        def make(contents, home="cpu", kind="image", **options):
            new = getattr(crossbuf, kind)(contents.shape, contents.dtype, home=home, **options)
            made.enter_context(new).write(contents)
            return new

        yield make


@pytest.mark.parametrize(
    "odd_one, array, error, cause",
    [
        (lambda make, _: make(pattern(0, (6, 9, 4))), BATCH, ValueError, r"alike.*\(6, 10, 4\).*\(6, 9, 4\)"),
        (lambda make, _: make(pattern(0).astype("u2")), BATCH, ValueError, "alike.*uint8.*uint16"),
        (lambda make, _: make(pattern(0), normalized=False), BATCH, ValueError, "alike.*normalised"),
        (lambda make, _: make(pattern(0), kind="buffer"), BATCH, ValueError, "alike.*image.*buffer"),
        (lambda _, first: first, BATCH, ValueError, "listed twice"),
        (lambda *_: pattern(0), BATCH, TypeError, "buffers and images, not ndarray"),
        (lambda make, _: make(pattern(0)), (2, *SHAPE), ValueError, r"does not fit shape \(3, 6, 10, 4\)"),
        (
            lambda make, _: (closed := make(pattern(0))).close() or closed,
            BATCH,
            crossbuf.StateError,
            "closed",
        ),
    ],
)
@pytest.mark.parametrize("call", CALLS)
def test_a_bad_batch_changes_nothing(make, call, odd_one, array, error, cause):
    images, given = [make(pattern(1)), make(pattern(2))], pattern(3, array)
    with pytest.raises(error, match=cause):
        call([*images, odd_one(make, images[0])], given)
    assert_array_equal(crossbuf.read(iter(images)), [pattern(1), pattern(2)])
    assert_array_equal(given, pattern(3, array))


def test_what_is_no_batch(make):
    image = make(pattern(1))
    with pytest.raises(TypeError, match="call its own `read`"):
        crossbuf.read(image)
    with pytest.raises(ValueError, match="at least one"):
        crossbuf.write([], np.zeros((0, *SHAPE)))
    with pytest.raises(TypeError, match="read has no option flipped="):
        crossbuf.read([image], flipped=True)
    with pytest.raises(TypeError, match="array of its `access` block"):
        crossbuf.read([image], out=make(pattern(2)[None]))
    with image.access("cpu"), pytest.raises(crossbuf.StateError, match="inside an `access` block"):
        crossbuf.read([other := make(pattern(2)), image])
    assert_array_equal(other.read(), pattern(2))


@on("numpy", "numpy-gl", "cuda")
def test_a_batch_of_structured_buffers(rig):
    records = np.zeros((3, 5), [("place", "f4", 2), ("age", "u2")])
    held, places = [rig.buffer(one) for one in records], np.arange(24, dtype="f8").reshape(3, 4, 2)
    crossbuf.write([one.it for one in held], rig.array(places).it, field="place", region=np.s_[1:], flip=True)
    records["place"][:, 1:] = places[:, ::-1]
    assert_array_equal([one.fetch() for one in held], records)
    assert_array_equal(crossbuf.read([one.it for one in held]), records, strict=True)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_batch_follows_its_members(make, device):
    images = [make(pattern(seed), device) for seed in range(4)]

    def check(*seeds):
        found = crossbuf.read([images[seed] for seed in seeds], device=device, flip=True)
        with crossbuf.buffer(found.shape, "uint8", home=device) as fetched:
            fetched.write(found)
            assert_array_equal(fetched.read()[:, ::-1], [pattern(seed) for seed in seeds])

    for seeds in ((0, 1), (0, 2, 1, 3), (0, 1), (1, 0)):
        check(*seeds)
    images[1].resize(SHAPE)
    images[1].write(pattern(1))
    check(0, 1)
    images[0].close()
    check(1, 2)


def test_a_batch_may_be_written_from_its_own_member(make):
    images = [make(pattern(seed), kind="buffer") for seed in range(2)]
    crossbuf.write(images, images[1].native[1::-1], region=0)
    assert_array_equal([image.read()[0] for image in images], pattern(1)[1::-1])


@pytest.mark.parametrize("converted", [False, True])
@pytest.mark.parametrize("call", CALLS)
def test_a_warm_batch_allocates_nothing_of_its_size(gl, make, call, converted):
    images = [make(np.zeros((256, 256, 4), np.uint8), "opengl") for _ in range(32)]
    array = np.zeros((32, 3, 256, 256), np.float32) if converted else np.zeros((32, 256, 256, 4), np.uint8)
    call(images, array)
    tracemalloc.start()
    try:
        call(images, array)
        assert tracemalloc.get_traced_memory()[1] < 32 * images[0].nbytes / 6
    finally:
        tracemalloc.stop()


def test_frames_of_feeds_are_arrays_and_make_a_batch(make):
    with (
        crossbuf.publish("camera", SHAPE, "uint8", home="cpu") as feed,
        crossbuf.subscribe("camera") as viewer,
    ):
        frames = []
        for seed in range(2):
            feed.write(make(pattern(seed)))
            frames.append(viewer.next(10))
        assert_array_equal(crossbuf.read(frames, order="bgra")[..., [2, 1, 0, 3]], [pattern(0), pattern(1)])
        image = make(pattern(5), "vulkan")
        image.write(frames[1], flip=True)
        assert_array_equal(image.read(), pattern(1)[::-1])
        with pytest.raises(ValueError, match="frame is read-only"):
            image.read(frames[0])
        frames[1].close()
        with pytest.raises(crossbuf.StateError, match="frame is closed"):
            image.write(frames[1])


@pytest.mark.parametrize(
    "source, values, target, expected",
    [
        ("uint16", (0, 257 * 9, 65535), "uint8", (0, 9, 255)),
        ("uint16", (0, 13107, 65535), "float32", (0, 0.2, 1)),
        ("int8", (-127, 0, 127), "uint8", (0, 0, 255)),
        ("uint8", (0, 51, 255), "int16", (0, 6553, 32767)),
        ("float32", (-1, 0.2, 2), "uint8", (0, 51, 255)),
    ],
)
def test_a_copy_between_images_keeps_what_the_levels_mean(make, source, values, target, expected):
    given, filled = make(np.full((3, 3, 3), values, source)), make(np.zeros((3, 3, 4), target))
    filled.write(given)
    assert_allclose(filled.read()[1, 2, :3], expected, 1e-6)


def test_plain_bytes_keep_their_values_in_a_copy_to_floats(make):
    labels = make(pattern(1), normalized=False)
    written, read = (make(np.zeros(SHAPE, "float32")) for _ in range(2))
    written.write(labels)
    assert_array_equal(written.read(), pattern(1))
    assert_array_equal(labels.read(read).read(), pattern(1))


@pytest.mark.parametrize("home", ["cpu", "cuda"])
def test_a_resource_may_be_its_own_array(make, home):
    image = make(pattern(1), home)
    image.write(image, flip=True)
    assert_array_equal(image.read(), pattern(1)[::-1])
    assert_array_equal(image.read(image, flip=True).read(), pattern(1))


def test_a_refused_copy_leaves_its_target(gl, make):
    source, target = make(pattern(1), "cuda"), make(pattern(2, (5, 5, 4)), "opengl")
    with pytest.raises(ValueError, match="does not fit"):
        source.read(target)
    with pytest.raises(ValueError, match="exported"):
        make(pattern(1, (5, 5, 4)), "cuda").read(target, wait=(None, 1))
    assert_array_equal(target.read(), pattern(2, (5, 5, 4)))


@pytest.mark.parametrize("channels", [3, 4])
@pytest.mark.parametrize("home", ["opengl", "vulkan"])
def test_graphics_resources_copy_on_their_device_or_say_why_not(gl, make, home, channels):
    data = pattern(1, (6, 10, channels))
    source, target = make(data, home), make(np.zeros_like(data), home, require="on-device")
    target.write(source)
    assert_array_equal(target.read(), data)
    with pytest.raises(crossbuf.Unsupported, match="device="):
        target.write(source, flip=True)
    target.write(source, flip=True, device="cuda" if home == "opengl" else "cpu")
    assert_array_equal(target.read(), data[::-1])
    with pytest.warns(crossbuf.FallbackWarning, match="device="):
        make(data, home).write(make(data, home), flip=True)


def test_a_guest_of_both_converts_between_graphics_resources(gl, make):
    source, target = (make(pattern(seed), "opengl", guests=["cuda"], require="on-device") for seed in (1, 2))
    target.write(source, order="bgra")
    assert_array_equal(target.read(), pattern(1)[..., [2, 1, 0, 3]])


@on("pocl", "cuda-gl")
def test_a_host_array_is_converted_on_the_device_that_is_named(rig):
    held = [rig.image(np.zeros(SHAPE, np.uint8)) for _ in range(2)]
    for seed in (1, 2):
        held[0].it.write(pattern(seed, (8, 12, 3))[:0:-1][:6, 1:11], order="bgr", device=rig.device)
        assert_array_equal(held[0].fetch()[..., 2::-1], pattern(seed, (8, 12, 3))[:0:-1][:6, 1:11])
    crossbuf.write([one.it for one in held], pattern(3, (2, *SHAPE)), device=rig.device)
    assert_array_equal([one.fetch() for one in held], pattern(3, (2, *SHAPE)))


@on("cuda-gl")
def test_only_the_planes_cross_to_the_device(rig, cuda_standin):
    image, planes = rig.image(np.zeros(SHAPE, np.uint8)), (pattern(1, (6, 10)), pattern(2, (3, 5, 2)))
    picture = crossbuf.YUV(*planes, matrix="bt709")
    image.it.write(picture)
    expected = image.fetch().copy()
    image.it.write(crossbuf.YUV(*map(np.zeros_like, planes), matrix="bt709"), device=rig.device)
    cuda_standin.reset_counts()
    image.it.write(picture, device=rig.device)
    calls = cuda_standin.calls()
    assert calls["cuLaunchKernel"] == 1 and not any("Alloc" in name for name in calls)
    assert_allclose(image.fetch(), expected, atol=1)


@on("numpy", "cuda")
@pytest.mark.parametrize("count", [1, 3])
def test_a_batch_of_yuv_pictures_is_each_of_them(rig, make, count):
    """With a count of 1 it is the resource's own call, which reaches a padded image's texels directly."""
    planes = pattern(1, (count, 6, 10)), pattern(2, (count, 3, 5, 2))
    images = [make(pattern(0, (6, 10, 3)), "vulkan", guests=[rig.device]) for _ in range(count)]
    write, read = (
        getattr(images[0], call.__name__) if count == 1 else partial(call, images) for call in CALLS
    )
    write(crossbuf.YUV(*(rig.array(plane).it for plane in planes), matrix="bt709"), flip=True)
    found = [rig.array(np.zeros_like(plane)) for plane in planes]
    read(crossbuf.YUV(*(plane.it for plane in found), matrix="bt601"))
    alone, expected = make(pattern(0, (6, 10, 3))), [np.zeros_like(plane) for plane in planes]
    for index, image in enumerate(images):
        alone.write(crossbuf.YUV(*(plane[index] for plane in planes), matrix="bt709"), flip=True)
        assert_allclose(image.read(), alone.read(), atol=1)
        alone.read(crossbuf.YUV(*(plane[index] for plane in expected), matrix="bt601"))
    for plane, right in zip(found, expected, strict=True):
        assert_allclose(plane.fetch(), right, atol=1)


@on("cuda")
def test_device_is_for_host_arrays_and_compute_devices(rig):
    image = rig.image(pattern(1))
    with pytest.raises(ValueError, match="vulkan converts none"):
        image.it.write(pattern(2), device="vulkan")
    with pytest.raises(ValueError, match="this one is on cuda"):
        image.it.write(rig.array(pattern(2)).it, device="cpu")
    assert_array_equal(image.fetch(), pattern(1))


def test_like_gives_an_array_of_the_same_library(make):
    image = make(pattern(1))
    made = image.read(like=torch.zeros(1), axes="NCHW", order="rgb", dtype=torch.bfloat16)
    assert (made.shape, made.dtype) == ((1, 3, 6, 10), torch.bfloat16)
    assert_allclose(made[0].float().permute(1, 2, 0), pattern(1)[..., :3] / 255, atol=2**-8)
    batch = crossbuf.read([image], like=torch.zeros(1, requires_grad=True))
    assert batch.dtype == torch.uint8 and batch.tolist() == [pattern(1).tolist()]
    assert_array_equal(image.read(like=np.zeros(1)), pattern(1), strict=True)


@on("pocl")
def test_like_gives_the_arrays_own_queue(rig):
    like = rig.array(pattern(0)).it
    made = rig.image(pattern(1)).it.read(like=like)
    assert made.queue == like.queue
    assert_array_equal(made.get(), pattern(1))


@pytest.mark.parametrize(
    "options, error, cause",
    [
        ({"resize": "nearest"}, ValueError, "needs out="),
        ({"like": [1]}, TypeError, "list is none"),
        ({"like": bytearray(1)}, TypeError, "cannot make a bytearray"),
        ({"like": np.zeros(1), "device": "cpu"}, ValueError, "does not go with device="),
        ({"like": np.zeros(1), "out": np.zeros(SHAPE)}, ValueError, "do not go with out="),
    ],
)
def test_a_result_that_cannot_be_made(make, options, error, cause):
    with pytest.raises(error, match=cause):
        make(pattern(1)).read(**options)

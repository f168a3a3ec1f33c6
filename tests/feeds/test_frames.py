"""What the two ends promise, within one process."""

import gc
import pickle
import sys
import time
from contextlib import ExitStack
from multiprocessing.connection import wait

import numpy as np
import pytest

import crossbuf
from crossbuf._feeds import board, server, system

from .frames import SHAPE, is_whole, pixels
from .rig import PATIENCE, eventually


def test_frames_count_from_zero_and_carry_their_time(feed, viewer):
    for index in range(5):
        before = time.time()
        feed.write(pixels(index))
        with viewer.next(PATIENCE) as frame:
            assert (frame.index, frame.kind, frame.shape, frame.dtype) == (index, "image", SHAPE, np.uint8)
            assert before <= frame.time <= time.time()
            assert is_whole(frame) and is_whole(frame, frame.native)
            with frame.access("cpu") as array:
                assert is_whole(frame, array)
    assert (feed.route.name, viewer.route.name, viewer.route.copies) == ("mapped", "mapped", 0)


def test_next_gives_the_newest_once(feed, viewer):
    with pytest.raises(crossbuf.WaitTimeout, match="'camera' had no new frame"):
        viewer.next(0)
    for index in range(7):
        feed.write(pixels(index))
    assert viewer.next(PATIENCE).index == 6
    with pytest.raises(TimeoutError):
        viewer.next(0.02)


def test_a_late_subscriber_gets_the_latest_even_during_a_block(feed):
    feed.write(pixels(0))
    feed.write(pixels(1))
    with feed.access("cpu", "overwrite") as array:
        array[...] = 0
        with crossbuf.subscribe("camera") as late, late.next(0) as frame:
            assert frame.index == 1 and is_whole(frame)


def test_subscribers_see_the_publishers_own_memory(feed, viewer):
    with feed.access("cpu", "overwrite") as array:
        array[...] = 1
    with viewer.next(PATIENCE) as frame:
        array[0, 0, 0] = 77
        assert frame.native[0, 0, 0] == 77


def test_held_frames_never_change_and_the_ring_is_bounded(feed, viewer):
    held = []
    for index in range(3 * board.MAX_SLOTS):
        feed.write(pixels(index))
        held.append(viewer.next(PATIENCE))
        assert len(feed._ring.slots) == min(max(len(held), 2), board.MAX_SLOTS)
    assert all(map(is_whole, held))
    for frame in held:
        frame.close()
    feed.write(pixels(len(held)))
    assert is_whole(viewer.next(PATIENCE))
    assert len(viewer._reception.imports.slots) <= board.MAX_SLOTS


def test_a_slot_that_is_reused_just_before_its_lock_is_not_taken(feed, viewer):
    feed.write(pixels(0))

    def overtaken(slot, writing):
        del viewer._reception.board.try_lock
        feed.write(pixels(1))
        with pytest.raises(KeyError), feed.access("cpu", "overwrite") as array:
            array[:2] = 0
            raise KeyError
        return viewer._reception.board.try_lock(slot, writing=writing)

    viewer._reception.board.try_lock = overtaken
    frame = viewer.next(PATIENCE)
    assert frame.index == 1 and is_whole(frame)


def test_dropped_frames_are_released(feed, viewer):
    for index in range(20):
        feed.write(pixels(index))
        assert is_whole(viewer.next(PATIENCE))
    assert len(feed._ring.slots) == 2


@pytest.mark.parametrize("part", [lambda array: array, lambda array: array[1:].T], ids=["whole", "view"])
def test_an_array_keeps_its_dropped_frame(part, feed, viewer):
    feed.write(pixels(0))
    array = part(viewer.next(PATIENCE).native)
    for index in range(1, 6):
        feed.write(pixels(index))
        viewer.next(PATIENCE).close()
    np.testing.assert_array_equal(array, part(pixels(0)))
    del array
    with pytest.raises(TimeoutError):
        viewer.next(0)
    assert not viewer._reception.holds.by_slot


def test_a_failed_block_or_write_publishes_nothing(feed, viewer):
    feed.write(pixels(0))
    with pytest.raises(KeyError), feed.access("cpu") as array:
        array[...] = 9
        raise KeyError
    with pytest.raises(ValueError, match="shape"):
        feed.write(np.zeros((3, 3)))
    assert is_whole(viewer.next(PATIENCE))
    feed.write(pixels(1))
    assert viewer.next(PATIENCE).index == 1


def test_readwrite_and_regions_continue_from_the_previous_frame(feed, viewer):
    with pytest.raises(KeyError), feed.access("cpu") as array:
        array[...] = 9
        raise KeyError
    for _ in range(5):
        with feed.access("cpu") as array:
            array += 1
    feed.write(np.full((1, 10, 4), 7, np.uint8), region=np.s_[:1])
    found = viewer.next(PATIENCE).read()
    assert (found[0] == 7).all() and (found[1:] == 5).all()


def test_conversion_options_reach_both_ends(feed, viewer):
    planes = np.random.default_rng(0).integers(0, 256, (3, 6, 10)).astype(np.float32)
    feed.write(planes / 255, flip=True)
    out = np.empty((3, 6, 10), np.uint8)
    assert viewer.next(PATIENCE).read(out, flip=True) is out
    np.testing.assert_array_equal(out, planes)


def test_resize(feed, viewer):
    feed.write(pixels(0))
    old = viewer.next(PATIENCE)
    with pytest.raises(ValueError):
        feed.resize((0, 0))
    feed.resize((3, 5, 4))
    with crossbuf.subscribe("camera") as late:
        assert late.next(0).shape == SHAPE
    with feed.access("cpu") as array:
        assert array.shape == feed.shape == (3, 5, 4) and not array.any()
        array[...] = pixels(1, feed.shape)
    new = viewer.next(PATIENCE)
    assert (old.shape, new.shape) == (SHAPE, (3, 5, 4)) and is_whole(old) and is_whole(new)
    old.close()
    new.close()
    feed.resize(3, "int64", kind="buffer")
    feed.write(np.array([1, 2, 2**62]))
    with viewer.next(PATIENCE) as frame:
        assert (frame.kind, frame.read().tolist()) == ("buffer", [1, 2, 2**62])
    assert len(feed._ring.slots) == 1


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        ((), "float64"),
        ((0, 3), "bool"),
        ((2, 3), "complex64"),
        (4, np.dtype([("id", "u1"), ("at", "f4", (3,)), ("é", [("a", "i2")], (2,))], align=True)),
    ],
)
def test_buffers(shape, dtype):
    data = np.ones(shape, dtype)
    with crossbuf.publish("b", shape, dtype, kind="buffer") as feed, crossbuf.subscribe("b") as viewer:
        feed.write(data)
        frame = viewer.next(PATIENCE)
        assert (frame.dtype, frame.nbytes, frame.normalized) == (data.dtype, data.nbytes, False)
        np.testing.assert_array_equal(frame.read(), data, strict=True)
        np.testing.assert_array_equal(frame.native, data, strict=True)


def test_iteration_ends_with_the_last_frame_of_a_feed_that_closes(feed, viewer):
    feed.write(pixels(0))
    seen = []
    for frame in viewer:
        assert is_whole(frame) and all(earlier.closed for earlier in seen)
        seen.append(frame)
        if frame.index == 0:
            # The subscriber cannot ask for this slot in time.
            feed.resize((2, 2, 4))
            for index in range(1, 3000):
                feed.write(pixels(index, feed.shape))
            feed.close()
    assert [frame.index for frame in seen] == [0, 2999]
    for _ in range(2):
        with pytest.raises(crossbuf.Disconnected, match="closed"):
            viewer.next()


def test_fileno_is_readable_for_news(feed, viewer):
    assert not wait([viewer], 0.05)
    for index in range(3):
        feed.write(pixels(index))
        assert wait([viewer], PATIENCE)
        assert viewer.next(0).index == index
        assert not wait([viewer], 0)
    with crossbuf.subscribe("camera") as late:
        assert wait([late], PATIENCE)
    feed.close()
    assert wait([viewer], PATIENCE)


def test_a_frame_that_comes_during_a_request_still_rings(feed, viewer, monkeypatch):
    feed.resize((2, 2, 4))
    feed.write(pixels(0, feed.shape))
    answer = server.Server._send_slot

    def publish_first(*arguments, **options):
        patches.undo()
        feed.write(pixels(1, feed.shape))
        answer(*arguments, **options)

    with monkeypatch.context() as patches:
        patches.setattr(server.Server, "_send_slot", publish_first)
        assert viewer.next(PATIENCE).index == 0
    assert wait([viewer], PATIENCE)
    assert viewer.next(PATIENCE).index == 1


def test_subscribers_come_and_go_up_to_a_limit(feed, monkeypatch):
    monkeypatch.setattr(server, "MAX_SUBSCRIBERS", 4)
    with ExitStack() as stack:
        viewers = [stack.enter_context(crossbuf.subscribe("camera")) for _ in range(4)]
        with pytest.raises(crossbuf.Unsupported, match="4 subscribers"):
            crossbuf.subscribe("camera")
        viewers.pop().close()
        eventually(lambda: feed.subscribers == 3)
        viewers.append(stack.enter_context(crossbuf.subscribe("camera")))
        for index in range(3):
            feed.write(pixels(index))
            assert [viewer.next(PATIENCE).index for viewer in viewers] == [index] * 4


def test_names(feed, runtime):
    with pytest.raises(crossbuf.StateError, match="'camera' is in use"):
        crossbuf.publish("camera", SHAPE, "uint8")
    with pytest.raises(crossbuf.Disconnected, match=r"no feed named 'Camera'.*'camera'"):
        crossbuf.subscribe("Camera", timeout=0.03)
    feed.close()
    assert not list(runtime.iterdir())
    crossbuf.publish("camera", SHAPE, "uint8").close()


def test_a_file_that_windows_is_deleting_fails_no_other_name(feed, runtime, monkeypatch):
    (theirs,), at = runtime.glob("*.feed"), system.SharedFile.at

    def deny(path, *flags):
        if path == theirs:
            raise PermissionError("denied")
        return at(path, *flags)

    monkeypatch.setattr(system.SharedFile, "at", deny)
    if sys.platform == "win32":
        with crossbuf.publish("other", SHAPE, "uint8"), crossbuf.subscribe("other") as viewer:
            assert viewer.name == "other"
    else:
        with pytest.raises(crossbuf.Unsupported, match="denied"):
            crossbuf.publish("other", SHAPE, "uint8")


@pytest.mark.parametrize("name", ["../../escape", "/", "CON", r"\\.\pipe\x", "*", "猫" * 85])
def test_a_name_is_text(name, runtime, tmp_path):
    with crossbuf.publish(name, SHAPE, "uint8") as feed, crossbuf.subscribe(name) as viewer:
        feed.write(pixels(0))
        assert is_whole(viewer.next(PATIENCE))
        assert {path.parent for path in tmp_path.rglob("*") if not path.is_dir()} == {runtime}


@pytest.mark.parametrize(
    ("changes", "error"),
    [
        *(({"name": name}, ValueError) for name in ("", "a\0", "a\n", "\x1b[2J", "\ud800", "x" * 256)),
        ({"name": b"camera"}, TypeError),
        ({"kind": "texture"}, ValueError),
        ({"shape": (5,)}, ValueError),
        ({"dtype": object}, TypeError),
        ({"home": "gpu"}, ValueError),
        ({"kind": "buffer", "normalized": True}, ValueError),
        ({"kind": "buffer", "dtype": [(f"field {n}", "u1") for n in range(2000)]}, ValueError),
    ],
)
def test_bad_arguments_leave_nothing(changes, error, runtime):
    with pytest.raises(error):
        crossbuf.publish(**{"name": "camera", "shape": SHAPE, "dtype": "uint8"} | changes)
    assert not list(runtime.glob("*"))


def test_misuse(feed, viewer):
    with feed.access("cpu"):
        for call in (lambda: feed.write(pixels(0)), lambda: feed.resize(SHAPE), feed.close):
            with pytest.raises(crossbuf.StateError, match="inside an `access` block"):
                call()
    with pytest.raises(ValueError, match="'read'"):
        feed.access("cpu", "read")
    for timeout, error in ((-1, ValueError), (float("nan"), ValueError), ("1", TypeError)):
        with pytest.raises(error, match="timeout"):
            viewer.next(timeout)
    frame = viewer.next(float("inf"))
    with pytest.raises(ValueError, match="read-only"), frame.access("cpu", "readwrite"):
        pass
    with frame.access("cpu"):
        for call in (frame.read, frame.close):
            with pytest.raises(crossbuf.StateError, match="inside an `access` block"):
                call()
    for thing in (feed, viewer, frame):
        with pytest.raises(TypeError, match="pickled"):
            pickle.dumps(thing)
    viewer.close()
    feed.close()
    for call in (frame.read, lambda: frame.native, viewer.next, viewer.fileno, lambda: feed.write(pixels(0))):
        with pytest.raises(crossbuf.StateError, match="closed"):
            call()


def test_a_dropped_publisher_closes_and_a_frame_outlives_its_subscriber(runtime):
    feed = crossbuf.publish("camera", SHAPE, "uint8")
    feed.write(pixels(0))
    frame = crossbuf.subscribe("camera").next(0)
    gc.collect()
    for index in range(1, 5):
        feed.write(pixels(index))
    assert is_whole(frame)
    del feed, frame
    gc.collect()
    assert not list(runtime.iterdir())

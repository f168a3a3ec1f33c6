"""Neither end waits for its device. A call that did would time out here, since the device is stalled."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, nullcontext

import numpy as np
import pytest

import crossbuf
from crossbuf._apis.vulkan.tracking import FenceTracker
from crossbuf._feeds import disposal, ring
from tests.foreign.binding import TIMEOUT
from tests.opengl.raw import GL
from tests.support.interception import intercepted
from tests.support.party import SHAPE, pattern

from .rig import PATIENCE, eventually, reaches

COMPUTE = ("opencl", "opencl-unordered", "opencl-gpu", "cuda", "cuda-stream", "cuda-integrated")
PUBLISHERS = (*COMPUTE, "vulkan")


@pytest.fixture
def stalled(monkeypatch):
    # The validation layer loses track if one thread's wait ends while another is still signalling the gate.
    apart, wait = threading.RLock(), FenceTracker.wait

    def wait_apart(tracker, seconds):
        time.sleep(0.001)
        with apart:
            return wait(tracker, 0)

    monkeypatch.setattr(FenceTracker, "wait", wait_apart)

    @contextmanager
    def stall(party):
        with monkeypatch.context() as patches, ExitStack() as opening, party.stalled():
            patches.setenv("CROSSBUF_TIMEOUT", "3")
            yield
            opening.enter_context(apart)

    return stall


def publish(party, **options):
    return crossbuf.publish("camera", SHAPE, "uint8", home=party.spec, kind="buffer", **options)


def fill(feed, party, source, mode="overwrite"):
    with feed.access(party.spec, mode) as lent:
        party.copy(source, lent, SHAPE)


def warm(feed):
    """Give the ring all the slots that a stalled device needs, since drivers may wait as they allocate."""
    while len(feed._ring.slots) < ring.MAX_PENDING + 2:
        feed._ring._grow(feed._ring.form)


@pytest.mark.parametrize("home", PUBLISHERS)
def test_frames_wait_for_the_device_and_the_publisher_does_not(home, stage, stalled):
    (party,) = stage.parties(home)
    sources = [party.new(pattern(seed)) for seed in range(20)]
    with publish(party) as feed, crossbuf.subscribe("camera") as viewer:
        warm(feed)
        fill(feed, party, sources[0])
        first, posted = reaches(viewer, 0), []
        post = feed._ring._post_frame
        feed._ring._post_frame = lambda written, count: (posted.append(written.frame), post(written, count))
        with stalled(party):
            for source in sources[1:]:
                fill(feed, party, source)
            time.sleep(0.01)
            assert viewer.latest() is first and not posted
            assert len(feed._ring.slots) == ring.MAX_PENDING + 2
        feed.flush()
        # The newest took the place of those between.
        assert posted == [1, 2, 3, 19] and not feed.route.blocks
        np.testing.assert_array_equal(first.read(), pattern(0))
        np.testing.assert_array_equal(reaches(viewer, 19).read(), pattern(19))


@pytest.mark.parametrize("home", [*PUBLISHERS, "opengl-semaphores"])
def test_slow_frames_arrive_whole_and_in_order(home, stage):
    (party,) = stage.parties(home)
    party.slowness = 5

    def watch():
        seen = []
        for frame in viewer:
            np.testing.assert_array_equal(frame.native, pattern(frame.index))
            seen.append(frame.index)
        return seen

    with ThreadPoolExecutor(1) as pool, publish(party) as feed, crossbuf.subscribe("camera") as viewer:
        watcher = pool.submit(watch)
        for index in range(12):
            # The copies for the host use the same Vulkan queue, on another thread.
            with feed.access(party.spec, "overwrite") as lent, getattr(party.spec, "lock", nullcontext()):
                party.fill(lent, pattern(index))
            if index % 6 == 0:
                feed.flush()
        assert not feed.route.blocks
        feed.close()
        seen = watcher.result(PATIENCE)
    assert seen == sorted(set(seen)) and seen[-1] == 11


@pytest.mark.parametrize("home", COMPUTE)
def test_a_readwrite_block_goes_on_from_a_frame_that_is_pending(home, stage, stalled):
    (party,) = stage.parties(home)
    source = party.new(pattern(1))
    with publish(party) as feed, crossbuf.subscribe("camera") as viewer:
        warm(feed)
        with stalled(party):
            fill(feed, party, source)
            for _ in range(ring.MAX_PENDING + 2):
                with feed.access(party.spec):
                    pass
        np.testing.assert_array_equal(reaches(viewer, ring.MAX_PENDING + 2).read(), pattern(1))


@pytest.mark.parametrize("home", COMPUTE)
def test_a_record_of_device_arrays_and_numbers(home, stage, stalled):
    (party,) = stage.parties(home)
    sources, weights = [party.new(pattern(seed)) for seed in range(2)], np.zeros(3, np.float32)
    stream = getattr(party, "stream", None)
    with crossbuf.publish("camera") as feed, crossbuf.subscribe("camera") as viewer:
        feed.write({"step": -1, "pixels": sources[0], "weights": weights}, stream=stream)
        assert feed.home.api == home.partition("-")[0]
        feed.flush()
        warm(feed)
        with stalled(party):
            for step in range(8):
                weights[:] = step
                feed.write({"step": step, "pixels": sources[step % 2], "weights": weights}, stream=stream)
            weights[:] = -1
        record = reaches(viewer, 8).native
        assert (record["step"], record["weights"].tolist()) == (7, [7, 7, 7])
        np.testing.assert_array_equal(record["pixels"], pattern(1))


@pytest.mark.parametrize("home", COMPUTE)
def test_numbers_are_converted_for_a_record_with_no_wait(home, stage, stalled):
    (party,) = stage.parties(home)
    source, stream = party.new(pattern(1)), getattr(party, "stream", None)
    dtype = np.dtype([("pixels", np.uint8, SHAPE), ("step", np.int32), ("loss", np.float32)])
    with (
        crossbuf.publish("camera", (), dtype, home=party.spec, kind="buffer") as feed,
        crossbuf.subscribe("camera") as viewer,
    ):
        warm(feed)
        with stalled(party):
            for step in range(8):
                feed.write({"pixels": source, "step": step, "loss": step / 2}, stream=stream)
        with pytest.raises(TypeError, match="would lose values"):
            feed.write({"step": 0.5})
        record = reaches(viewer, 7).native
        assert (record["step"], record["loss"]) == (7, 3.5)


@pytest.mark.parametrize("what", ["array", "converted", "record", "block"])
def test_a_warm_publish_from_cuda_makes_no_host_wait(what, stage, cuda_standin):
    (party,) = stage.parties("cuda-stream")
    source = party.new(pattern(1))
    form = {} if what == "record" else {"shape": SHAPE, "dtype": "uint8", "home": party.spec}
    with crossbuf.publish("camera", **form) as feed, crossbuf.subscribe("camera") as viewer:
        for turn in range(12):
            if turn == 8:
                cuda_standin.reset_counts()
            if what == "block":
                fill(feed, party, source, "readwrite")
            elif what == "record":
                feed.write({"pixels": source, "step": turn}, stream=party.stream)
            else:
                feed.write(source, flip=what == "converted", stream=party.stream)
            reaches(viewer, turn)
        assert cuda_standin.host_waits_here() == 0 < cuda_standin.host_waits()


def test_a_download_for_the_host_is_not_behind_the_publishers_work(stage, cuda_standin):
    """The stand-in runs only the work that a wait depends on."""
    (party,) = stage.parties("cuda-stream")
    with publish(party) as feed, crossbuf.subscribe("camera") as viewer:
        fill(feed, party, party.new(pattern(1)))
        viewer.next(PATIENCE).close()
        fill(feed, party, party.new(pattern(2)))
        feed.flush()
        party.start_reading(party.new(pattern(3)))
        np.testing.assert_array_equal(viewer.next(PATIENCE).native, pattern(2))
        context = feed.home._context
        with context.current():
            assert not context.calls.stream_done(party.stream)


def test_a_feed_that_always_resizes_keeps_few_slots_for_a_slow_device(stage, stalled):
    (party,) = stage.parties("opencl")
    sources = [party.new(pattern(rows, (rows, 10, 4))) for rows in range(1, 30)]
    limit = ring.MAX_PENDING + disposal.MAX_WAITING
    with (
        crossbuf.publish("camera") as feed,
        crossbuf.subscribe("camera") as viewer,
        ThreadPoolExecutor(1) as pool,
    ):
        with stalled(party):
            for source in sources[:limit]:
                feed.write(source)
            rest = pool.submit(lambda: [feed.write(source) for source in sources[limit:]])
            time.sleep(0.1)
            assert not rest.done() and crossbuf.stats()["opencl buffer"] <= limit + 1
        rest.result(PATIENCE)
        np.testing.assert_array_equal(reaches(viewer, 28).read(), pattern(29, (29, 10, 4)))


def test_a_stalled_device_is_a_timeout_and_loses_no_frame(stage, monkeypatch):
    (party,) = stage.parties("opencl")
    source = party.new(pattern(1))
    with publish(party) as feed, crossbuf.subscribe("camera") as viewer:
        with party.stalled(), monkeypatch.context() as patches:
            patches.setenv("CROSSBUF_TIMEOUT", "0.02")
            fill(feed, party, source)
            with pytest.raises(crossbuf.WaitTimeout, match="CROSSBUF_TIMEOUT"):
                feed.flush()
        np.testing.assert_array_equal(viewer.next(PATIENCE).read(), pattern(1))


def test_a_frame_that_the_device_fails_is_not_posted_and_the_next_call_says_so(stage, cuda_standin):
    (party,) = stage.parties("cuda")
    source = party.new(pattern(1))
    with publish(party) as feed, crossbuf.subscribe("camera") as viewer:
        cuda_standin.fail("cuEventQuery", 700)
        fill(feed, party, source)
        eventually(lambda: not feed._ring.pending)
        with pytest.raises(crossbuf.DriverError, match="700"):
            fill(feed, party, source)
        assert viewer.latest() is None
        fill(feed, party, source)
        assert viewer.next(PATIENCE).index == 1


@pytest.mark.parametrize("ending", ["close", "drop"])
def test_the_last_frame_is_posted_before_the_feed_ends(ending, stage):
    (party,) = stage.parties("opencl")
    party.slowness = 100
    feed = publish(party)
    with crossbuf.subscribe("camera") as viewer:
        fill(feed, party, party.new(pattern(1)))
        feed.close() if ending == "close" else None
        del feed
        np.testing.assert_array_equal([frame.read() for frame in viewer], [pattern(1)])


def test_a_newcomer_gets_a_frame_that_is_nearly_finished(stage, monkeypatch):
    monkeypatch.setattr("crossbuf._feeds.server._PENDING_SECONDS", PATIENCE)
    (party,) = stage.parties("opencl")
    party.slowness = 100
    with publish(party) as feed:
        fill(feed, party, party.new(pattern(1)))
        with crossbuf.subscribe("camera") as late:
            np.testing.assert_array_equal(late.next(0).read(), pattern(1))


@pytest.mark.parametrize("home", ["opencl", "cuda", "vulkan"])
def test_an_upload_is_there_on_return(home, stage):
    (party,) = stage.parties(home)
    with publish(party) as feed:
        for index in range(3):
            feed.write(pattern(index))
            assert (feed._ring.notice.frame, len(feed._ring.pending)) == (index, 0)


@pytest.mark.parametrize(
    ("source", "target"),
    [
        *(("cpu", home) for home in PUBLISHERS),
        ("cuda", "cuda-stream"),
        ("cuda", "vulkan"),
        ("vulkan", "cuda"),
    ],
)
def test_closing_a_frame_does_not_wait_and_the_device_still_reads_it_whole(source, target, stage, stalled):
    writer, reader = stage.parties(source, target)
    with publish(writer) as feed, crossbuf.subscribe("camera", home=reader.spec) as viewer:
        feed.write(pattern(0))
        frame = viewer.next(PATIENCE)
        native, slot = frame.native, feed._ring.latest.number
        own = reader.new(np.zeros(SHAPE, np.uint8), native)
        with stalled(reader):
            reader.copy(native, own, SHAPE)
            frame.close()
            assert viewer.latest().index == 0
            viewer.latest().close()
            assert not feed._ring.board.try_lock(slot, writing=True)
            for index in range(1, 4) if source == "cpu" else ():
                feed.write(pattern(index))
        np.testing.assert_array_equal(reader.download(own, SHAPE), pattern(0))
        feed.write(pattern(4))
        # The stand-in runs a stream only when it is waited for.
        tracker = viewer._reception.imports.slots[slot].tracker
        eventually(lambda: tracker.wait(0.01))
        viewer.latest()
        assert feed._ring.board.try_lock(slot, writing=True)


@contextmanager
def recorded(**answers):
    """The driver calls of this thread. Those named in `answers` are not made."""
    calls, thread = [], threading.get_ident()

    def follow(call, signature, function, arguments):
        if threading.get_ident() == thread:
            calls.append(call)
        return answers[call] if call in answers else function(*arguments)

    with intercepted(follow):
        yield calls


@pytest.mark.parametrize("source", ["cpu", "vulkan"])
def test_opengl_keeps_a_closed_frame_until_its_fence_has_passed(source, stage):
    writer, reader = stage.parties(source, "opengl")
    with (
        crossbuf.publish("camera", SHAPE, "uint8", home=writer.spec) as feed,
        crossbuf.subscribe("camera", home="opengl") as viewer,
    ):
        for index in range(4):
            feed.write(pattern(index))
            frame = viewer.next(PATIENCE)
            result = reader.start_reading(frame.native)
            with recorded(glClientWaitSync=GL.TIMEOUT_EXPIRED) as calls:
                frame.close()
            # Mesa does not fence a batch that is empty.
            names = ["glCopyBufferSubData", "glFenceSync", "glFlush", "glClientWaitSync"]
            assert [call for call in calls if call in (*names, "glFinish")][-4:] == names
            assert not feed._ring.board.try_lock(feed._ring.latest.number, writing=True)
            np.testing.assert_array_equal(result(), pattern(index))
        assert len(feed._ring.slots) == 2


def test_opencl_is_told_to_start_a_frame(stage):
    (party,) = stage.parties("opencl")
    with publish(party) as feed, recorded() as calls:
        fill(feed, party, party.new(pattern(1)))
        assert calls[-2:] == ["clEnqueueMarkerWithWaitList", "clFlush"]


def test_an_opengl_publisher_replaces_semaphores_that_an_interrupt_left_unpaired(stage, monkeypatch):
    (party,) = stage.parties("opengl-semaphores")

    def interrupt(*_):
        raise KeyboardInterrupt

    with publish(party) as feed, crossbuf.subscribe("camera") as viewer:
        source = party.new(pattern(1))
        for tracker in [slot.tracker for slot in feed._ring.slots.values()]:
            with monkeypatch.context() as patches, pytest.raises(KeyboardInterrupt):
                patches.setattr(tracker._broker.external, "release", interrupt)
                tracker.mark(None)
        with recorded() as calls:
            fill(feed, party, source)
        assert {"glClientWaitSync", "vkWaitForFences"} <= set(calls[: calls.index("vkDestroySemaphore")])
        np.testing.assert_array_equal(viewer.next(PATIENCE).read(), pattern(1))


def test_opengls_frame_is_not_posted_before_the_broker_has_seen_it(stage):
    (party,) = stage.parties("opengl-semaphores")
    with publish(party) as feed:
        source = party.new(pattern(1))
        with recorded(vkWaitForFences=TIMEOUT) as calls:
            fill(feed, party, source)
            assert not feed._ring.await_pending(0.02) and feed._ring.latest is None
        assert "glClientWaitSync" not in calls


@pytest.mark.parametrize("home", ["cpu", "opencl", "cuda-stream"])
def test_a_compute_thread_feeds_the_render_thread(home, stage):
    """Only this thread has an OpenGL context."""
    writer, reader = stage.parties(home, "opengl")
    sources, seen = [writer.new(pattern(seed)) for seed in range(4)], threading.Semaphore(0)

    def compute():
        with crossbuf.publish("camera", kind="image") as feed:
            for source in sources:
                feed.write(source, stream=getattr(writer, "stream", None))
                assert seen.acquire(timeout=PATIENCE)

    with ThreadPoolExecutor(1) as pool:
        computing = pool.submit(compute)
        with crossbuf.subscribe("camera", home="opengl", timeout=PATIENCE) as viewer:
            for index in range(4):
                np.testing.assert_array_equal(reader.read(reaches(viewer, index).native), pattern(index))
                seen.release()
            assert (viewer.route.name == "external") == (home == "cuda-stream")
            # Another thread cannot free OpenGL's objects, so it leaves them to this one's next call.
            pool.submit(viewer.close).result(PATIENCE)
        computing.result(PATIENCE)


@pytest.mark.parametrize("home", COMPUTE)
def test_fields_written_one_by_one_behind_a_slow_device_keep_their_values(home, stage):
    """A frame that gave up its place is never seen, but the next one is a copy of it."""
    (party,) = stage.parties(home)
    source, stream, names = party.new(pattern(1)), getattr(party, "stream", None), "abcdefgh"
    dtype = np.dtype([("pixels", np.uint8, SHAPE), *((name, np.int64) for name in names)])
    with (
        crossbuf.publish("camera", (), dtype, home=party.spec, kind="buffer") as feed,
        crossbuf.subscribe("camera") as viewer,
        ThreadPoolExecutor(1) as pool,
    ):
        warm(feed)
        feed.write({"pixels": source}, stream=stream)
        feed.flush()
        with party.stalled():
            feed.write({"pixels": source}, stream=stream)
            writes = [pool.submit(feed.write, {name: value}) for value, name in enumerate(names, 1)]
            writes[ring.MAX_PENDING - 1].result(PATIENCE)
            wait(writes, 0.1)
        record = reaches(viewer, 1 + len(names)).native
        assert [record[name] for name in names] == list(range(1, len(names) + 1))

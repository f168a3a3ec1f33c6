"""Readers that never block: `latest`, asyncio, and a `close` that wakes."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import crossbuf
from crossbuf._feeds import server

from .frames import SHAPE, is_whole, pixels
from .rig import PATIENCE, eventually, reaches


def test_latest_repeats_a_frame_until_there_is_another(feed, viewer):
    assert viewer.latest() is None
    feed.write(pixels(0))
    first = viewer.latest()
    assert viewer.latest() is first and is_whole(first)
    for index in range(1, 6):
        feed.write(pixels(index))
    assert is_whole(first)
    assert is_whole(reaches(viewer, 5)) and first.closed
    assert len(feed._ring.slots) == 3


def test_latest_gives_a_frame_again_that_its_user_closed(feed, viewer):
    feed.write(pixels(0))
    for _ in range(3):
        with viewer.latest() as frame:
            assert frame.index == 0 and is_whole(frame)


def test_latest_and_next_take_turns(feed, viewer):
    feed.write(pixels(0))
    taken = viewer.next(0)
    assert viewer.latest() is taken
    feed.write(pixels(1))
    newer = viewer.latest()
    assert newer.index == 1 and is_whole(taken)
    with pytest.raises(TimeoutError):
        viewer.next(0)
    feed.write(pixels(2))
    viewer.next(PATIENCE).close()
    assert is_whole(newer) and viewer.latest().index == 2


def test_latest_leaves_a_frame_open_that_is_inside_a_block(feed, viewer):
    feed.write(pixels(0))
    with viewer.latest().access("cpu") as array:
        for index in range(1, 5):
            feed.write(pixels(index))
            reaches(viewer, index)
        assert (array == pixels(0)).all()


@pytest.mark.parametrize("ending", ["close", "kill"])
def test_latest_keeps_the_last_frame_after_the_publisher_ends(ending, children):
    publisher = children("""
        feed = crossbuf.publish("camera", SHAPE, "uint8")
        input()
        feed.write(pixels(0))
        feed.write(pixels(1))
        print("written")
        input()
    """)
    with crossbuf.subscribe("camera", timeout=PATIENCE) as viewer:
        publisher.tell()
        publisher.line()
        assert viewer.connected
        publisher.tell() if ending == "close" else publisher.end()
        eventually(lambda: not viewer.connected)
        last = viewer.latest()
        assert last.index == 1 and viewer.latest() is last and is_whole(last) and not viewer.connected


def test_latest_does_not_wait_for_an_answer(feed, viewer, monkeypatch):
    asked, may_answer, answer = threading.Event(), threading.Event(), server.Server._send_slot

    def slowly(*arguments, **options):
        asked.set()
        assert may_answer.wait(PATIENCE)
        answer(*arguments, **options)

    feed.write(pixels(0))
    old = viewer.latest()
    monkeypatch.setattr(server.Server, "_send_slot", slowly)
    channel, waits = viewer._reception.connection.channel, []
    receive = channel.receive
    monkeypatch.setattr(channel, "receive", lambda timeout: waits.append(timeout) or receive(timeout))
    feed.resize((2, 2, 4))
    feed.write(pixels(1, feed.shape))
    assert viewer.latest() is old and asked.wait(PATIENCE) and viewer.latest() is old
    # The slot that was asked for outlasts later sizes, or a feed that always resizes would never be seen.
    for index in range(2, 40):
        feed.resize((index + 1, 2, 4))
        feed.write(pixels(index, feed.shape))
    assert len(feed._ring.slots) == 3
    may_answer.set()
    assert eventually(lambda: viewer.latest().index) == 1
    assert is_whole(reaches(viewer, 39)) and set(waits) == {0}


def test_a_request_with_no_answer_does_not_hide_a_newer_frame(feed, viewer, monkeypatch):
    monkeypatch.setattr(server.Server, "_send_slot", lambda *_, **__: None)
    feed.write(pixels(0))
    old = viewer.latest()
    # The second of these needs new memory, and the third has the first one's.
    feed.write(pixels(1))
    feed.write(pixels(2))
    assert viewer.latest() is old
    feed.write(pixels(3))
    assert viewer.latest().index == 3 and is_whole(viewer.latest())


def waits_in_next(viewer, pool):
    reader = pool.submit(viewer.next)
    eventually(viewer._busy.locked)
    return reader


def test_close_wakes_a_reader_on_another_thread(feed, viewer):
    feed.write(pixels(0))
    held = viewer.next(0)
    with ThreadPoolExecutor(1) as pool:
        reader = waits_in_next(viewer, pool)
        with pytest.raises(crossbuf.StateError, match="another thread"):
            viewer.latest()
        assert viewer.connected
        viewer.close()
        assert viewer.closed and held.closed and not viewer.connected
        assert isinstance(reader.exception(PATIENCE), crossbuf.Disconnected)
    eventually(lambda: feed.subscribers == 0)
    assert feed._ring.board.try_lock(feed._ring.latest.number, writing=True)


def test_close_ends_a_loop_on_another_thread(feed, viewer):
    feed.write(pixels(0))
    seen = []
    with ThreadPoolExecutor(1) as pool:
        loop = pool.submit(lambda: [seen.append(frame.index) for frame in viewer])
        eventually(lambda: seen)
        viewer.close()
        loop.result(PATIENCE)
    assert seen == [0]


def test_close_inside_a_block_frees_the_frame_at_its_end(feed, viewer):
    feed.write(pixels(0))
    with viewer.next(0).access("cpu") as array:
        viewer.close()
        for index in range(1, 4):
            feed.write(pixels(index))
        assert (array == pixels(0)).all()
    assert all(feed._ring.board.try_lock(slot, writing=True) for slot in feed._ring.slots)


def test_async_iteration(feed, viewer):
    async def main():
        seen = []
        loop = asyncio.get_running_loop()
        loop.call_later(0.01, feed.write, pixels(0))
        async for frame in viewer:
            assert is_whole(frame) and all(earlier.closed for earlier in seen)
            seen.append(frame)
            feed.resize((frame.index + 1, 2, 4))
            later = feed.close if frame.index == 3 else lambda: feed.write(pixels(len(seen), feed.shape))
            loop.call_later(0.005, later)
        return [frame.index for frame in seen]

    assert asyncio.run(main()) == [0, 1, 2, 3]


def test_next_async_times_out_is_cancelled_and_is_woken(feed, viewer):
    async def waiting():
        task = asyncio.create_task(viewer.next_async())
        await asyncio.sleep(0.01)
        return task

    async def main():
        with pytest.raises(crossbuf.WaitTimeout, match=r"0\.01 s"):
            await viewer.next_async(0.01)
        task = await waiting()
        feed.write(pixels(0))
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert (await viewer.next_async(0)).index == 0
        task = await waiting()
        viewer.close()
        with pytest.raises(crossbuf.Disconnected):
            await asyncio.wait_for(task, PATIENCE)

    asyncio.run(main())


def test_a_feed_that_is_always_ready_lets_other_tasks_run(feed, viewer):
    async def main():
        other = asyncio.create_task(asyncio.sleep(0))
        for index in range(3):
            feed.write(pixels(index))
            (await viewer.next_async()).close()
        return other.done()

    assert asyncio.run(main())


def test_a_cancelled_thread_in_next_ends_with_its_subscriber(feed):
    async def main():
        with crossbuf.subscribe("camera") as viewer, pytest.raises(TimeoutError):
            await asyncio.wait_for(asyncio.to_thread(viewer.next), 0.02)

    # This joins the thread.
    asyncio.run(main())
    assert feed.shape == SHAPE and eventually(lambda: feed.subscribers == 0)

"""Feeds that are dropped, closed at awkward moments, or short of descriptors."""

import gc
import os
import signal
import sys
import threading
from contextlib import contextmanager

import pytest

import crossbuf
from crossbuf._cli.bench.measure import resident
from crossbuf._feeds import names, server

from .frames import SHAPE, is_whole, pixels
from .rig import PATIENCE, eventually


@contextmanager
def collector_off():
    gc.collect()
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def usage():
    return len(os.listdir("/proc/self/fd")), threading.active_count(), len(gc.get_objects()), resident()


def assert_flat(use, count, feed=None):
    def settled_after(repeats):
        for _ in range(repeats):
            use()
        eventually(lambda: feed is None or feed.subscribers == 0)
        crossbuf.stats()
        return usage()

    with collector_off():
        before, after = settled_after(10), settled_after(count)
    growth = [end - start for start, end in zip(before, after, strict=True)]
    assert growth[0] <= 1 and growth[1] <= 1 and growth[2] < 60 and growth[3] < 4 << 20, growth


@pytest.mark.parametrize("home", ["cpu", "opencl", "opengl"])
def test_dropped_subscribers_need_no_collector(home, feed, gl):
    def use():
        assert is_whole(crossbuf.subscribe("camera", home=home).next(0))
        assert crossbuf.subscribe("camera", home=home).latest().native is not None

    feed.write(pixels(0))
    assert_flat(use, 40, feed)


def test_dropped_publishers_need_no_collector():
    assert_flat(lambda: crossbuf.publish("camera").write({"pixels": pixels(0), "step": 1}), 80)


@pytest.mark.parametrize("where", ["_welcome", "_answer"])
def test_a_publisher_that_is_collected_on_its_own_thread_closes(where, monkeypatch):
    original = getattr(server.Server, where)

    def collecting(self, *arguments):
        with self._mutex:
            gc.collect()
        original(self, *arguments)

    with collector_off():
        feed = crossbuf.publish("camera", SHAPE, "uint8")
        feed.write(pixels(0))
        with crossbuf.subscribe("camera") as first:
            cycle = [feed]
            cycle.append(cycle)
            del feed, cycle
            monkeypatch.setattr(server.Server, where, collecting)
            with crossbuf.subscribe("camera") as second:
                assert [is_whole(frame) for viewer in (first, second) for frame in viewer] == [True, True]
    eventually(lambda: not names.published())


def test_close_in_a_signal_handler_wakes_the_same_thread(feed, viewer):
    previous = signal.signal(signal.SIGUSR1, lambda *_: viewer.close())
    main = threading.get_ident()
    sender = threading.Thread(
        target=lambda: eventually(viewer._busy.locked) and signal.pthread_kill(main, signal.SIGUSR1)
    )
    try:
        sender.start()
        with pytest.raises(crossbuf.Disconnected, match="closed"):
            viewer.next(PATIENCE)
    finally:
        sender.join()
        signal.signal(signal.SIGUSR1, previous)
    eventually(lambda: feed.subscribers == 0)


def test_close_at_any_line_of_a_read_raises_nothing_else_and_frees_all(feed):
    """A signal handler runs between two lines."""
    feed.write(pixels(0))
    folder, point = os.path.dirname(server.__file__), 0

    def trace(frame, event, argument):
        nonlocal lines
        if (lines := lines + 1) == point:
            viewer.close()
        return trace if frame.f_code.co_filename.startswith(folder) else None

    while True:
        point, lines, viewer = point + 7, 0, crossbuf.subscribe("camera")
        sys.settrace(trace)
        try:
            with viewer.next(0) as frame:
                frame.native, frame.read()
        except crossbuf.Disconnected:
            pass
        finally:
            sys.settrace(None)
        if not viewer.closed:
            break
        assert feed._ring.board.try_lock(feed._ring.latest.number, writing=True), point
        feed._ring.board.unlock(feed._ring.latest.number)
    viewer.close()
    assert point > 100


def test_too_few_descriptors_is_said_to_be_that(feed, children):
    feed.write(pixels(0))
    child = children("""
        import resource
        crossbuf.subscribe("camera").close()
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        for make in (lambda: crossbuf.subscribe("camera"), lambda: crossbuf.publish("other", SHAPE, "uint8")):
            files = []
            try:
                while True:
                    files.append(os.open(os.devnull, os.O_RDONLY))
            except OSError:
                pass
            while True:
                try:
                    make().close()
                    break
                except Exception as error:
                    print(type(error).__name__, repr(str(error)))
                os.close(files.pop())
            for file in files:
                os.close(file)
    """)
    lines = child.finish().splitlines()
    assert len(lines) > 8
    for line in lines:
        assert line.startswith("Unsupported") and "Too many open files" in line, line

"""Real processes, ended at seeded random points."""

import random
import sys
import time

import pytest

import crossbuf

from .frames import SHAPE, is_whole, pixels
from .rig import PATIENCE, eventually

# Python starts slowly under Wine.
KILLS = 2 if sys.platform == "win32" else 6
LARGE = (256, 256, 4)
PUBLISHER = """
    random.seed({seed})
    feed = crossbuf.publish("camera", (256, 256, 4), "uint8")
    print("open")
    for index in range(10**9):
        if random.random() < 0.02:
            feed.resize((random.randrange(200, 300), 256, 4))
        # Row by row, so that most kills land inside a block.
        with feed.access("cpu", "overwrite") as array:
            for target, row in zip(array, pixels(index, feed.shape)):
                target[...] = row
"""
SUBSCRIBER = """
    random.seed({seed})
    last = -1
    for frame in crossbuf.subscribe("camera"):
        assert frame.index > last and is_whole(frame)
        if last < 0:
            print("watching")
        last = frame.index
        time.sleep(random.random() * 0.003)
        assert is_whole(frame, frame.native)
    print(last)
"""


@pytest.mark.slow
def test_publishers_are_killed(children, runtime):
    chance = random.Random(6)
    for seed in range(KILLS):
        publisher = children(PUBLISHER.format(seed=seed))
        assert publisher.line() == "open"
        with crossbuf.subscribe("camera") as viewer:
            held, last = viewer.next(PATIENCE), -1
            end = time.monotonic() + chance.random() * 0.15
            with pytest.raises(crossbuf.Disconnected, match="died"):
                for frame in viewer:
                    assert frame.index > last and is_whole(frame)
                    last = frame.index
                    if time.monotonic() > end:
                        time.sleep(chance.random() * 0.002)
                        publisher.kill()
            assert is_whole(held)
            # The name is free, though this subscriber is still open and nobody has waited for the process.
            crossbuf.publish("camera" if seed % 2 else "another", SHAPE, "uint8").close()
        assert publisher.stderr.read() == ""
    assert not list(runtime.iterdir())


@pytest.mark.slow
def test_subscribers_are_killed(children):
    chance, index = random.Random(7), 0
    with crossbuf.publish("camera", LARGE, "uint8") as feed:
        feed.write(pixels(index, LARGE))
        survivor = children(SUBSCRIBER.format(seed=0))
        assert survivor.line() == "watching"
        for seed in range(1, KILLS + 1):
            victim = children(SUBSCRIBER.format(seed=seed))
            # Half are killed during their handshake, or soon after.
            eventually(lambda: feed.subscribers == 2) if seed % 2 else victim.line()
            for _ in range(chance.randrange(1, 1500)):
                index += 1
                feed.write(pixels(index, LARGE))
            victim.end()
            assert victim.stderr.read() == ""
            eventually(lambda: feed.subscribers == 1)
        assert len(feed._ring.slots) <= 4
    assert survivor.finish() == str(index)


def test_a_late_subscriber_is_served_at_a_breakpoint_and_during_computation(children):
    publisher = children(
        """
        feed = crossbuf.publish("camera", SHAPE, "uint8")
        feed.write(pixels(0))
        breakpoint()
        feed.write(pixels(1))
        print("computing")
        while True:
            pass
        """,
        PYTHONBREAKPOINT="pdb.set_trace",
    )
    assert publisher.line().startswith(">")
    with crossbuf.subscribe("camera") as viewer, viewer.next(0) as frame:
        assert frame.index == 0 and is_whole(frame)
    print("continue", file=publisher.stdin, flush=True)
    eventually(lambda: publisher.line().endswith("computing"))
    with crossbuf.subscribe("camera") as viewer, viewer.next(0) as frame:
        assert frame.index == 1 and is_whole(frame)


def test_an_exit_without_close_is_quiet_and_clean(children, runtime):
    publisher = children("""
        feed = crossbuf.publish("camera", SHAPE, "uint8")
        own = crossbuf.subscribe("camera")
        input()
        feed.write(pixels(0))
        own.next().native
    """)
    with crossbuf.subscribe("camera", timeout=PATIENCE) as viewer:
        publisher.tell()
        publisher.finish()
        assert [is_whole(frame) for frame in viewer] == [True]
    assert not list(runtime.iterdir())


def test_importing_crossbuf_loads_no_feed(children):
    source = "print([name for name in sys.modules if name.startswith(('crossbuf._feeds', 'crossbuf._view'))])"
    assert children(source).finish() == "[]"

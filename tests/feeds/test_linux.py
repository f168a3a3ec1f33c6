"""Signals, forks, users, descriptors, and a client in C."""

import hashlib
import os
import signal
import stat
import subprocess
import threading
from contextlib import closing
from pathlib import Path

import pytest

import crossbuf
from crossbuf._feeds import board, connection, linux, wire

from .frames import SHAPE, is_whole, pixels
from .rig import PATIENCE, eventually


def stop(process):
    process.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)


def descriptors():
    return len(os.listdir("/proc/self/fd"))


@pytest.mark.parametrize("home", ["cpu", "vulkan"])
def test_a_client_in_c(home, children, runtime, tmp_path):
    program, source = tmp_path / "client", Path(__file__).with_name("client.c")
    subprocess.run(["gcc", "-Wall", "-Werror", "-o", program, source], check=True)
    with crossbuf.publish("caméra", SHAPE, "uint8", home=home) as feed:
        client = children([program, runtime, hashlib.sha256("caméra".encode()).hexdigest()[:32] + ".sock"])
        for index in range(6):
            if index == 3:
                feed.resize((40, 50, 4))
            feed.write(data := pixels(index, feed.shape))
            assert client.line() == f"{index} {data.sum()}"
    assert client.finish() == ""


def test_a_stopped_subscriber_costs_one_frame(children):
    with crossbuf.publish("camera", SHAPE, "uint8") as feed:
        feed.write(pixels(0))
        subscriber = children("""
            feed = crossbuf.subscribe("camera")
            held = feed.next()
            print(held.index)
            input()
            newest = feed.next()
            print(is_whole(held), is_whole(newest), newest.index)
        """)
        assert subscriber.line() == "0"
        stop(subscriber)
        for index in range(1, 2000):
            feed.write(pixels(index))
        assert len(feed._ring.slots) == 3
        before = descriptors()
        for index in range(2000, 2300):
            feed.resize((1 + index % 9, 5, 4))
            feed.write(pixels(index, feed.shape))
        assert descriptors() <= before
        subscriber.send_signal(signal.SIGCONT)
        subscriber.tell()
        assert subscriber.finish() == "True True 2299"


def test_a_subscriber_that_asks_and_never_reads_gets_few_descriptors():
    with (
        crossbuf.publish("camera", SHAPE, "uint8") as feed,
        closing(connection.Connection("camera", connection.Deadline(0))) as bad,
    ):
        eventually(lambda: feed.subscribers == 1)
        for _ in range(100):
            bad.channel.send(wire.Message(wire.Type.ASK, 1).encode())
        eventually(lambda: feed.subscribers == 0)
        received = 0
        with pytest.raises(crossbuf.Unsupported, match="without reading"):
            while True:
                os.close(bad.receive(PATIENCE)[1])
                received += 1
        assert 2 <= received <= 16


def test_a_stopped_publisher(children):
    publisher = children("""
        feed = crossbuf.publish("camera", SHAPE, "uint8")
        for index in range(2):
            input()
            feed.write(pixels(index, feed.shape))
            feed.resize((2, 2, 4))
            print()
        input()
    """)
    with crossbuf.subscribe("camera", timeout=PATIENCE) as viewer:
        publisher.tell()
        publisher.stdout.readline()
        stop(publisher)
        assert is_whole(viewer.next(0))
        with pytest.raises(TimeoutError, match="stopped"):
            connection.Connection("camera", connection.Deadline(0), patience=0.05)
        publisher.send_signal(signal.SIGCONT)
        publisher.tell()
        publisher.stdout.readline()
        stop(publisher)
        # This frame's memory has to be asked for.
        with pytest.raises(TimeoutError):
            viewer.next(0)
        publisher.send_signal(signal.SIGCONT)
        assert viewer.next(PATIENCE).shape == (2, 2, 4)


FORK = """
    if os.fork() == 0:
        try:
            {use}
        except crossbuf.StateError as error:
            feed.close()
            print(error)
        input()
        print("child ends")
        sys.exit()
    time.sleep(600)
"""


def test_a_forked_child_does_not_keep_a_dead_publisher_alive(children):
    opening = """
    feed = crossbuf.publish("camera", SHAPE, "uint8")
    input()
    feed.write(pixels(0))"""
    parent = children(opening + FORK.format(use="feed.write(pixels(1))"), PYTHONWARNINGS="ignore")
    with crossbuf.subscribe("camera", timeout=PATIENCE) as viewer:
        parent.tell()
        assert "forked" in parent.line()
        with crossbuf.subscribe("camera") as late:
            assert late.next(0).index == viewer.next(0).index == 0
        parent.end()
        with pytest.raises(crossbuf.Disconnected, match="died"):
            viewer.next(PATIENCE)
    with crossbuf.publish("camera", SHAPE, "uint8"):
        parent.tell()
        assert (parent.stdout.read(), parent.stderr.read()) == ("child ends\n", "")
        crossbuf.subscribe("camera").close()


def test_a_forked_child_neither_frees_nor_keeps_a_held_frame(children):
    opening = """
    feed = crossbuf.subscribe("camera")
    frame = feed.next()"""
    with crossbuf.publish("camera", SHAPE, "uint8") as feed:
        feed.write(pixels(0))
        parent = children(opening + FORK.format(use="frame.close(); frame.read()"))
        assert "forked" in parent.line()
        slot = feed._ring.latest.number
        assert not feed._ring.board.try_lock(slot, writing=True)
        parent.end()
        eventually(lambda: feed.subscribers == 0 and feed._ring.board.try_lock(slot, writing=True))


def test_nothing_leaks():
    def use():
        with crossbuf.publish("camera", SHAPE, "uint8") as feed, crossbuf.subscribe("camera") as viewer:
            for index in range(board.MAX_SLOTS + 2):
                feed.resize((1 + index, 2, 4))
                feed.write(pixels(index, feed.shape))
                viewer.next(PATIENCE).read()
            with pytest.raises(crossbuf.StateError, match="in use"):
                crossbuf.publish("camera", SHAPE, "uint8")

    before = descriptors(), threading.active_count()
    use()
    crossbuf.stats()
    assert descriptors() <= before[0] and threading.active_count() == before[1]


def test_the_directory_is_private(runtime, tmp_path):
    crossbuf.publish("camera", SHAPE, "uint8").close()
    assert stat.S_IMODE(runtime.stat().st_mode) == 0o700

    def refused():
        for call in (
            lambda: crossbuf.publish("camera", SHAPE, "uint8"),
            lambda: crossbuf.subscribe("camera"),
        ):
            with pytest.raises(crossbuf.Unsupported, match="only you can enter"):
                call()

    runtime.chmod(0o750)
    refused()
    runtime.rmdir()
    (tmp_path / "elsewhere").mkdir(0o700)
    runtime.symlink_to(tmp_path / "elsewhere")
    refused()


@pytest.mark.parametrize(
    ("suspicious", "message"), [("crossbuf feed", "died"), ("MainThread", "another user")]
)
def test_each_end_refuses_another_user(suspicious, message, monkeypatch):
    """The kernel gives the peer's real user, and one end takes itself for someone else."""
    same_user, user = linux.Channel.same_user, os.geteuid()
    local = threading.local()

    def check(channel):
        local.other = threading.current_thread().name == suspicious
        try:
            return same_user(channel)
        finally:
            local.other = False

    monkeypatch.setattr(os, "geteuid", lambda: user + getattr(local, "other", False))
    monkeypatch.setattr(linux.Channel, "same_user", check)
    with crossbuf.publish("camera", SHAPE, "uint8"), pytest.raises(crossbuf.Disconnected, match=message):
        crossbuf.subscribe("camera")


def test_ctrl_c_interrupts_next(children):
    with crossbuf.publish("camera", SHAPE, "uint8") as feed:
        subscriber = children("""
            import signal
            signal.signal(signal.SIGINT, signal.default_int_handler)
            feed = crossbuf.subscribe("camera")
            try:
                print("waiting")
                feed.next()
            except KeyboardInterrupt:
                print("interrupted")
            print(is_whole(feed.next()))
        """)
        subscriber.line()
        subscriber.send_signal(signal.SIGINT)
        assert subscriber.line() == "interrupted"
        feed.write(pixels(0))
        assert subscriber.finish() == "True"

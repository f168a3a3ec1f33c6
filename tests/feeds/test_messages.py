"""Malformed messages, from either end."""

import json
import random
import struct
import threading
from contextlib import closing, contextmanager, suppress

import pytest

import crossbuf
from crossbuf._feeds import description, names, server, wire
from crossbuf._feeds.board import Board, Notice
from crossbuf._feeds.connection import Connection, Deadline
from crossbuf._feeds.errors import Malformed
from crossbuf._feeds.system import Channel, SharedFile

from .frames import SHAPE, is_whole, pixels
from .rig import PATIENCE, eventually

ODD_VALUES = [None, True, -1, 0, 1.5, 2**70, "", "O", "|O", "<U3", "<f3", "zz", [], [-1], [2**40] * 3, {}]
ODD_VALUES += [{"fields": [], "itemsize": 1}, {"fields": [["a", "|O", 0]], "itemsize": 8}, [[1]]]


def header(kind, version=1, magic=b"XBUF"):
    return struct.pack("<4sHHQQ", magic, version, kind, 1, 0)


@contextmanager
def exported():
    with crossbuf.image(SHAPE, "uint8", home="cpu", exportable=True) as image, image.export() as handle:
        yield handle


def test_the_parser_survives_mutation():
    chance, outcomes = random.Random(1), set()
    with exported() as handle:
        valid = wire.Message(wire.Type.SLOT, 1, 0, description.describe(handle)).encode()
    deep = [header(5) + b'{"dtype":' + opening * 3000 for opening in (b"[", b'{"":')]
    for _ in range(10_000):
        data = bytearray(chance.choice([valid] * 20 + deep + [wire.BELL]))
        for _ in range(chance.randrange(3)):
            start = chance.randrange(len(data) + 1)
            insert = chance.choice(
                [chance.randbytes(chance.randrange(3)), *(bytes([c]) for c in b'"9-[{,.e')]
            )
            data[start : start + chance.choice([0, 1, 1, 9, 999])] = insert
        try:
            description.handle_of(wire.decode(bytes(data)).body, 0)
            outcomes.add("accepted")
        except Malformed:
            outcomes.add("refused")
    assert outcomes == {"accepted", "refused"}


@pytest.mark.parametrize(
    "data",
    [
        b"x",
        header(3, magic=b"HTTP"),
        header(3, version=2),
        header(99),
        header(wire.Type.BYE),
        header(3) + b"{}",
        header(5) + b"[" * 30_000,
    ],
    ids=range(7),
)
def test_a_malformed_subscriber_is_dropped_alone(data):
    with crossbuf.publish("camera", SHAPE, "uint8") as feed, crossbuf.subscribe("camera") as good:
        with closing(Connection("camera", Deadline(0))) as bad:
            bad.channel.send(data, wait=True)
            with pytest.raises(crossbuf.Unsupported, match="dropped this subscriber"):
                bad.receive(PATIENCE)
            eventually(lambda: feed.subscribers == 1)
        feed.write(pixels(0))
        assert is_whole(good.next(PATIENCE))


def test_a_subscriber_that_asks_and_never_reads_holds_nobody_up():
    with (
        crossbuf.publish("camera", SHAPE, "uint8") as feed,
        closing(Connection("camera", Deadline(0))) as bad,
    ):
        for _ in range(1000):
            bad.channel.send(header(wire.Type.ASK))
        with crossbuf.subscribe("camera") as good:
            feed.write(pixels(0))
            assert is_whole(good.next(PATIENCE))
        feed.close()


def test_a_subscriber_that_keeps_sending_does_not_delay_close(monkeypatch):
    answer, late = server.Server._answer, []
    with (
        crossbuf.publish("camera", SHAPE, "uint8") as feed,
        closing(Connection("camera", Deadline(0))) as bad,
    ):

        def keep_one_waiting(*arguments):
            if feed.closed:
                # The name is given up once the peers have been interrupted.
                eventually(lambda: not names.published())
                late.append(True)
            if len(late) < 1000:
                bad.channel.send(wire.BELL)
            answer(*arguments)

        monkeypatch.setattr(server.Server, "_answer", keep_one_waiting)
        bad.channel.send(wire.BELL)
        bad.receive(PATIENCE)
        feed.close()
    assert len(late) < 1000


def test_a_publisher_that_cannot_send_handles_says_so(monkeypatch):
    send = Channel.send

    def send_no_handle(channel, data, handle=None, **options):
        if handle is not None:
            raise OSError("too many references")
        send(channel, data, **options)

    with crossbuf.publish("camera", SHAPE, "uint8") as feed, crossbuf.subscribe("camera") as viewer:
        feed.resize((2, 2, 4))
        feed.write(pixels(0, feed.shape))
        with monkeypatch.context() as patches:
            patches.setattr(Channel, "send", send_no_handle)
            with pytest.raises(crossbuf.Unsupported, match="board: too many references"):
                crossbuf.subscribe("camera")
            with pytest.raises(crossbuf.Unsupported, match="memory: too many references"):
                viewer.next(PATIENCE)
        assert is_whole(viewer.next(PATIENCE))
        feed.write(pixels(1, feed.shape))
        assert is_whole(viewer.next(PATIENCE))
        monkeypatch.setattr(Channel, "send", send_no_handle)
        feed.close()
        with pytest.raises(crossbuf.Disconnected, match="closed"):
            viewer.next(PATIENCE)


@contextmanager
def impostor(answer, welcome=b"{}", version=1):
    """A publisher with one frame, which gives `answer` to every request."""
    claim, board = names.Claim("camera"), Board(SharedFile.nameless())
    board.post(Notice(1, 0, 0.0, 1, (1,)))

    def serve():
        with closing(claim.listener.accept()) as channel, closing(board.file.reopen()) as file:
            channel.send(header(wire.Type.WELCOME, version) + welcome, file.handle())
            with suppress(EOFError):
                while request := channel.receive(PATIENCE):
                    if request[0] != wire.BELL:
                        answer(channel, request[0][8:24])

    thread = threading.Thread(target=serve)
    thread.start()
    with closing(claim), closing(board.file):
        try:
            yield
        finally:
            thread.join()


def test_another_version_is_named():
    with impostor(None, version=2), pytest.raises(crossbuf.Disconnected, match="version 2"):
        crossbuf.subscribe("camera")


@pytest.mark.parametrize(
    "reply", [b"noise", header(wire.Type.ASK), header(wire.Type.SLOT) + b"{}"], ids=range(3)
)
def test_a_malformed_publisher_is_dropped(reply):
    with (
        impostor(lambda channel, _: channel.send(reply)),
        pytest.raises(crossbuf.Disconnected, match="dropped"),
    ):
        crossbuf.subscribe("camera")


def test_any_description_of_a_slot_gives_a_frame_or_an_error():
    outcomes = set()
    with exported() as handle:
        valid = description.describe(handle)
        for name in [*valid, "copy", "row_pitch", "modifier", "device_uuid", "why_host"]:
            for value in random.Random(name).sample(ODD_VALUES, 19 if name in ("dtype", "shape") else 5):
                body = json.dumps(valid | {name: value}).encode()

                def answer(channel, request, body=body):
                    channel.send(header(wire.Type.SLOT)[:8] + request + body, handle.value)

                with impostor(answer):
                    try:
                        with crossbuf.subscribe("camera") as viewer:
                            assert not viewer.next(PATIENCE).read().any()
                        outcomes.add("frame")
                    except crossbuf.Error:
                        outcomes.add("error")
    assert outcomes == {"frame", "error"}

"""The foreign program and the in-process application, checked against each other."""

import os

import pytest

from tests.foreign.binding import VulkanError
from tests.foreign.peer import Peer
from tests.foreign.user_vulkan import SHADER_READ_ONLY, Application, Queue
from tests.standins import vulkan

LAYER = vulkan.load()

SHAPES = {
    "buffer": lambda side, **memory: side.buffer(1000, **memory),
    "large buffer": lambda side, **memory: side.buffer(3 << 20, **memory),
    "image": lambda side, **memory: side.image((333, 5), **memory),
    "linear image": lambda side, **memory: side.image((3, 2), "r8", tiling="linear", **memory),
    "volume": lambda side, **memory: side.image((3, 4, 5), "r32ui", **memory),
}


@pytest.fixture
def application():
    with LAYER.strict(), Application() as application:
        yield application


@pytest.fixture(scope="module")
def peer():
    with Peer() as peer:
        yield peer


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("memory", [{}, {"dedicated": True}, {"offset": 4096}], ids=str)
@pytest.mark.parametrize("peer_exports", [False, True])
def test_bytes_cross_between_processes(application, peer, shape, memory, peer_exports):
    exporter, importer = (peer, application) if peer_exports else (application, peer)
    source = SHAPES[shape](exporter, kind="opaque-fd", **memory)
    target = SHAPES[shape](importer, fd=(fd := source.export()), **source.description)
    if importer is peer:
        os.close(fd)
    for writer, reader in [(source, target), (target, source)]:
        writer.fill(data := os.urandom(source.nbytes)).wait()
        assert reader.read() == data
    source.close()
    target.close()


def test_an_offset_is_where_the_bytes_are(application):
    buffer = application.buffer(4, host_visible=True, offset=256)
    buffer.fill(b"here").wait()
    assert buffer.mapped[256:260] == b"here"
    assert buffer.allocation_size >= 260


def test_a_queue_needs_only_raw_handles(application):
    buffer, image = application.buffer(8), application.image((2, 1), layout=SHADER_READ_ONLY)
    with Queue(*application.handles) as queue:
        LAYER.reset_counts()
        queue.fill(b"abcdefgh", buffer=buffer.handle)
        queue.fill(b"XY", buffer=buffer.handle, offset=4)
        queue.fill(b"12345678", image=image.handle, extent=(2, 1), layout=SHADER_READ_ONLY)
        assert LAYER.calls()["host_waits"] == 0
        assert queue.read(8, buffer=buffer.handle) == b"abcdXYgh"
    assert image.read() == b"12345678"


def test_the_peers_errors_come_back():
    with pytest.raises(VulkanError):
        Peer(name="no such device")


def test_a_fill_must_fit(application):
    with pytest.raises(ValueError, match="4 bytes with 5"):
        application.buffer(4).fill(b"12345")

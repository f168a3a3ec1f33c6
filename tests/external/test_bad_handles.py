"""A bad handle gives an error that names the cause, and costs the caller nothing."""

import os
from contextlib import contextmanager

import pytest

import crossbuf
from tests.conformance.checks import any_route, live_objects
from tests.support.party import SHAPE

from .helpers import ROOMY, descriptors, handle_of, trade

pytestmark = any_route
HOMES = pytest.mark.parametrize("home", ["cpu", "vulkan", "opengl", "cuda", "opencl-external"])
OTHER = bytes(range(16))


@contextmanager
def refused(descriptor, words):
    os.lseek(descriptor, 3, os.SEEK_SET)
    status, before = os.fstat(descriptor), (descriptors(), live_objects())
    with pytest.raises((ValueError, crossbuf.Unsupported), match=words):
        yield
    assert os.path.samestat(status, os.fstat(descriptor)) and os.lseek(descriptor, 0, os.SEEK_CUR) == 3
    assert (descriptors(), live_objects()) == before


@HOMES
@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"size": 1 << 30}, "past its allocation"),
        ({"size": 0}, "needs the size"),
        ({"size": 16}, "size is 16"),
        ({"offset": 1 << 20}, "offset, 1048576, is past"),
        ({"offset": 128}, "its offset 128"),
        ({"device_uuid": OTHER}, "another device"),
        ({"kind": "host"}, "wrong kind"),
        ({"kind": "timeline-fd"}, "wrong kind"),
        ({"kind": "opaque-win32"}, "this operating system"),
        ({"tiling": "optimal", "layout": 0}, "UNDEFINED"),
        ({"modifier": 0}, "dma-buf"),
    ],
    ids=str,
)
def test_a_wrong_description(stage, peer, home, changes, words):
    party, _ = stage.parties(home, "vulkan")
    theirs = peer.buffer(ROOMY, kind="opaque-fd")
    with handle_of(theirs, **changes) as handle, refused(handle.value, words):
        crossbuf.from_handle(handle, home=party.spec, shape=SHAPE, dtype="uint8")


@pytest.mark.parametrize("home", ["cpu", "vulkan", "opengl"])
def test_another_driver(stage, peer, home):
    party, _ = stage.parties(home, "vulkan")
    theirs = peer.buffer(ROOMY, kind="opaque-fd")
    with handle_of(theirs, driver_uuid=OTHER) as handle, refused(handle.value, "another driver"):
        crossbuf.from_handle(handle, home=party.spec, shape=SHAPE)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"offset": 1}, "offset 1 is not a multiple"),
        ({"memory_type": 31}, "memory type, 31"),
        ({"offset": 64, "dedicated": True}, "dedicated allocation at offset 0"),
    ],
)
def test_what_vulkan_cannot_bind(stage, peer, changes, words):
    stage.parties("vulkan")
    theirs = peer.buffer(ROOMY, kind="opaque-fd")
    with handle_of(theirs, **changes) as handle, refused(handle.value, words):
        crossbuf.from_handle(handle, home="vulkan", shape=4)


@HOMES
@pytest.mark.parametrize("kind", ["opaque-fd", "dma-buf"])
def test_an_ordinary_file(stage, tmp_path, home, kind):
    (party,) = stage.parties(home)
    (path := tmp_path / "notes").write_bytes(b"text" * 4096)
    with path.open("r+b") as file, refused(file.fileno(), "ordinary file"):
        crossbuf.from_handle(crossbuf.Handle(kind, file.fileno(), 4096), home=party.spec)
    assert path.read_bytes() == b"text" * 4096


@HOMES
def test_memory_that_no_driver_exported(stage, peer, home):
    party, _ = stage.parties(home, "vulkan")
    stage.cleanup.callback(os.close, descriptor := os.memfd_create("plain"))
    os.ftruncate(descriptor, 8192)
    with refused(descriptor, "cannot be imported(.|\n)*another kind"):
        crossbuf.from_handle(crossbuf.Handle("opaque-fd", descriptor, 4096), home=party.spec, shape=SHAPE)
    # The failure left nothing behind that spoils the next import.
    theirs = peer.buffer(ROOMY, kind="opaque-fd")
    with handle_of(theirs) as handle, crossbuf.from_handle(handle, home=party.spec, shape=SHAPE) as resource:
        trade(theirs, resource, party)


def test_a_closed_descriptor_and_a_pipe():
    reader, writer = os.pipe()
    os.close(writer)
    for descriptor, words in ((writer, "not open"), (reader, "pipe")):
        with pytest.raises(ValueError, match=words):
            crossbuf.from_handle(crossbuf.Handle("opaque-fd", descriptor, 64), home="vulkan")
    os.close(reader)


def test_a_closed_handle_and_a_bare_descriptor():
    with crossbuf.image(SHAPE, "uint8", home="vulkan", exportable=True) as image:
        with image.export() as handle:
            with pytest.raises(TypeError, match="Handle"):
                crossbuf.from_handle(handle.value, home="vulkan")
            with refused(handle.value, r"is \(6, 10, 4\) uint8, not \(10, 6, 4\)"):
                crossbuf.from_handle(handle, home="vulkan", shape=(10, 6, 4))
        with pytest.raises(crossbuf.StateError, match="closed"):
            crossbuf.from_handle(handle, home="vulkan")

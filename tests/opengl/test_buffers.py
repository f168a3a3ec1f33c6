"""An application's own buffers."""

import ctypes

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import crossbuf
from crossbuf import GLBuffer

from .guests import assert_holds, assert_shared
from .objects import buffer, buffer_bytes, noise
from .raw import GL

READ_WRITE = GL.MAP_READ_BIT | GL.MAP_WRITE_BIT
PERSISTENT = READ_WRITE | GL.MAP_PERSISTENT_BIT | GL.MAP_COHERENT_BIT


@pytest.fixture
def immutable_storage(profile):
    if profile.version < ((3, 1) if profile.es else (4, 4)):
        pytest.skip("this context has no immutable buffers")


def test_mutable_buffer_is_shared_without_a_copy(profile, guest):
    start = noise(37)
    name = buffer(start)
    with crossbuf.share(GLBuffer(name)) as shared:
        assert shared.native == GLBuffer(name)
        assert_holds(shared, guest, start)
        assert_shared(shared, guest, lambda: buffer_bytes(profile, name, 37))
        assert shared.route(guest).copies == 0 or (profile.es and guest.api == "cuda")
    assert GL.IsBuffer(name)


def test_immutable_buffers(profile, guest, immutable_storage):
    for flags in (0, GL.DYNAMIC_STORAGE_BIT, GL.MAP_READ_BIT, GL.MAP_WRITE_BIT, READ_WRITE, PERSISTENT):
        start = noise(24)
        name = buffer(start, flags)
        with crossbuf.share(GLBuffer(name)) as shared:
            assert_holds(shared, guest, start)
            assert_shared(shared, guest, lambda name=name: buffer_bytes(profile, name, 24))


def test_persistent_mapping_of_the_user_survives(profile, guest, immutable_storage):
    name = buffer(noise(24), PERSISTENT)
    address = GL.MapBufferRange(GL.ARRAY_BUFFER, 0, 24, PERSISTENT)

    def through_the_mapping():
        GL.Finish()
        return np.frombuffer(ctypes.string_at(address, 24), np.uint8)

    with crossbuf.share(GLBuffer(name)) as shared:
        assert_shared(shared, guest, through_the_mapping)
    GL.BindBuffer(GL.ARRAY_BUFFER, name)
    assert GL.UnmapBuffer(GL.ARRAY_BUFFER) & 0xFF


def test_ordinary_mapping_of_the_user_is_refused_while_it_lasts(profile, guest):
    start = noise(24)
    with crossbuf.share(GLBuffer(buffer(start)), guests=[guest]) as shared:
        GL.MapBufferRange(GL.ARRAY_BUFFER, 0, 24, GL.MAP_READ_BIT)
        for use in (shared.read, shared.access(guest).__enter__):
            with pytest.raises(crossbuf.StateError, match="mapped"):
                use()
        GL.UnmapBuffer(GL.ARRAY_BUFFER)
        assert_holds(shared, guest, start)


def test_region_of_a_typed_buffer(profile):
    expected = noise((5, 3), "f4")
    name = buffer(expected)
    with crossbuf.share(GLBuffer(name), shape=(-1, 3), dtype="f4") as shared:
        expected[1:3] = noise((2, 3), "f4")
        shared.write(expected[1:3], region=np.s_[1:3])
        assert_array_equal(shared.read(region=np.s_[2:4, 1:]), expected[2:4, 1:])
    assert buffer_bytes(profile, name, 60).tobytes() == expected.tobytes()


def test_allocated_buffer(profile, guest):
    with crossbuf.buffer(40, "u1", home="opengl", guests=[guest]) as made:
        name = made.native.id
        assert not buffer_bytes(profile, name, 40).any()
        assert_shared(made, guest, lambda: buffer_bytes(profile, name, 40))

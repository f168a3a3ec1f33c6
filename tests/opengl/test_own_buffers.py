"""crossbuf's own buffers, which it knows by their debug labels."""

import numpy as np
import pytest

import crossbuf

from .raw import GL


@pytest.fixture
def owned(profile):
    with crossbuf.buffer(16, "uint8", home="opengl", guests=["cpu"]) as resource:
        resource.write(np.arange(16, dtype=np.uint8))
        yield resource


def test_a_deleted_one_is_refused(owned):
    GL.DeleteBuffers(1, np.uint32([owned.native.id]))
    with pytest.raises(crossbuf.StateError, match="deleted"), owned.access("cpu"):
        pass


@pytest.mark.profiles("core")
@pytest.mark.parametrize("label", [b"particles\0", b"\0"])
def test_the_user_may_label_it_anew(owned, label):
    GL.ObjectLabel(GL.BUFFER, owned.native.id, -1, np.frombuffer(label, np.uint8))
    GL.Enable(0xFFFF)
    with owned.access("cpu") as array:
        assert array.tolist() == list(range(16))
    assert GL.GetError() == GL.INVALID_ENUM

"""Arrays on a device that crossbuf has no API for go through the host, with one warning."""

import functools
import warnings

import numpy as np
import pytest
import torch
import torch._lazy.ts_backend

import crossbuf

VALUES = np.arange(6, dtype=np.float32).reshape(2, 3)
_start_lazy_device = functools.cache(torch._lazy.ts_backend.init)


def lazy(values, **options):
    """Like `mps` and `xpu`, the lazy device is one that only torch can read, and CPU builds have it."""
    _start_lazy_device()
    return torch.tensor(values, **options).to("lazy")


class Metal:
    """An array on DLPack's device 8 that cannot be had on the host."""

    def __init__(self, values):
        self.values = values.copy()

    def __dlpack_device__(self):
        return 8, 0

    def __dlpack__(self, *, dl_device=None, copy=None, stream=None, max_version=None):
        raise BufferError("it is on the GPU")


class Assignable(Metal):
    def __setitem__(self, index, values):
        self.values[index] = values


class CopiedByDLPack(Assignable):
    def __dlpack__(self, *, dl_device=None, copy=None, stream=None, max_version=None):
        assert dl_device == (1, 0)
        return self.values.copy().__dlpack__(max_version=max_version)


class CopiedByNumPy(Assignable):
    def __array__(self, dtype=None, copy=None):
        return self.values.copy()


class WithABuffer(bytearray):
    """MLX's arrays have the buffer protocol."""

    __dlpack_device__, __dlpack__ = Metal.__dlpack_device__, Metal.__dlpack__


def values_of(array):
    return array.cpu().numpy() if isinstance(array, torch.Tensor) else array.values


KINDS = pytest.mark.parametrize("make", [lazy, CopiedByDLPack, CopiedByNumPy])


@KINDS
def test_write_and_read_go_through_the_host_and_warn_once(gl, make):
    theirs, out = gl.buffer(reserve=VALUES.nbytes), make(np.zeros((2, 3), np.float16))
    with crossbuf.share(theirs, shape=(2, 3), dtype="f4") as buffer, pytest.warns() as warned:
        buffer.write(make(VALUES.astype(np.float64)), flip=True)
        assert theirs.read() == VALUES[::-1].tobytes()
        theirs.write(VALUES + 1)
        assert buffer.read(out) is out
    assert (values_of(out) == VALUES + 1).all()
    assert [(warning.category, warning.filename) for warning in warned] == [
        (crossbuf.FallbackWarning, __file__)
    ]


@KINDS
@pytest.mark.parametrize("require", ["on-device", "zero-copy"])
def test_require_rules_it_out(make, require):
    array = make(VALUES)
    with crossbuf.buffer((2, 3), "f4", home="cpu", require=require) as buffer:
        for call in (buffer.write, buffer.read):
            with pytest.raises(crossbuf.Unsupported, match=f'through the host.*require="{require}"'):
                call(array)
        assert not buffer.read().any() and (values_of(array) == VALUES).all()


@pytest.fixture
def buffer():
    with crossbuf.buffer((2, 3), "f4", home="cpu") as made, warnings.catch_warnings():
        warnings.simplefilter("ignore", crossbuf.FallbackWarning)
        yield made


def test_the_buffer_protocol_will_do(buffer):
    with crossbuf.buffer(3, "u1", home="cpu") as small:
        small.write(WithABuffer(b"abc"))
        assert small.read().tobytes() == b"abc"


def test_an_array_with_no_item_assignment_is_no_out(buffer):
    class Immutable(Metal):
        __array__ = CopiedByNumPy.__array__

    with pytest.raises(ValueError, match="no item assignment"):
        buffer.read(Immutable(VALUES))


def test_an_array_that_will_not_come_to_the_host_gets_a_remedy(buffer):
    with pytest.raises(crossbuf.Unsupported, match=r"it is on the GPU.*Move it there"):
        buffer.write(Metal(VALUES))


def test_tensors_keep_torchs_rules(buffer):
    buffer.write(lazy(VALUES, dtype=torch.bfloat16, requires_grad=True))
    out = lazy(VALUES.T * 0, dtype=torch.bfloat16)
    version = out._version
    buffer.read(out.T)
    assert (out.cpu().float().numpy() == VALUES.T).all() and out._version > version
    with pytest.raises(ValueError, match="requires grad"):
        buffer.read(lazy(VALUES, requires_grad=True))


def test_the_device_itself_is_refused_with_what_works():
    with pytest.raises(crossbuf.Unsupported, match=r"mps.*`write` and `read\(out=\)` take its tensors"):
        crossbuf.device(torch.device("mps"))


def test_a_feed_warns_once_for_all_its_slots(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))
    with crossbuf.publish("frames", (2, 3), "f4") as feed, pytest.warns(crossbuf.FallbackWarning) as warned:
        for _ in range(4):
            feed.write(lazy(VALUES))
    assert len(warned) == 1

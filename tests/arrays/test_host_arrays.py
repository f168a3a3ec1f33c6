"""Host arrays of torch, PIL, DLPack and the buffer protocol."""

import array
import ctypes
import sys

import numpy as np
import pytest
import torch
from PIL import Image

import crossbuf

from .producers import DLPack, OldDLPack
from .rigs import on

pytestmark = on("numpy")
VALUES = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture
def zeros(rig):
    return rig.buffer(np.zeros_like(VALUES))


@pytest.fixture
def filled(rig):
    return rig.buffer(VALUES).it


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64], ids=str)
def test_strided_tensors_round_as_torch_does(rig, dtype):
    values = np.random.default_rng(0).normal(size=(40, 30)).astype(np.float32)
    buffer, out = rig.buffer(values), torch.zeros(31, 80, dtype=dtype)[1:, ::2].T
    assert buffer.it.read(out) is out
    assert torch.equal(out, torch.from_numpy(values).to(dtype))
    buffer.it.write(out, flip=True)
    assert (buffer.fetch()[::-1] == out.float().numpy()).all()


def test_a_tensor_that_requires_grad_is_written_but_not_filled(zeros):
    tensor = torch.nn.Parameter(torch.from_numpy(VALUES.copy()))
    zeros.it.write(tensor * 2)
    assert (zeros.fetch() == VALUES * 2).all()
    with pytest.raises(ValueError, match="requires grad"):
        zeros.it.read(tensor)
    assert tensor.tolist() == VALUES.tolist()


def test_autograd_notices_a_read_but_not_a_write(filled):
    weights, saved = torch.ones(2, 3, requires_grad=True), torch.ones(2, 3)
    loss = (weights * saved).sum()
    filled.write(saved)
    loss.backward(retain_graph=True)
    filled.read(saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_a_tensor_made_in_inference_mode_is_filled(filled):
    with torch.inference_mode():
        out = torch.zeros(2, 3)
        filled.read(out)
    assert out.tolist() == VALUES.tolist()


def test_a_pending_conjugation_is_applied(rig):
    buffer, tensor = rig.buffer(np.zeros(1, np.complex64)), torch.tensor([1 + 2j]).conj()
    buffer.it.write(tensor)
    assert buffer.fetch().tolist() == [1 - 2j]
    with pytest.raises(ValueError, match="conjugated view"):
        buffer.it.read(tensor)


def test_an_empty_tensor_fits_an_empty_region(filled):
    assert filled.read(torch.zeros(0, 3), region=np.s_[:0]).shape == (0, 3)


@pytest.mark.parametrize(
    "make, error, cause",
    [
        (lambda tensor: tensor.to_sparse(), TypeError, "dense"),
        (lambda tensor: tensor.to(torch.float8_e5m2), TypeError, "float8_e5m2"),
        (lambda tensor: tensor.to("meta"), crossbuf.Unsupported, "meta"),
        (lambda tensor: (tensor.untyped_storage().resize_(0), tensor)[1], TypeError, "no memory"),
        (lambda tensor: (tensor.untyped_storage().resize_(8), tensor)[1], ValueError, "storage"),
    ],
)
def test_unreadable_tensors_are_refused(filled, make, error, cause):
    with pytest.raises(error, match=cause):
        filled.write(make(torch.ones(2, 3)))


@pytest.mark.parametrize("kind", [DLPack, OldDLPack])
def test_dlpack_arrays_go_both_ways_and_are_let_go(zeros, kind):
    source, out = np.arange(12.0).reshape(3, 4)[::-1, 1::2].T, np.zeros((2, 3), np.float16)
    references = sys.getrefcount(source)
    zeros.it.write(kind(source, byte_offset=24))
    assert (zeros.fetch() == source).all()
    assert sys.getrefcount(source) == references
    zeros.it.read(kind(out))
    assert (out == source).all()


def test_a_read_only_dlpack_array_is_written_but_not_filled(zeros):
    source = DLPack(np.broadcast_to(VALUES, (2, 3)))
    zeros.it.write(source)
    assert (zeros.fetch() == VALUES).all()
    with pytest.raises(ValueError, match="read-only"):
        zeros.it.read(source)


@pytest.mark.parametrize(
    "fields, error, cause",
    [
        ({"lanes": 0}, TypeError, "0 lanes"),
        ({"code": 3}, TypeError, "type code 3"),
        ({"bits": 4}, TypeError, "4 bits"),
        ({"bits": 8}, TypeError, "8 bits"),
        ({"bits": 128}, TypeError, "128 bits"),
        ({"ndim": 99}, ValueError, "not 99"),
        ({"device_type": 8}, crossbuf.Unsupported, "device type 8.*Move it"),
    ],
)
def test_unreadable_dlpack_arrays_are_refused(filled, fields, error, cause):
    with pytest.raises(error, match=cause):
        filled.write(DLPack(VALUES, **fields))


@pytest.mark.parametrize(
    "make",
    [
        bytearray,
        lambda values: array.array("h", values),
        lambda values: (ctypes.c_int * 3)(*values),
        lambda values: memoryview(bytearray(values[::-1]))[::-1],
    ],
    ids=["bytearray", "array", "ctypes", "reversed memoryview"],
)
def test_buffer_objects_go_both_ways(rig, make):
    buffer, out = rig.buffer(np.zeros(3, np.int32)), make([0, 0, 0])
    buffer.it.write(make([1, 2, 3]))
    assert buffer.fetch().tolist() == [1, 2, 3]
    buffer.it.read(out)
    assert list(out) == [1, 2, 3]


def test_bytes_are_written_but_not_filled(rig):
    buffer = rig.buffer(np.zeros(4, np.uint8))
    buffer.it.write(b"ping")
    assert buffer.fetch().tobytes() == b"ping"
    with pytest.raises(ValueError, match="read-only"):
        buffer.it.read(b"pong")


@pytest.mark.parametrize(
    "mode, colour, texel",
    [
        ("RGB", (1, 2, 3), [1, 2, 3, 255]),
        ("RGBA", (1, 2, 3, 4), [1, 2, 3, 4]),
        ("L", 9, [9, 9, 9, 255]),
        ("1", 1, [255] * 4),
        ("F", 0.2, [51, 51, 51, 255]),
    ],
)
def test_pil_images_are_written_but_not_filled(rig, mode, colour, texel):
    image, picture = rig.image(np.zeros((2, 5, 4), np.uint8)), Image.new(mode, (5, 2), colour)
    image.it.write(picture)
    assert (image.fetch() == texel).all()
    with pytest.raises(ValueError, match="read-only"):
        image.it.read(picture)


def test_an_array_that_only_converts_itself_is_not_filled(zeros):
    class Convertible:
        def __array__(self, dtype=None, copy=None):
            return VALUES.copy()

    zeros.it.write(Convertible())
    assert (zeros.fetch() == VALUES).all()
    with pytest.raises(ValueError, match="may give a copy"):
        zeros.it.read(Convertible())


@pytest.mark.usefixtures("rig")
def test_another_librarys_dtype_counts_by_its_numpy_name():
    with crossbuf.buffer(3, torch.int16, home="cpu") as buffer:
        assert buffer.dtype == np.int16
        assert buffer.read(dtype=torch.float64).dtype == np.float64
    with crossbuf.image((2, 3), torch.float32, home="cpu") as image:
        assert image.dtype == np.float32


@pytest.mark.parametrize("dtype", [torch.qint8, "torch.float32", 1.5], ids=repr)
@pytest.mark.usefixtures("rig")
def test_what_has_no_numpy_name_is_no_dtype(dtype):
    with pytest.raises(TypeError, match="data type"):
        crossbuf.buffer(3, dtype, home="cpu")

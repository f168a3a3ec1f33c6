"""The real cuda.core and Numba, over the CUDA stand-in."""

import sys
from contextlib import ExitStack
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from cuda.bindings import driver as cu
from cuda.core import Buffer, Device, LegacyPinnedMemoryResource, Stream
from cuda.core.utils import StridedMemoryView
from numba import cuda
from numpy.testing import assert_array_equal

import crossbuf
from tests.standins.cuda.testing import ok
from tests.support.cuda import CudaParty

from .conftest import POINTS
from .manual import blocks, check_recipe
from .ordering import DATA, check_stream_order


@pytest.fixture
def party():
    Device(0).set_current()
    with ExitStack() as cleanup:
        yield CudaParty(cleanup, own_stream=True)


def test_numba_copies_run_on_the_arrays_stream(cuda_standin, party, vertices):
    array = cuda.device_array(DATA.shape, DATA.dtype, stream=cuda.external_stream(party.stream))
    pointer = array.__cuda_array_interface__["data"][0]
    check_stream_order(cuda_standin, party, vertices(DATA.shape, DATA.dtype), array, pointer)


@pytest.mark.parametrize("order", "CF")
def test_numba_slices_on_the_default_stream(party, vertices, order):
    target = vertices((10, 3))
    target.shared.write(cuda.to_device(np.asarray(POINTS, order=order))[1::2])
    assert_array_equal(target.values(), POINTS[1::2])


def test_like_gives_a_numba_array_on_the_same_stream(party, vertices):
    source, like = vertices().shared, cuda.device_array(1, stream=cuda.external_stream(party.stream))
    source.write(POINTS)
    made = source.read(like=like)
    assert made.stream is like.stream
    assert_array_equal(made.copy_to_host(), POINTS)


@pytest.mark.parametrize("several", [False, True])
def test_like_gives_a_blocks_memory_to_a_dlpack_library(party, vertices, monkeypatch, several):
    """torch and CuPy need a real driver, so cuda.core imports the array for a library of one function."""

    def from_dlpack(array):
        return StridedMemoryView.from_dlpack(array, stream_ptr=party.stream)

    monkeypatch.setitem(sys.modules, "acme", SimpleNamespace(from_dlpack=from_dlpack))
    like, target = type("Array", (), {"__module__": "acme", "__dlpack__": None})(), vertices()
    access = partial(crossbuf.access, [target.shared]) if several else target.shared.access
    for values in (POINTS, -POINTS):
        with access(party.spec, "overwrite", like=like) as given:
            view = given[0] if several else given
            assert view.is_device_accessible and (view.shape, view.dtype) == (values.shape, values.dtype)
            ok(cu.cuMemcpyDtoDAsync(view.ptr, party.new(values).ptr, values.nbytes, party.stream))
        assert_array_equal(target.values(), values)


def test_numba_records_keep_their_fields(party, vertices):
    records = np.zeros(20, [("position", "f4", 3), ("kind", "i4")])
    records["position"], records["kind"] = POINTS, 7
    target = vertices(20, records.dtype)
    target.shared.write(cuda.to_device(records))
    assert_array_equal(target.values(), records)


def test_devices_and_streams_are_specs(cuda_standin, party):
    assert crossbuf.device(cuda.gpus[1]) == crossbuf.device(Device(1)) == crossbuf.device("cuda:1")
    for stream in (cuda.stream(), Device(0).create_stream()):
        assert crossbuf.device(stream).native == int(stream.handle)


def test_numbas_current_device_is_a_spec(party):
    assert crossbuf.device(cuda.get_current_device()) == crossbuf.device("cuda:0")


def test_a_buffer_is_its_bytes_on_the_given_stream(cuda_standin, party, vertices):
    stream = Stream.from_handle(party.stream)
    with Device(0).allocate(DATA.nbytes, stream=stream) as buffer:
        target = vertices(DATA.shape, DATA.dtype)
        check_stream_order(cuda_standin, party, target, buffer, int(buffer.handle), stream=stream)
    with pytest.raises(crossbuf.StateError, match="closed"):
        target.shared.write(buffer)


def test_without_a_stream_a_buffer_is_ready_for_any(party, vertices):
    own, target = party.new(DATA * 0), vertices(DATA.shape, DATA.dtype)
    target.fill(DATA)
    with crossbuf.buffer(DATA.shape, DATA.dtype, home="cuda") as source:
        source.write(DATA)
        source.read(Buffer.from_handle(own.ptr, DATA.nbytes))
        assert_array_equal(party.download(own, DATA.shape), DATA)


def test_a_view_gives_a_buffer_a_shape_and_strides(party, vertices):
    buffer = Buffer.from_handle(party.new(POINTS).ptr, POINTS.nbytes)
    view = StridedMemoryView.from_buffer(buffer, (3, 20), (1, 3), dtype=POINTS.dtype, is_readonly=True)
    target = vertices((3, 20))
    target.shared.write(view)
    assert_array_equal(target.values(), POINTS.T)
    with pytest.raises(ValueError, match="read-only"):
        target.shared.read(view)
    with pytest.raises(TypeError, match="dtype="):
        target.shared.write(StridedMemoryView.from_buffer(buffer, (3, 20), itemsize=4))


def test_a_view_of_a_host_array(party, vertices):
    target = vertices()
    target.shared.write(StridedMemoryView.from_dlpack(POINTS, stream_ptr=-1))
    assert_array_equal(target.values(), POINTS)


def test_pinned_memory_is_read_after_the_stream_has_filled_it(party, vertices):
    stream, target = Stream.from_handle(party.stream), vertices(DATA.shape, DATA.dtype)
    with LegacyPinnedMemoryResource().allocate(DATA.nbytes) as pinned:
        pinned.copy_from(Buffer.from_handle(party.new(DATA).ptr, DATA.nbytes), stream=stream)
        target.shared.write(pinned, stream=stream)
    assert_array_equal(target.values(), DATA)


@pytest.mark.parametrize("library", ["Numba", "cuda.core"])
def test_the_recipe(party, vertices, library):
    check_recipe(library, vertices)


@pytest.mark.parametrize("version", [0, 1], ids=["before", "after"])
def test_a_kernel_fills_a_vertex_buffer_as_the_manual_says(gl, party, version):
    def launch(pointer, stream):
        ok(cu.cuMemsetD8Async(pointer, 7, buffer.size, stream))

    buffer = gl.buffer(bytes(12_000))
    block = blocks("migrating.md", "A kernel into a vertex buffer")[version]
    exec(block, {"crossbuf": crossbuf, "vbo": buffer.glo, "stream": party.stream, "launch": launch})
    assert buffer.read() == b"\7" * 12_000

"""Whichever of ArrayFire's real Python packages is on the path, over the stand-in for its native library."""

import ctypes
import gc
from contextlib import ExitStack

import arrayfire as af
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import crossbuf
from tests.standins.arrayfire import BACKENDS, count
from tests.support.cuda import CudaParty

from .conftest import POINTS
from .manual import check_recipe

CLASSIC = hasattr(af, "backend")
native = af.backend.get() if CLASSIC else af.get_backend().clib


def only_on(name):
    return pytest.mark.parametrize("backend", [name], indirect=True)


def answer(function):
    result = ctypes.c_int()
    assert function(ctypes.byref(result)) == 0
    return result.value


def array_of(values):
    columns = np.asfortranarray(values)
    if CLASSIC:
        return af.Array(columns.ctypes.data, values.shape, values.dtype.char)
    return af.Array(columns.ctypes.data, getattr(af, values.dtype.name), values.shape)


def values_of(array, like=POINTS):
    values = np.empty_like(like, order="F")
    assert native.af_get_data_ptr(ctypes.c_void_p(values.ctypes.data), array.arr) == 0
    return values


@pytest.fixture(params=BACKENDS)
def backend(request, opencl_standin, gl):
    assert native.af_set_backend(BACKENDS[request.param]) == 0
    if request.param != "cpu":
        request.getfixturevalue(f"{request.param}_standin")
        assert native.af_set_device(int(request.param == "cuda")) == 0
    handles = count("handles")
    yield request.param
    crossbuf.stats()
    assert count("locks") == 0
    # arrayfire-py leaks handles of its own.
    if CLASSIC and count("handles") > handles:
        gc.collect()
        assert count("handles") <= handles


@pytest.fixture
def device(backend):
    return crossbuf.connect_arrayfire()


def test_a_lazy_array_reaches_a_vertex_buffer_without_leaving_the_device(backend, device, vertices):
    target, lazy = vertices(), array_of(POINTS) * 2.0
    downloads = count("downloads")
    target.shared.write(lazy)
    assert_array_equal(target.values(), POINTS * 2)
    assert count("downloads") == downloads
    assert device.api == backend
    assert target.shared.route(device).name == ("mapped" if backend == "cpu" else "registered")


def test_a_slice_is_read_where_it_lies(device, vertices):
    target, downloads = vertices((6, 2)), count("downloads")
    target.shared.write(array_of(POINTS)[3:15:2, 1:3])
    assert_array_equal(target.values(), POINTS[3:15:2, 1:3])
    assert count("downloads") == downloads


@only_on("cpu")
def test_dtypes_and_a_column(device, vertices):
    for dtype in ("uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64", "float64"):
        values, target = np.arange(-3, 4).astype(dtype), vertices(7, dtype)
        target.shared.write(array_of(values))
        assert_array_equal(target.values(), values)


def test_out_leaves_arrays_that_shared_its_memory(device, vertices):
    original, source, part = array_of(POINTS), vertices(), vertices((5, 3))
    source.fill(-POINTS)
    assert_array_equal(values_of(source.shared.read(af.Array(original))), -POINTS)
    assert_array_equal(values_of(part.shared.read(original[5:10, :]), POINTS[:5]), 0)
    assert_array_equal(values_of(original), POINTS)


def test_a_lazy_out_is_not_evaluated_over_the_result(device, vertices):
    source = vertices()
    source.fill(-POINTS)
    assert_array_equal(values_of(source.shared.read(array_of(POINTS) * 2.0)), -POINTS)


def test_the_users_own_lock_stays(device, vertices):
    array, target = array_of(POINTS), vertices()
    native.af_lock_array(array.arr)
    target.shared.write(array)
    target.shared.read(array)
    assert count("locks") == 1
    native.af_unlock_array(array.arr)


def test_an_array_of_an_inactive_back_end_arrives_and_leaves_it_inactive(backend, device, vertices):
    array, target = array_of(POINTS), vertices()
    other = BACKENDS["opencl" if backend == "cpu" else "cpu"]
    native.af_set_backend(other)
    target.shared.write(array)
    with pytest.raises(ValueError, match=r"\(20, 3\)"):
        vertices((3, 20)).shared.write(array)
    assert answer(native.af_get_active_backend) == other
    assert_array_equal(target.values(), POINTS)


@only_on("cuda")
def test_cuda_copies_do_not_wait_on_the_host(device, vertices, cuda_standin):
    first, second, target = array_of(POINTS * 0), array_of(POINTS) * 2.0, vertices()
    target.shared.write(first)
    cuda_standin.reset_counts()
    target.shared.write(second)
    assert cuda_standin.host_waits() == 0
    assert device == crossbuf.connect_arrayfire() and device.name == crossbuf.device("cuda:0").name


@only_on("cuda")
def test_memory_outlives_an_array_that_changes_during_a_copy_on_another_stream(device):
    with ExitStack() as cleanup, crossbuf.buffer(POINTS.shape, "float32", home="cuda") as target:
        array, party = array_of(POINTS), CudaParty(cleanup, own_stream=True)
        target.write(array, stream=party.stream)
        # As assignment does.
        native.af_release_array(array.arr)
        ctypes.c_void_p.from_buffer(array.arr).value = None
        native.af_sync(-1)
        assert_array_equal(target.read(), POINTS)


@only_on("opencl")
def test_an_array_made_before_connecting_still_arrives(backend, vertices):
    early, target = array_of(POINTS) * 2.0, vertices()
    crossbuf.connect_arrayfire()
    connected = answer(native.af_get_device)
    with pytest.warns(crossbuf.FallbackWarning, match="not made to share"):
        target.shared.write(early)
    assert_array_equal(target.values(), POINTS * 2)
    assert answer(native.af_get_device) == connected != 0


@only_on("opencl")
def test_connecting_twice_adds_one_device(device):
    devices = answer(native.af_get_device_count)
    assert crossbuf.connect_arrayfire() == device == crossbuf.device("opencl")
    assert answer(native.af_get_device_count) == devices
    with pytest.raises(ValueError, match="OpenGL device"):
        crossbuf.connect_arrayfire(near="cpu")


@only_on("opencl")
def test_arrayfire_stays_where_it_is_if_nothing_shares(backend, opencl_standin):
    opencl_standin.set("foreign_gl", True)
    crossbuf.connect_arrayfire()
    assert answer(native.af_get_device) == 0


def test_an_array_without_storage_says_so(device, vertices):
    with pytest.raises(crossbuf.StateError if CLASSIC else ValueError, match=r"no storage|\(0,\)"):
        vertices().shared.write(af.Array())


if CLASSIC:

    def test_the_recipe(backend, vertices):
        check_recipe("ArrayFire", vertices)

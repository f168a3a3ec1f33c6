"""Fills and reads a resource from a guest, by that guest's own copy calls."""

import numpy as np
from cuda.bindings import driver as cu
from numpy.testing import assert_array_equal

from .objects import noise


def _cuda(function, *arguments):
    code, *results = function(*arguments)
    assert not code, code
    return results


def _copy_on_cuda(function, target, source, array):
    (context,) = _cuda(cu.cuDevicePrimaryCtxRetain, 0)
    _cuda(cu.cuCtxPushCurrent, context)
    _cuda(function, target, source, array.nbytes, array.stream)
    _cuda(cu.cuStreamSynchronize, array.stream)
    _cuda(cu.cuCtxPopCurrent)
    _cuda(cu.cuDevicePrimaryCtxRelease, 0)


def put(resource, guest, values):
    with resource.access(guest, "overwrite") as array:
        assert (array.shape, array.dtype) == (values.shape, values.dtype)
        if guest.api == "cuda":
            _copy_on_cuda(cu.cuMemcpyHtoDAsync, array.ptr, values.ctypes.data, array)
        elif guest.api == "opencl":
            array.set(values)
        else:
            array[...] = values


def get(resource, guest):
    with resource.access(guest, "read") as array:
        if guest.api != "cuda":
            return array.get() if guest.api == "opencl" else array.copy()
        values = np.empty(array.shape, array.dtype)
        _copy_on_cuda(cu.cuMemcpyDtoHAsync, values.ctypes.data, array.ptr, array)
        return values


def assert_holds(resource, guest, expected):
    assert_array_equal(get(resource, guest), expected, strict=True)
    assert_array_equal(resource.read(), expected, strict=True)


def assert_shared(resource, guest, read_back):
    """What the guest or the host writes reaches OpenGL's own object, and comes back."""
    for write in (lambda values: put(resource, guest, values), resource.write):
        values = noise(resource.shape, resource.dtype)
        write(values)
        assert_array_equal(read_back(), values, strict=True)
        assert_holds(resource, guest, values)

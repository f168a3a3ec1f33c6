"""The plug-in of the cases' processes: guests that change a resource through `access`."""

import ctypes.util
import gc

import numpy as np
import pytest

import crossbuf
from tests.standins import cuda

pytest.register_assert_rewrite("tests.toolkits.contract")
STANDIN = None if ctypes.util.find_library("cuda") else cuda.load()


def picture(*shape, seed=0):
    """Bytes that no flip, shift or transposition leaves alone. Four channels are opaque."""
    values = np.random.default_rng(seed).integers(1, 256, shape, np.uint8)
    if shape[2:] and shape[-1] == 4:
        values[..., 3] = 255
    return values


class Guest:
    def __init__(self, name):
        self.name = name

    def put(self, resource, values):
        values = np.ascontiguousarray(values, resource.dtype).reshape(resource.shape)
        if self.name == "write":
            resource.write(values)
            return
        with resource.access(self.name, "overwrite") as array:
            if self.name == "cpu":
                array[...] = values
            elif self.name == "opencl":
                array.set(values)
            else:
                _cuda_copy("cuMemcpyHtoD", array.ptr, values.ctypes.data, values.nbytes)

    def get(self, resource):
        if self.name == "write":
            return resource.read()
        with resource.access(self.name, "read") as array:
            if self.name != "cuda":
                return array.copy() if self.name == "cpu" else array.get()
            values = np.empty(resource.shape, resource.dtype)
            _cuda_copy("cuMemcpyDtoH", values.ctypes.data, array.ptr, values.nbytes)
            return values


def _cuda_copy(name, *arguments):
    from cuda.bindings import driver as cu

    from tests.standins.cuda.testing import ok

    ok(cu.cuCtxPushCurrent(ok(cu.cuDevicePrimaryCtxRetain(0))))
    ok(getattr(cu, name)(*arguments))
    ok(cu.cuCtxPopCurrent())
    ok(cu.cuDevicePrimaryCtxRelease(0))


@pytest.fixture(params=["write", "cpu", "cuda"])
def guest(request):
    return Guest(request.param)


@pytest.fixture(autouse=True)
def nothing_leaks():
    yield
    if any(crossbuf.stats().values()):
        gc.collect()
    assert not any(crossbuf.stats().values())
    assert STANDIN is None or STANDIN.violations() == []

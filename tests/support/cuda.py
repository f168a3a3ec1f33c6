"""CUDA's party, on the raw driver API."""

import ctypes
import functools
import math
from contextlib import contextmanager

import numpy as np
import pytest
from cuda.bindings import driver as cu

from tests.standins.cuda.testing import build, ok

from .drivers import CUDA_STANDIN
from .party import Party, pattern

_SOURCE = """
extern "C" __global__ void slow_copy(const unsigned char *source, unsigned char *target, long long size,
                                     long long spins) {
    volatile unsigned noise = 1;
    for (long long i = 0; i < spins; i++) noise = noise * 3 + 2;
    for (long long i = 0; i < size; i++) target[i] = source[i];
}
"""
LEGACY_STREAM = 1


@functools.cache
def _context(ordinal):
    ok(cu.cuInit(0))
    return ok(cu.cuDevicePrimaryCtxRetain(ordinal))


@functools.cache
def _cubin(major, minor):
    code, log, cubin = build(_SOURCE, f"--gpu-architecture=sm_{major}{minor}")
    assert code == 0, log
    return cubin


class Stream:
    def __init__(self, handle):
        self.handle = handle

    def __cuda_stream__(self):
        return 0, self.handle


class CudaArray:
    """An array of a library that crossbuf has no adapter for."""

    def __init__(self, ptr, shape, stream):
        self.ptr = ptr
        self.__cuda_array_interface__ = {
            "version": 3,
            "shape": shape,
            "typestr": "|u1",
            "data": (ptr, False),
            "stream": stream,
        }


class CudaParty(Party):
    """Works on the legacy stream, or on one of its own that does not synchronise with that."""

    def __init__(self, cleanup, ordinal=0, *, own_stream=False):
        super().__init__(cleanup)
        self._ordinal = ordinal
        self._made = []
        cleanup.callback(self._free)
        with self.current():
            self._uploads = self._new_stream()
            self.stream = self._new_stream() if own_stream else LEGACY_STREAM
            capability = [
                ok(cu.cuDeviceGetAttribute(getattr(cu.CUdevice_attribute, name), ordinal))
                for name in (f"CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_{part}" for part in ("MAJOR", "MINOR"))
            ]
            module = self._own(cu.cuModuleLoadData(_cubin(*capability)), cu.cuModuleUnload)
            self._kernel = ok(cu.cuModuleGetFunction(module, b"slow_copy"))
        self.spec = Stream(self.stream) if own_stream else f"cuda:{ordinal}"

    @contextmanager
    def current(self):
        """Only for the party's own calls, so that crossbuf finds no context current."""
        ok(cu.cuCtxPushCurrent(_context(self._ordinal)))
        try:
            yield
        finally:
            ok(cu.cuCtxPopCurrent())

    def _own(self, result, destroy):
        self._made.append((destroy, ok(result)))
        return self._made[-1][1]

    def _new_stream(self):
        return int(self._own(cu.cuStreamCreate(cu.CUstream_flags.CU_STREAM_NON_BLOCKING), cu.cuStreamDestroy))

    def _free(self):
        with self.current():
            ok(cu.cuCtxSynchronize())
            for destroy, handle in reversed(self._made):
                ok(destroy(handle))

    def new(self, data, like=None):
        with self.current():
            pointer = int(self._own(cu.cuMemAlloc(data.nbytes), cu.cuMemFree))
            ok(cu.cuMemcpyHtoDAsync(pointer, data, data.nbytes, self._uploads))
            ok(cu.cuStreamSynchronize(self._uploads))
        return CudaArray(pointer, data.shape, self.stream)

    def copy(self, source, target, shape):
        pointers = [end.ptr for end in (source, target) if not isinstance(end, cu.CUarray)]
        size = math.prod(shape) if len(pointers) == 2 else 0
        values = (pointers[0], pointers[-1], size, 20_000 * self.slowness), (ctypes.c_uint64,) * 4
        with self.current():
            ok(cu.cuLaunchKernel(self._kernel, 1, 1, 1, 1, 1, 1, 0, self.stream, values, 0))
            if not size:
                ok(cu.cuMemcpy3DAsync(_array_copy(source, target, shape), self.stream))

    @contextmanager
    def stalled(self):
        if CUDA_STANDIN is None:
            pytest.skip("only the CUDA stand-in can stall")
        self.start_reading(self.new(pattern(0)))
        CUDA_STANDIN.hang()
        try:
            yield
        finally:
            CUDA_STANDIN.hang(False)

    def download(self, own, shape):
        data = np.empty(shape, np.uint8)
        with self.current():
            ok(cu.cuMemcpyDtoHAsync(data, own.ptr, data.nbytes, self.stream))
            ok(cu.cuStreamSynchronize(self.stream))
        return data


def _array_copy(source, target, shape):
    job = cu.CUDA_MEMCPY3D()
    job.Depth, job.Height, job.WidthInBytes = 1, shape[0], math.prod(shape[1:])
    for side, end in (("src", source), ("dst", target)):
        if isinstance(end, cu.CUarray):
            fields = {"MemoryType": cu.CUmemorytype.CU_MEMORYTYPE_ARRAY, "Array": end}
        else:
            fields = {"MemoryType": cu.CUmemorytype.CU_MEMORYTYPE_DEVICE, "Device": end.ptr}
            fields |= {"Pitch": job.WidthInBytes, "Height": job.Height}
        for name, value in fields.items():
            setattr(job, side + name, value)
    return job

"""Raw cuda-bindings and GL helpers for the stand-in's own tests."""

import ctypes
import functools
import os
import subprocess
import sys
import textwrap
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
from cuda.bindings import driver as cu
from cuda.bindings import nvrtc

from . import environment, load

KERNELS = r"""
#define KERNEL extern "C" __global__ void __launch_bounds__(256)
struct Job { char tag; float *to; const float *from; double scale; int count[3]; };
__device__ __forceinline__ int thread() { return blockIdx.x * blockDim.x + threadIdx.x; }

KERNEL fill(unsigned char *__restrict__ bytes, unsigned char value) { bytes[thread()] = value; }
KERNEL fill_vectors(float4 *vectors) { vectors[thread()] = make_float4(1, 2, 3, 4); }
KERNEL scale(Job job) {
    static const float offsets[] = {0, 100};
    int i = thread();
    if (i < job.count[job.tag]) job.to[i] = rintf(job.from[i] * job.scale) + offsets[i % 2] + sinf(i / 99);
}
KERNEL invert(cudaSurfaceObject_t surface) {
    uchar4 old = surf2Dread<uchar4>(surface, threadIdx.x * 4, threadIdx.y);
    surf2Dwrite(make_uchar4(~old.x, ~old.y, ~old.z, ~old.w), surface, threadIdx.x * 4, threadIdx.y);
}
KERNEL count_3d(cudaSurfaceObject_t surface) {
    surf3Dwrite<unsigned>(threadIdx.z, surface, threadIdx.x * 4, threadIdx.y, threadIdx.z);
}
KERNEL count_layers(cudaSurfaceObject_t surface) {
    surf2DLayeredwrite<unsigned>(threadIdx.z, surface, threadIdx.x * 4, threadIdx.y, threadIdx.z);
}
"""


def ok(result):
    """Check a cuda-bindings result and return what came with it."""
    code, *values = result
    assert code == 0, code
    return values[0] if len(values) == 1 else values


def build(source, *options):
    """Return the result of compiling `source`, the log and the cubin."""
    program = ok(nvrtc.nvrtcCreateProgram(source.encode(), b"kernels.cu", 0, [], []))
    (code,) = nvrtc.nvrtcCompileProgram(program, len(options), [option.encode() for option in options])
    log = bytes(ok(nvrtc.nvrtcGetProgramLogSize(program)))
    cubin = bytes(ok(nvrtc.nvrtcGetCUBINSize(program)))
    ok(nvrtc.nvrtcGetProgramLog(program, log))
    ok(nvrtc.nvrtcGetCUBIN(program, cubin))
    ok(nvrtc.nvrtcDestroyProgram(program))
    return code, log.decode(), cubin


class Gpu:
    """A current context on device 0, and objects that are freed with it."""

    def __init__(self, cleanup):
        self.standin = load()
        self._cleanup = cleanup
        ok(cu.cuInit(0))
        ok(cu.cuCtxPushCurrent(self._context(0)))
        cleanup.callback(cu.cuCtxPopCurrent)
        self.module = self.load(KERNELS)

    def own(self, result, destroy):
        handle = ok(result)
        self._cleanup.callback(lambda: ok(destroy(handle)))
        return handle

    def load(self, source, *options):
        code, log, cubin = build(source, "--gpu-architecture=sm_86", *options)
        assert code == 0, log
        return self.own(cu.cuModuleLoadData(cubin), cu.cuModuleUnload)

    @contextmanager
    def other_device(self):
        ok(cu.cuCtxPushCurrent(self._context(1)))
        try:
            yield
        finally:
            ok(cu.cuCtxPopCurrent())

    def stream(self, blocking=False):
        return self.own(cu.cuStreamCreate(0 if blocking else 1), cu.cuStreamDestroy)

    def event(self, stream):
        event = self.own(cu.cuEventCreate(0), cu.cuEventDestroy)
        ok(cu.cuEventRecord(event, stream))
        return event

    def memory(self, size):
        return int(self.own(cu.cuMemAlloc(size), cu.cuMemFree))

    def pinned(self, size):
        """Return zeroed pinned memory, as its address and as an array."""
        address = self.own(cu.cuMemAllocHost(size), cu.cuMemFreeHost)
        ctypes.memset(address, 0, size)
        return address, np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(address))

    def surface(self, array):
        return int(self.own(create_surface(array), cu.cuSurfObjectDestroy))

    def launch(self, name, block, *arguments, stream=0, grid=(1, 1, 1), module=None):
        """Return the launch's result. Plain integers are passed as 64 bits."""
        function = ok(cu.cuModuleGetFunction(module or self.module, name.encode()))
        values = [ctypes.c_uint64(value) if isinstance(value, int) else value for value in arguments]
        pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        block = (*block, 1, 1)[:3]
        return cu.cuLaunchKernel(function, *grid, *block, 0, stream, ctypes.addressof(pointers), 0)

    def fill(self, pointer, size, value, stream=0):
        return self.launch("fill", [size], int(pointer), ctypes.c_uint8(value), stream=stream)

    def caught(self, words):
        """Check that there was exactly one violation, and that it contains `words`."""
        violations = self.standin.violations()
        assert len(violations) == 1 and words in violations[0], violations

    def refused(self, result, code, words):
        assert result[0] == code
        self.caught(words)

    def _context(self, device):
        self._cleanup.callback(cu.cuDevicePrimaryCtxRelease, device)
        return ok(cu.cuDevicePrimaryCtxRetain(device))


@contextmanager
def open_gpu():
    """Yield a `Gpu`, and check afterwards that nothing leaked and that no violation went unclaimed."""
    standin = load()
    before = standin.live()
    with ExitStack() as cleanup:
        gpu = Gpu(cleanup)
        standin.reset_counts()
        try:
            yield gpu
        finally:
            standin.reset()
            cu.cuCtxSynchronize()
    assert standin.violations() == []
    assert standin.live() == before


def download(pointer, size):
    data = np.empty(size, np.uint8)
    ok(cu.cuMemcpyDtoH(data, pointer, size))
    return data


def describe_array(width, height, depth=0, *, channels=4, flags=cu.CUDA_ARRAY3D_SURFACE_LDST):
    descriptor = cu.CUDA_ARRAY3D_DESCRIPTOR()
    descriptor.Width, descriptor.Height, descriptor.Depth = width, height, depth
    descriptor.Format = cu.CUarray_format.CU_AD_FORMAT_UNSIGNED_INT8
    descriptor.NumChannels, descriptor.Flags = channels, flags
    return descriptor


def create_surface(array):
    descriptor = cu.CUDA_RESOURCE_DESC()
    descriptor.resType = cu.CUresourcetype.CU_RESOURCE_TYPE_ARRAY
    descriptor.res.array.hArray = array
    return cu.cuSurfObjectCreate(descriptor)


def copy_box(to, source):
    """Copy between a CUarray and a NumPy array of shape (depth, height, width, channels)."""
    job = cu.CUDA_MEMCPY3D()
    for side, end in (("dst", to), ("src", source)):
        if isinstance(end, np.ndarray):
            job.Depth, job.Height, job.WidthInBytes = *end.shape[:2], end[0, 0].nbytes
            fields = {"Host": end.ctypes.data, "Pitch": job.WidthInBytes, "Height": job.Height}
            fields["MemoryType"] = cu.CUmemorytype.CU_MEMORYTYPE_HOST
        else:
            fields = {"Array": end, "MemoryType": cu.CUmemorytype.CU_MEMORYTYPE_ARRAY}
        for name, value in fields.items():
            setattr(job, side + name, value)
    return cu.cuMemcpy3D(job)


def read_array(array, shape, dtype=np.uint8):
    data = np.zeros(shape, dtype)
    ok(copy_box(data, array))
    return data


def gl(name, *arguments, result=ctypes.c_uint):
    """Call a GL function that moderngl lacks."""
    return ctypes.CFUNCTYPE(result)(_gl_address(name))(*arguments)


@functools.cache
def _gl_address(name):
    find = ctypes.CDLL("libEGL.so.1").eglGetProcAddress
    find.restype = ctypes.c_void_p
    return find(f"gl{name}".encode())


def run_python(source, **options):
    """Run `source`, with `cu` imported, in a process that gets the stand-in from its environment alone."""
    return subprocess.run(
        [sys.executable, "-c", "from cuda.bindings import driver as cu\n" + textwrap.dedent(source)],
        env=os.environ | environment(**options),
        cwd=Path(__file__).parents[3],
        capture_output=True,
        text=True,
    )

"""A CUDA kernel fills a Direct3D 12 buffer in place, ordered by a shared fence.

Needs Windows, an NVIDIA GPU, and crossbuf[cuda], which brings NVRTC.
"""

import ctypes

import numpy as np
from cuda.bindings import driver as cu
from cuda.bindings import nvrtc

import crossbuf

COUNT, BLOCK = 1024, 256
SOURCE = b"""
extern "C" __global__ void squares(float *values) {
    unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
    values[index] = (float)index * index;
}
"""


def checked(result):
    if result[0]:
        raise RuntimeError(result[0])
    return result[-1]


def build():
    """The kernel, in the first GPU's primary context, which is the one that crossbuf uses."""
    checked(cu.cuCtxSetCurrent(checked(cu.cuDevicePrimaryCtxRetain(0))))
    program = checked(nvrtc.nvrtcCreateProgram(SOURCE, b"squares.cu", 0, [], []))
    checked(nvrtc.nvrtcCompileProgram(program, 0, []))
    ptx = b" " * checked(nvrtc.nvrtcGetPTXSize(program))
    checked(nvrtc.nvrtcGetPTX(program, ptx))
    return checked(cu.cuModuleGetFunction(checked(cu.cuModuleLoadData(ptx)), b"squares"))


cuda = crossbuf.device("cuda:0")
# A renderer passes its own here: crossbuf.D3D12Device(device, queue).
d3d12 = crossbuf.device("d3d12", near=cuda)
kernel = build()

with crossbuf.buffer(COUNT, "float32", home=d3d12, guests=[cuda]) as values:
    with values.access(cuda, "overwrite") as array:
        arguments = (array.ptr,), (ctypes.c_void_p,)
        checked(cu.cuLaunchKernel(kernel, COUNT // BLOCK, 1, 1, BLOCK, 1, 1, 0, array.stream, arguments, 0))

    # Whatever is now submitted to d3d12.queue runs after the kernel.
    print(f"ID3D12Resource at 0x{values.native.handle:x}, shared by {values.route(cuda)}")
    assert np.array_equal(values.read(), np.arange(COUNT, dtype="float32") ** 2)

"""What the NVIDIA benchmarks need from raw cuda-bindings. All work is on the legacy default stream."""

import ctypes
from contextlib import contextmanager
from functools import cache

import moderngl
import numpy as np
from cuda.bindings import driver as cu
from cuda.bindings import nvrtc

import crossbuf

STREAM = cu.CUstream(cu.CU_STREAM_LEGACY)
THREADS = 256
GL_TEXTURE_2D = 0x0DE1
# One thread for each pixel, as a careful user would write them.
KERNELS = """
__device__ unsigned char level(float value) {
    return (unsigned char)(fminf(fmaxf(value, 0.0f), 1.0f) * 255.0f + 0.5f);
}
extern "C" __global__ void to_texels(const float *planes, uchar4 *texels, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    texels[i] = make_uchar4(level(planes[i]), level(planes[count + i]), level(planes[2 * count + i]), 255);
}
extern "C" __global__ void to_planes(float *planes, const uchar4 *texels, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    uchar4 texel = texels[i];
    planes[i] = texel.x / 255.0f;
    planes[count + i] = texel.y / 255.0f;
    planes[2 * count + i] = texel.z / 255.0f;
}
"""
KERNEL_NAMES = {"write": "to_texels", "read": "to_planes"}


def ok(result):
    code, *values = result
    if code:
        raise crossbuf.Error(f"a peer's CUDA call failed: {code.name}")
    return values[0] if len(values) == 1 else values


def start(case):
    """Make OpenGL and the primary context current, and return the CUDA device's index."""
    case.devices()
    index = int(case.guest.partition(":")[2])
    ok(cu.cuCtxSetCurrent(ok(cu.cuDevicePrimaryCtxRetain(ok(cu.cuDeviceGet(index))))))
    return index


def finish():
    ok(cu.cuCtxSynchronize())
    moderngl.get_context().finish()


def completed(transfer):
    def work():
        transfer()
        finish()

    return work


def kernel(call):
    return compiled(KERNELS, KERNEL_NAMES[call])


@cache
def compiled(source, name, *options):
    device = ok(cu.cuCtxGetDevice())
    major, minor = (
        ok(
            cu.cuDeviceGetAttribute(
                getattr(cu.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_{part}"), device
            )
        )
        for part in ("MAJOR", "MINOR")
    )
    program = ok(nvrtc.nvrtcCreateProgram(source.encode(), b"kernel.cu", 0, [], []))
    options = [f"--gpu-architecture=sm_{major}{minor}".encode(), *options]
    ok(nvrtc.nvrtcCompileProgram(program, len(options), options))
    cubin = bytearray(ok(nvrtc.nvrtcGetCUBINSize(program)))
    ok(nvrtc.nvrtcGetCUBIN(program, cubin))
    ok(nvrtc.nvrtcDestroyProgram(program))
    return ok(cu.cuModuleGetFunction(ok(cu.cuModuleLoadData(bytes(cubin))), name.encode()))


def launch(function, planes, texels, count):
    arguments = (planes, texels, count), (ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int)
    ok(cu.cuLaunchKernel(function, -(-count // THREADS), 1, 1, THREADS, 1, 1, 0, STREAM, arguments, 0))


@contextmanager
def pinned(nbytes):
    address = ok(cu.cuMemAllocHost(nbytes))
    try:
        yield np.ctypeslib.as_array((ctypes.c_uint8 * nbytes).from_address(address))
    finally:
        finish()
        ok(cu.cuMemFreeHost(address))


@contextmanager
def registered(made, call=None, surface=False):
    """A texture or buffer, with the flag that suits `call`."""
    flag = {"write": "WRITE_DISCARD", "read": "READ_ONLY", None: "NONE"}[call]
    flags = getattr(cu.CUgraphicsRegisterFlags, f"CU_GRAPHICS_REGISTER_FLAGS_{flag}")
    if surface:
        flags |= cu.CUgraphicsRegisterFlags.CU_GRAPHICS_REGISTER_FLAGS_SURFACE_LDST
    if isinstance(made, moderngl.Buffer):
        resource = ok(cu.cuGraphicsGLRegisterBuffer(made.glo, flags))
    else:
        resource = ok(cu.cuGraphicsGLRegisterImage(made.glo, GL_TEXTURE_2D, flags))
    try:
        yield resource
    finally:
        finish()
        ok(cu.cuGraphicsUnregisterResource(resource))


class DeviceArray:
    def __init__(self, pointer, data):
        self.ptr, self.shape, self.dtype, self.nbytes = int(pointer), data.shape, data.dtype, data.nbytes
        self.__cuda_array_interface__ = {
            "version": 3,
            "shape": data.shape,
            "typestr": data.dtype.str,
            "data": (self.ptr, False),
        }

    def get(self):
        data = np.empty(self.shape, self.dtype)
        finish()
        ok(cu.cuMemcpyDtoH(data, self.ptr, self.nbytes))
        return data

    def as_tensor(self):
        import torch

        if not torch.cuda.is_available():
            raise crossbuf.Unsupported("this torch has no CUDA")
        return torch.as_tensor(self, device=f"cuda:{int(ok(cu.cuCtxGetDevice()))}")


@contextmanager
def on_device(data):
    pointer = ok(cu.cuMemAlloc(data.nbytes))
    try:
        ok(cu.cuMemcpyHtoD(pointer, data, data.nbytes))
        finish()
        yield DeviceArray(pointer, data)
    finally:
        finish()
        ok(cu.cuMemFree(pointer))

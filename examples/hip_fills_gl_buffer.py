"""A HIP kernel fills an OpenGL buffer in place.

Needs moderngl, an AMD GPU with ROCm, and an X display: HIP registers objects of GLX contexts only.
It calls HIP through ctypes. With a ROCm build of torch, `torch.from_dlpack(array)` does instead.
"""

import ctypes
from ctypes import byref, c_size_t, c_uint, c_void_p

import moderngl
import numpy as np

import crossbuf

COUNT, BLOCK = 1024, 256
SOURCE = b"""
extern "C" __global__ void squares(float *values) {
    unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
    values[index] = (float)index * index;
}
"""


def check(code):
    if code:
        raise RuntimeError(f"HIP error {code}")


def open_hip():
    for major in (7, 6, 5):
        try:
            return ctypes.CDLL(f"libamdhip64.so.{major}"), ctypes.CDLL(f"libhiprtc.so.{major}")
        except OSError:
            continue
    raise SystemExit("ROCm's libraries were not found.")


def build(hip, rtc):
    """With no options, hipRTC compiles for the current device."""
    program, size, module, kernel = c_void_p(), c_size_t(), c_void_p(), c_void_p()
    check(rtc.hiprtcCreateProgram(byref(program), SOURCE, b"squares.hip", 0, None, None))
    check(rtc.hiprtcCompileProgram(program, 0, None))
    check(rtc.hiprtcGetCodeSize(program, byref(size)))
    code = ctypes.create_string_buffer(size.value + 1)
    check(rtc.hiprtcGetCode(program, code))
    check(hip.hipModuleLoadData(byref(module), code))
    check(hip.hipModuleGetFunction(byref(kernel), module, b"squares"))
    return kernel


def main():
    hip, rtc = open_hip()
    kernel = build(hip, rtc)
    vertices = moderngl.create_standalone_context().buffer(reserve=4 * COUNT)

    with crossbuf.share(vertices, shape=(COUNT,), dtype="float32", guests=["hip:0"]) as values:
        print(values.route("hip:0"))
        with values.access("hip:0", "overwrite") as array:
            pointer = c_void_p(array.ptr)
            arguments = (c_void_p * 1)(ctypes.addressof(pointer))
            sizes = map(c_uint, (COUNT // BLOCK, 1, 1, BLOCK, 1, 1, 0))
            check(hip.hipModuleLaunchKernel(kernel, *sizes, c_void_p(array.stream), arguments, None))

    print("OpenGL reads", np.frombuffer(vertices.read(), np.float32)[:5].tolist())


if __name__ == "__main__":
    main()

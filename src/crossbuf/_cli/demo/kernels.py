"""One step of the simulation: one source for CUDA, HIP and OpenCL, and the same in NumPy.

Stars follow ovals, each turned a little further than the one inside it. The arms are where the
ovals crowd together: a density wave, which the stars pass through.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

import crossbuf

from ..._core.ffi import ffi

# Moves the particles of an `access` block's array on by some seconds.
Kernel = Callable[[Any, float], None]

_WINDING, _OVALNESS = 6.6, 0.085
_BLOCK = 256

SOURCE = f"""
#ifdef __OPENCL_VERSION__
#define KERNEL __kernel
#define GLOBAL __global
#define INDEX get_global_id(0)
#else
#define KERNEL extern "C" __global__
#define GLOBAL
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)
#endif

KERNEL void advance(GLOBAL float4 *particles, unsigned count, float seconds) {{
    unsigned index = INDEX;
    if (index >= count) return;
    float4 orbit = particles[2 * index + 1], vertex;
    orbit.y -= orbit.z * seconds;
    orbit.y -= 6.2831853f * floor(orbit.y / 6.2831853f);
    vertex.w = 2.0f * orbit.y - {_WINDING}f * log(orbit.x + 0.05f);
    float radius = orbit.x * (1.0f - {_OVALNESS}f * cos(vertex.w));
    vertex.x = radius * cos(orbit.y);
    vertex.y = radius * sin(orbit.y);
    vertex.z = orbit.w;
    particles[2 * index] = vertex;
    particles[2 * index + 1] = orbit;
}}
"""


def _numpy(device: crossbuf.Device) -> Kernel:
    def advance(particles: Any, seconds: float) -> None:
        x, y, z, wave, mean_radius, angle, speed, height = particles.T
        angle -= speed * seconds
        angle -= 2 * np.pi * np.floor(angle / (2 * np.pi))
        wave[:] = 2 * angle - _WINDING * np.log(mean_radius + 0.05)
        radius = mean_radius * (1 - _OVALNESS * np.cos(wave))
        x[:], y[:], z[:] = radius * np.cos(angle), radius * np.sin(angle), height

    return advance


def _opencl(device: crossbuf.Device) -> Kernel:
    import pyopencl as cl

    queue = device.native
    kernel = cl.Kernel(cl.Program(queue.context, SOURCE).build(["-w"], [queue.device]), "advance")

    def advance(particles: Any, seconds: float) -> None:
        count = len(particles)
        kernel(queue, (count + -count % _BLOCK,), None, particles.data, np.uint32(count), np.float32(seconds))

    return advance


def _streamed(device: crossbuf.Device) -> Kernel:
    context: Any = device._context
    kernel = context.load_kernel(SOURCE, "advance")

    def advance(particles: Any, seconds: float) -> None:
        count = particles.shape[0]
        values = (
            ffi.new("uintptr_t *", particles.ptr),
            ffi.new("unsigned *", count),
            ffi.new("float *", seconds),
        )
        context.launch(kernel, -(-count // _BLOCK), _BLOCK, particles.stream, *values)

    return advance


# Best first.
BUILDERS = {"cuda": _streamed, "hip": _streamed, "opencl": _opencl, "cpu": _numpy}


def build(spec: str) -> tuple[crossbuf.Device, Kernel]:
    if spec.partition(":")[0] not in BUILDERS:
        raise crossbuf.Unsupported(f"The demo has kernels for {', '.join(BUILDERS)}, and none for {spec!r}.")
    try:
        device = crossbuf.device(spec, near="opengl")
    except ValueError as error:
        raise crossbuf.Unsupported(str(error)) from None
    return device, BUILDERS[device.api](device)

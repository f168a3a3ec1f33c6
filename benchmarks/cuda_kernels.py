"""crossbuf's conversion kernel by itself, and the host's share of a `write` that launches it."""

import ctypes
from collections import deque
from contextlib import contextmanager

import numpy as np
from cuda.bindings import driver as cu

from crossbuf._arrays.kernel import Dialect, source_code, specialise
from crossbuf._arrays.options import Options
from crossbuf._arrays.plan import plan_transfer
from crossbuf._cli.bench.measure import compare, expect
from crossbuf._cli.bench.transfers import planes_and_texels
from crossbuf._cli.clients.base import pattern
from crossbuf._core.layout import c_strides, image_layout

from .cuda_driver import STREAM, compiled, completed, finish, ok, on_device, registered, start
from .nvidia import by_crossbuf
from .textures import contents, new_texture

# Frames in one launch, so that neither the launch nor the GPU's cache counts for much.
STACKED = 8


def _launcher(call, array, on_surface):
    """What launches the kernel that `call` would, between `array` and an address or a surface object."""
    layout, writing = image_layout((*array.shape[1:], 4), np.uint8), call == "write"
    form = array.shape, c_strides(array.shape, array.dtype.itemsize), array.dtype, False
    (step,) = plan_transfer(layout, Options(), writing, *form).passes
    launch = specialise(step, Dialect(opencl=False), 0, 0, layout if on_surface else None)
    function = compiled(source_code(launch.macros), "convert", b"--fmad=false")
    theirs, ours, start = ctypes.c_uint64(array.ptr), ctypes.c_uint64(), ctypes.c_int64()
    source, target = (theirs, ours) if writing else (ours, theirs)
    arguments = source, start, target, start, ctypes.create_string_buffer(launch.parameters)
    pointers = np.array([ctypes.addressof(argument) for argument in arguments], np.uint64)
    shape = (*launch.groups, 1, *launch.group_size, 1)

    def run(handle, kept=(arguments, pointers), address=pointers.ctypes.data):
        ours.value = int(handle)
        ok(cu.cuLaunchKernel(function, *shape, 0, STREAM, address, 0))

    return run


def _surface_description():
    description = cu.CUDA_RESOURCE_DESC()
    description.resType = cu.CUresourcetype.CU_RESOURCE_TYPE_ARRAY
    return description


def _map_as_surface(resource, description):
    ok(cu.cuGraphicsMapResources(1, resource, STREAM))
    description.res.array.hArray = ok(cu.cuGraphicsSubResourceGetMappedArray(resource, 0, 0))
    return ok(cu.cuSurfObjectCreate(description))


@contextmanager
def _linear(frame, texels):
    with on_device(texels) as memory:
        yield memory.ptr
        texels[...] = memory.get()


@contextmanager
def _surface(frame, texels):
    """The texture stays mapped throughout, so that only the kernel is timed."""
    with new_texture(frame, texels) as texture:
        with registered(texture, surface=True) as resource:
            surface = _map_as_surface(resource, _surface_description())
            try:
                yield surface
            finally:
                finish()
                ok(cu.cuSurfObjectDestroy(surface))
                ok(cu.cuGraphicsUnmapResources(1, resource, STREAM))
        texels[...] = contents(texture)


@contextmanager
def _kernel(memory, call, frame, planes, texels):
    held, given = (
        (np.zeros_like(texels), planes) if call == "write" else (texels.copy(), np.zeros_like(planes))
    )
    with on_device(given) as array:
        launch = _launcher(call, array, memory == "surface")
        with {"linear": _linear, "surface": _surface}[memory](frame, held) as handle:
            yield completed(lambda: launch(handle))
        expect(held, texels, "the kernel")
        expect(array.get(), planes, "the kernel")


@contextmanager
def _device_copy(nbytes):
    data = pattern(1, (nbytes,))
    with on_device(data) as source, on_device(np.zeros_like(data)) as target:
        yield completed(lambda: ok(cu.cuMemcpyDtoDAsync(target.ptr, source.ptr, nbytes, STREAM)))
        expect(target.get(), data, "the copy")


def kernel(case, frame, memory, call, dtype, effort):
    start(case)
    frame = frame._replace(height=frame.height * STACKED)
    texels = pattern(1, frame.shape)
    texels[..., 3] = 255
    # Each level has one nearest float, in either precision, and that gives the level back.
    planes = (np.arange(256, dtype=np.float32) / 255).astype(dtype)[texels.transpose(2, 0, 1)[:3].copy()]
    # A copy reads and writes each of its bytes, so half as many make the same traffic.
    copy = _device_copy((planes.nbytes + texels.nbytes) // 2)
    return compare(effort, {"crossbuf": _kernel(memory, call, frame, planes, texels), "device copy": copy})


@contextmanager
def _by_hand(call, texture, framebuffer, array):
    """The driver calls that do crossbuf's work, without those that check the context and the stream."""
    launch, description = _launcher(call, array, on_surface=True), _surface_description()
    in_flight, idle = deque(), []

    def free_finished():
        while in_flight and not cu.cuEventQuery(in_flight[0][0])[0]:
            event, surface = in_flight.popleft()
            ok(cu.cuSurfObjectDestroy(surface))
            idle.append(event)

    with registered(texture, surface=True) as resource:

        def write():
            free_finished()
            surface = _map_as_surface(resource, description)
            launch(surface)
            event = idle.pop() if idle else ok(cu.cuEventCreate(cu.CUevent_flags.CU_EVENT_DISABLE_TIMING))
            ok(cu.cuEventRecord(event, STREAM))
            in_flight.append((event, surface))
            ok(cu.cuGraphicsUnmapResources(1, resource, STREAM))

        yield write
        finish()
        free_finished()
        for event in idle:
            ok(cu.cuEventDestroy(event))


@contextmanager
def _enqueuing(who, way, frame):
    planes, texels = planes_and_texels(frame)
    with new_texture(frame, np.zeros_like(texels)) as texture, on_device(planes) as array:
        with way("write", texture, None, array) as write:
            yield write
        expect(contents(texture), texels, who, tolerance=1)


def host_time(case, frame, effort):
    """Nothing waits for the GPU, which keeps up because the frame is small."""
    start(case)
    ways = {"crossbuf": by_crossbuf, "the same calls by hand": _by_hand}
    return compare(effort, {who: _enqueuing(who, way, frame) for who, way in ways.items()})

"""`access` blocks beside the bare driver calls, made through ctypes.

A peer's `work(data)` also has the guest write `data`, which is how it is checked.
"""

import ctypes
from contextlib import ExitStack, contextmanager
from ctypes import CFUNCTYPE, c_int, c_size_t, c_ssize_t, c_uint, c_uint64, c_void_p

import numpy as np

import crossbuf
from crossbuf._apis.opengl import constants as gl
from crossbuf._apis.vulkan import generated as vk
from crossbuf._apis.vulkan.binding import create, struct
from crossbuf._cli.bench.measure import MIB, compare, expect
from crossbuf._cli.clients import client_for
from crossbuf._cli.clients.base import pattern
from crossbuf._core.ffi import ffi

SIZE = MIB
FOREVER = (1 << 64) - 1
PERSISTENT = gl.MAP_READ_BIT | gl.MAP_WRITE_BIT | gl.MAP_PERSISTENT_BIT | gl.MAP_COHERENT_BIT


def _gl(name, result, *parameters):
    find = CFUNCTYPE(c_void_p, ctypes.c_char_p)(("eglGetProcAddress", ctypes.CDLL("libEGL.so.1")))
    return CFUNCTYPE(result, *parameters)(find(f"gl{name}".encode()))


def _gl_fence():
    fence_sync = _gl("FenceSync", c_void_p, c_uint, c_uint)
    wait = _gl("ClientWaitSync", c_uint, c_void_p, c_uint, c_uint64)
    delete = _gl("DeleteSync", None, c_void_p)
    complete, flush = gl.SYNC_GPU_COMMANDS_COMPLETE, gl.SYNC_FLUSH_COMMANDS_BIT

    def fence():
        sync = fence_sync(complete, 0)
        wait(sync, flush, FOREVER)
        delete(sync)

    return fence


def _check(case, work, native, who):
    data = pattern(3, (SIZE,))
    work(data)
    expect(client_for(case.devices()[0]).fetch(native, data), data, who)


@contextmanager
def _block(case):
    guest = case.devices()[1]
    with case.resource((SIZE,)) as resource:

        def work(data=None):
            with resource.access(guest) as lent:
                if data is not None:
                    client_for(guest).upload(lent, data)

        yield work
        _check(case, work, resource.native, "crossbuf")


@contextmanager
def _mapped_gl_buffer():
    name, target = c_uint(), gl.COPY_WRITE_BUFFER
    _gl("GenBuffers", None, c_int, c_void_p)(1, ctypes.byref(name))
    try:
        _gl("BindBuffer", None, c_uint, c_uint)(target, name)
        _gl("BufferStorage", None, c_uint, c_ssize_t, c_void_p, c_uint)(target, SIZE, None, PERSISTENT)
        address = _gl("MapBufferRange", c_void_p, c_uint, c_ssize_t, c_ssize_t, c_uint)(
            target, 0, SIZE, PERSISTENT
        )
        yield (
            crossbuf.GLBuffer(name.value),
            np.ctypeslib.as_array((ctypes.c_uint8 * SIZE).from_address(address)),
        )
    finally:
        _gl("DeleteBuffers", None, c_int, c_void_p)(1, ctypes.byref(name))


@contextmanager
def _bare_fence(case):
    fence = _gl_fence()
    with _mapped_gl_buffer() as (native, host):
        yield fence
        _check(case, lambda data: (fence(), np.copyto(host, data)), native, "the bare fence")


def cpu_block(case, effort):
    return compare(effort, {"crossbuf": _block(case), "bare fence": _bare_fence(case)})


@contextmanager
def _fence_unmap_map(case):
    import pyopencl as cl

    queue, fence, library = case.devices()[1].native, _gl_fence(), ctypes.CDLL("libOpenCL.so.1")
    events = (c_uint, c_void_p, c_void_p)
    unmap = CFUNCTYPE(c_int, c_void_p, c_void_p, c_void_p, *events)(("clEnqueueUnmapMemObject", library))
    map_ = CFUNCTYPE(c_void_p, c_void_p, c_void_p, c_uint, c_uint64, c_size_t, c_size_t, *events, c_void_p)(
        ("clEnqueueMapBuffer", library)
    )
    with _mapped_gl_buffer() as (native, host):
        buffer = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR, hostbuf=host)
        commands, memory, flags = queue.int_ptr, buffer.int_ptr, cl.map_flags.READ | cl.map_flags.WRITE
        address = map_(commands, memory, True, flags, 0, SIZE, 0, None, None, None)

        def work(data=None):
            nonlocal address
            fence()
            unmap(commands, memory, address, 0, None, None)
            if data is not None:
                cl.enqueue_copy(queue, buffer, data, is_blocking=False)
            address = map_(commands, memory, True, flags, 0, SIZE, 0, None, None, None)

        try:
            yield work
            _check(case, work, native, "the calls by hand")
        finally:
            unmap(commands, memory, address, 0, None, None)
            queue.finish()
            buffer.release()


def opencl_block(case, effort):
    return compare(effort, {"crossbuf": _block(case), "fence, unmap and map": _fence_unmap_map(case)})


def _ownership_transfer(context, buffer, stack, *, inward):
    """The address of a `VkSubmitInfo` that acquires `buffer` from OpenGL, or releases it."""
    access, stages = (
        vk.ACCESS_MEMORY_READ_BIT | vk.ACCESS_MEMORY_WRITE_BIT,
        vk.PIPELINE_STAGE_ALL_COMMANDS_BIT,
    )
    source, target = (context.family, vk.QUEUE_FAMILY_EXTERNAL)[:: -1 if inward else 1]
    barrier = struct(
        "VkBufferMemoryBarrier",
        srcAccessMask=0 if inward else access,
        dstAccessMask=access if inward else 0,
        srcQueueFamilyIndex=source,
        dstQueueFamilyIndex=target,
        buffer=buffer,
        size=vk.WHOLE_SIZE,
    )
    commands = context.submitter.record(
        lambda commands: context.vk.CmdPipelineBarrier(
            commands, stages, stages, 0, 0, ffi.NULL, 1, barrier, 0, ffi.NULL
        )
    )
    info = struct("VkSubmitInfo", commandBufferCount=1, pCommandBuffers=[commands])
    # The callback also keeps `info` alive.
    stack.callback(lambda: context.submitter.free([info.pCommandBuffers[0]]))
    return int(ffi.cast("uintptr_t", info))


@contextmanager
def _release_fence_acquire(case):
    """crossbuf only sets up: it allocates and imports the memory, and records the two barriers."""
    home, guest = case.devices()
    context, library, gl_fence = home._context, ctypes.CDLL("libvulkan.so.1"), _gl_fence()
    submit = CFUNCTYPE(c_int, c_void_p, c_uint, c_void_p, c_uint64)(("vkQueueSubmit", library))
    wait = CFUNCTYPE(c_int, c_void_p, c_uint, c_void_p, c_uint, c_uint64)(("vkWaitForFences", library))
    reset = CFUNCTYPE(c_int, c_void_p, c_uint, c_void_p)(("vkResetFences", library))
    barrier, everything = _gl("MemoryBarrier", None, c_uint), gl.ALL_BARRIER_BITS
    with case.resource((SIZE,)) as resource, ExitStack() as stack:
        if not resource.route(guest).blocks:
            raise crossbuf.Unsupported("the calls by hand use fences, and this driver has semaphores")
        with resource.access(guest) as view:
            pass
        device, queue = context.device, home.native
        fence = create(context.vk, "vkCreateFence", device, struct("VkFenceCreateInfo"), 0)
        stack.callback(context.vk.DestroyFence, device, fence, 0)
        fences = (c_uint64 * 1)(fence)
        release, acquire = (
            _ownership_transfer(context, resource.native.handle, stack, inward=inward)
            for inward in (False, True)
        )
        stack.callback(context.wait, None)

        def work(data=None):
            submit(queue, 1, release, fence)
            wait(device, 1, fences, True, FOREVER)
            reset(device, 1, fences)
            if data is not None:
                client_for(guest).upload(view, data)
            barrier(everything)
            gl_fence()
            submit(queue, 1, acquire, 0)

        yield work
        _check(case, work, resource.native, "the calls by hand")


def vulkan_block(case, effort):
    return compare(
        effort, {"crossbuf": _block(case), "release, fences and acquire": _release_fence_acquire(case)}
    )

"""The OpenCL stand-in's cl_khr_gl_sharing, against llvmpipe."""

import ctypes
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import moderngl
import numpy as np
import pyopencl as cl
import pytest

from tests.standins import opencl
from tests.standins.opencl import client
from tests.standins.opencl.client import (
    expect_violation,
    fill,
    gl,
    gl_name,
    read,
    refused,
    share_buffer,
    share_texture,
)

standin = client.standin
STATUS = cl.status_code
BAD_SHAREGROUP = -1000
ARRAY_BUFFER, RECTANGLE, TEXTURE_3D, ARRAY_2D, NEGATIVE_Y = 0x8892, 0x84F5, 0x806F, 0x8C1A, 0x8518
RGBA, RGBA8, UNSIGNED_BYTE = 0x1908, 0x8058, 0x1401

KERNELS = """
kernel void increment(global uchar *bytes) { bytes[get_global_id(0)] += 1; }
kernel void swap(read_only image2d_t source, write_only image2d_t target) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(target, at, read_imagef(source, at).yxzw);
}
"""


@pytest.fixture
def ctx(standin):
    ctx = moderngl.create_context(standalone=True, backend="egl")
    yield ctx
    ctx.release()


@pytest.fixture
def queue(ctx):
    return client.sharing_queue()


def kernel(queue, name):
    return cl.Kernel(cl.Program(queue.context, KERNELS).build(cache_dir=False), name)


def acquire(queue, *objects, **options):
    return client.enqueue("clEnqueueAcquireGLObjects", queue, list(objects), **options)


def release(queue, *objects, **options):
    return client.enqueue("clEnqueueReleaseGLObjects", queue, list(objects), **options)


@contextmanager
def acquired(queue, *objects):
    gl("glFinish")
    acquire(queue, *objects)
    yield
    release(queue, *objects).wait()


def noise(size, seed=0):
    return np.random.default_rng(seed).integers(1, 100, size, "u1").tobytes()


def exchange(queue, image, region, data):
    """Return what the image held, and leave `data` in it."""
    held = np.empty(len(data), "u1")
    with acquired(queue, image):
        client.call("clEnqueueReadImage", queue, image, 1, [0, 0, 0], region, 0, 0, held, 0, None, None)
        client.call("clEnqueueWriteImage", queue, image, 1, [0, 0, 0], region, 0, 0, data, 0, None, None)
    return held.tobytes()


def draw_white(ctx, texture):
    corner = "vec4(gl_VertexID % 2 * 4 - 1, gl_VertexID / 2 * 4 - 1, 0, 1)"
    program = ctx.program(
        f"#version 330\nvoid main() {{ gl_Position = {corner}; }}",
        "#version 330\nout vec4 colour; void main() { colour = vec4(1); }",
    )
    ctx.framebuffer([texture]).use()
    ctx.vertex_array(program, []).render(vertices=3)


def test_the_context_knows_its_gl_context(standin, queue):
    properties = client.sharing_properties()
    returned = client.query("clGetContextInfo", queue.context, cl.context_info.PROPERTIES)
    assert np.frombuffer(returned, "u8").tolist() == properties
    device = client.query("clGetGLContextInfoKHR", properties, 0x2006)
    assert np.frombuffer(device, "u8").tolist() == [standin.device.int_ptr]


@pytest.mark.parametrize("fault", ["foreign", "not a context"])
def test_an_unshareable_gl_context_is_refused(standin, ctx, fault):
    properties = client.sharing_properties()
    if fault == "foreign":
        standin.set("foreign_gl", True)
    else:
        properties[3] += 8
    with refused(BAD_SHAREGROUP):
        client.query("clGetGLContextInfoKHR", properties, 0x2006)
    with refused(BAD_SHAREGROUP):
        client.sharing_queue(properties)


def test_a_plain_context_cannot_share(standin, ctx):
    with refused(STATUS.INVALID_CONTEXT):
        share_buffer(cl.CommandQueue(cl.Context([standin.device])), ctx.buffer(b"abcd").glo)


def test_sharing_without_the_extension_is_a_violation(standin, ctx):
    standin.set("gl_sharing", False)
    with refused(client.INVALID_PROPERTY):
        client.sharing_queue()
    expect_violation("not advertised")


def test_a_kernel_changes_a_buffer(ctx, queue):
    buffer = ctx.buffer(reserve=4)
    shared, increment = share_buffer(queue, buffer.glo), kernel(queue, "increment")
    for before, after in [(b"abcd", b"bcde"), (b"0123", b"1234")]:
        buffer.write(before)
        with acquired(queue, shared):
            increment(queue, (4,), None, shared)
        assert buffer.read() == after


@pytest.mark.parametrize("flags", [0, 0xC3], ids=["immutable", "persistent"])
def test_buffer_storage(standin, queue, flags):
    standin.set("moves_buffers", True)
    name = gl_name("glGenBuffers")
    gl("glBindBuffer", ARRAY_BUFFER, name)
    gl("glBufferStorage", ARRAY_BUFFER, 4, b"abcd", flags)
    if flags:
        gl("glMapBufferRange", ARRAY_BUFFER, 0, 4, flags)
    shared = share_buffer(queue, name)
    if flags:
        expect_violation("Mesa may move it")
    with acquired(queue, shared):
        assert read(queue, shared) == b"abcd"
        fill(queue, shared, b"z")
    result = ctypes.create_string_buffer(4)
    gl("glGetBufferSubData", ARRAY_BUFFER, 0, 4, result)
    assert result.raw == b"zzzz"


@pytest.mark.parametrize("dtype", ["f1", "f2", "f4", "u1", "u2", "u4", "i1", "i2", "i4", "nu2"])
@pytest.mark.parametrize("channels", [1, 2, 4])
def test_formats(ctx, queue, channels, dtype):
    size = 3 * 2 * channels * int(dtype[-1])
    texture = ctx.texture((3, 2), channels, noise(size), dtype=dtype)
    texture.filter = moderngl.NEAREST, moderngl.NEAREST
    image = share_texture(queue, texture.glo)
    assert (image.format.channel_count, image.element_size) == (channels, size // 6)
    assert exchange(queue, image, [3, 2, 1], noise(size, 1)) == noise(size)
    assert texture.read() == noise(size, 1)


@pytest.mark.parametrize("target", [TEXTURE_3D, ARRAY_2D])
def test_layered_textures(ctx, queue, target):
    texture = (ctx.texture3d if target == TEXTURE_3D else ctx.texture_array)((3, 2, 5), 4, noise(120))
    assert exchange(queue, share_texture(queue, texture.glo, target), [3, 2, 5], noise(120, 1)) == noise(120)
    assert texture.read() == noise(120, 1)


def test_rusticl_on_zink_reaches_only_the_first_layer(standin, ctx, queue):
    standin.set("runtime", "rusticl-on-zink")
    old, new = noise(120), noise(120, 1)
    texture = ctx.texture3d((3, 2, 5), 4, old)
    image = share_texture(queue, texture.glo, TEXTURE_3D)
    assert exchange(queue, image, [3, 2, 5], new) == old[:24] + bytes(96)
    assert texture.read() == new[:24] + old[24:]


def test_a_cube_face(ctx, queue):
    faces = [noise(16, seed) for seed in range(6)]
    texture = ctx.texture_cube((2, 2), 4, b"".join(faces))
    assert exchange(queue, share_texture(queue, texture.glo, NEGATIVE_Y), [2, 2, 1], bytes(16)) == faces[3]
    faces[3] = bytes(16)
    assert [texture.read(face) for face in range(6)] == faces


@pytest.mark.parametrize(
    ("internal", "kind"),
    [(RGBA8, UNSIGNED_BYTE), (0x8C43, UNSIGNED_BYTE), (0x8F97, 0x1400)],
    ids=["RGBA8", "SRGB8_ALPHA8", "RGBA8_SNORM"],
)
def test_a_rectangle(queue, internal, kind):
    name = gl_name("glGenTextures")
    gl("glBindTexture", RECTANGLE, name)
    gl("glTexImage2D", RECTANGLE, 0, internal, 3, 2, 0, RGBA, kind, noise(24))
    assert exchange(queue, share_texture(queue, name, RECTANGLE), [3, 2, 1], noise(24, 1)) == noise(24)
    result = ctypes.create_string_buffer(24)
    gl("glGetTexImage", RECTANGLE, 0, RGBA, kind, result)
    assert result.raw == noise(24, 1)


def test_a_renderbuffer(ctx, queue):
    renderbuffer = ctx.renderbuffer((3, 2))
    framebuffer = ctx.framebuffer([renderbuffer])
    framebuffer.clear(1, 0, 0, 1)
    handle = client.create("clCreateFromGLRenderbuffer", queue.context, 1, renderbuffer.glo)
    image = cl.Image.from_int_ptr(handle, retain=False)
    assert exchange(queue, image, [3, 2, 1], noise(24)) == b"\xff\0\0\xff" * 6
    assert framebuffer.read(components=4) == noise(24)


@pytest.mark.parametrize("bgra", [False, True])
def test_kernels_see_channels_and_copies_see_memory(standin, ctx, queue, bgra):
    standin.set("bgra", bgra)
    textures = [ctx.texture((1, 1), 4, b"rgba") for _ in range(2)]
    source, target = (share_texture(queue, texture.glo) for texture in textures)
    with acquired(queue, source, target):
        kernel(queue, "swap")(queue, (1, 1), None, source, target)
    assert textures[1].read() == b"grba"
    assert source.format.channel_order == (cl.channel_order.BGRA if bgra else cl.channel_order.RGBA)
    assert exchange(queue, source, [1, 1, 1], bytes(4)) == (b"bgra" if bgra else b"rgba")


def test_unsuitable_objects_are_refused(ctx, queue):
    for texture in (ctx.texture((2, 2), 3), ctx.depth_texture((2, 2))):
        with refused(STATUS.INVALID_IMAGE_FORMAT_DESCRIPTOR):
            share_texture(queue, texture.glo)
    with refused(STATUS.INVALID_GL_OBJECT):
        share_texture(queue, ctx.texture((2, 2), 4).glo, TEXTURE_3D)
    with refused(STATUS.INVALID_GL_OBJECT):
        share_buffer(queue, gl_name("glGenBuffers"))


def test_textures_must_be_complete(ctx, queue):
    integer, mipmapped = ctx.texture((4, 2), 4, dtype="u1"), ctx.texture((4, 2), 4)
    integer.filter = moderngl.LINEAR, moderngl.LINEAR
    mipmapped.filter = moderngl.LINEAR_MIPMAP_LINEAR, moderngl.LINEAR
    for texture in (integer, mipmapped):
        with refused(STATUS.INVALID_GL_OBJECT):
            share_texture(queue, texture.glo)
    mipmapped.build_mipmaps()
    assert share_texture(queue, mipmapped.glo).shape == (4, 2)


def test_gl_state_is_neither_used_nor_changed(ctx, queue):
    texture, pixels = ctx.texture((3, 2), 1, noise(6)), ctx.buffer(reserve=64)
    row_lengths, pixel_buffers = (0x0CF2, 0x0D02), (0x88EB, 0x88EC)

    def set_state(length, buffer):
        for name, target in zip(row_lengths, pixel_buffers, strict=True):
            gl("glPixelStorei", name, length)
            gl("glBindBuffer", target, buffer)

    set_state(7, pixels.glo)
    gl("glEnable", 0)
    assert exchange(queue, share_texture(queue, texture.glo), [3, 2, 1], noise(6, 1)) == noise(6)
    assert ctx.error == "GL_INVALID_ENUM"
    state = np.zeros(4, "i4")
    for index, name in enumerate([*row_lengths, 0x88ED, 0x88EF]):
        gl("glGetIntegerv", name, state[index:])
    assert state.tolist() == [7, 7, pixels.glo, pixels.glo]
    set_state(0, 0)
    assert texture.read() == noise(6, 1)


def poll(queue, event):
    queue.flush()
    while event.command_execution_status != cl.command_execution_status.COMPLETE:
        time.sleep(0.001)


WAITS = {
    "finish": lambda queue, event: queue.finish(),
    "event": lambda queue, event: event.wait(),
    "poll": poll,
    "blocking command": lambda queue, event: read(queue, cl.Buffer(queue.context, 0, 4)),
    "another queue": lambda queue, event: cl.enqueue_marker(cl.CommandQueue(queue.context), [event]).wait(),
}


@pytest.mark.parametrize("wait", WAITS)
def test_bytes_reach_gl_only_by_a_wait_for_the_release(ctx, queue, wait):
    buffer = ctx.buffer(b"abcd")
    shared = share_buffer(queue, buffer.glo)
    acquire(queue, shared)
    filled = fill(queue, shared, b"z")
    released = release(queue, shared)
    filled.wait()
    cl.CommandQueue(queue.context).finish()
    time.sleep(0.02)
    assert buffer.read() == b"abcd"
    WAITS[wait](queue, released)
    assert buffer.read() == b"zzzz"


def test_acquiring_again_needs_no_wait(ctx, queue):
    buffer = ctx.buffer(bytes(4))
    shared, increment = share_buffer(queue, buffer.glo), kernel(queue, "increment")
    for _ in range(100):
        acquire(queue, shared)
        increment(queue, (4,), None, shared)
        release(queue, shared)
    queue.finish()
    assert list(buffer.read()) == [100] * 4


@pytest.mark.parametrize("wait", ["none", "finish", "fence", "gl_event"])
def test_a_draw_must_finish_before_the_acquire(standin, ctx, queue, wait):
    standin.set("gl_event", wait == "gl_event")
    texture = ctx.texture((64, 64), 4, bytes(64 * 64 * 4))
    image = share_texture(queue, texture.glo)
    draw_white(ctx, texture)
    if wait == "finish":
        ctx.finish()
    elif wait == "fence":
        fence = gl("glFenceSync", 0x9117, 0, result=ctypes.c_void_p)
        gl("glClientWaitSync", fence, 1, 10**10)
    acquire(queue, image)
    pixels = np.empty((64, 64, 4), "u1")
    cl.enqueue_copy(queue, pixels, image, origin=(0, 0), region=(64, 64))
    found = standin.violations()
    release(queue, image).wait()
    if wait == "none":
        standin.violations()
        assert found == ["clEnqueueAcquireGLObjects: GL work that writes the object had not finished"]
    else:
        assert found == []
        assert (pixels == 255).all()


def test_gl_event_orders_gl_after_the_release(standin, ctx, queue):
    standin.set("gl_event", True)
    buffer = ctx.buffer(b"abcd")
    shared = share_buffer(queue, buffer.glo)
    fence = gl("glFenceSync", 0x9117, 0, result=ctypes.c_void_p)
    linked = client.create("clCreateEventFromGLsyncKHR", queue.context, fence)
    acquire(queue, shared, wait_for=[cl.Event.from_int_ptr(linked, retain=False)])
    fill(queue, shared, b"z")
    release(queue, shared)
    assert buffer.read() == b"zzzz"


USES = {
    "kernel": lambda queue, shared: kernel(queue, "increment")(queue, (4,), None, shared),
    "read": read,
    "copy": lambda queue, shared: cl.enqueue_copy(queue, shared, cl.Buffer(queue.context, 0, 4)),
    "sub-buffer": lambda queue, shared: read(queue, shared.get_sub_region(0, 2)),
    "release": release,
}


@pytest.mark.parametrize("use", USES)
def test_use_without_an_acquire_is_a_violation(ctx, queue, use):
    USES[use](queue, share_buffer(queue, ctx.buffer(b"abcd").glo))
    queue.finish()
    expect_violation("not acquired")


def test_mapping_without_an_acquire_is_a_violation(standin, ctx, queue):
    shared = share_buffer(queue, ctx.buffer(b"abcd").glo)
    mapped, _ = cl.enqueue_map_buffer(queue, shared, cl.map_flags.READ, 0, (4,), "u1")
    expect_violation("clEnqueueMapBuffer: the shared memory object is not acquired")
    mapped.base.release(queue).wait()
    expect_violation("clEnqueueUnmapMemObject")


def test_unbalanced_acquires_are_violations(ctx, queue):
    shared = share_buffer(queue, ctx.buffer(b"abcd").glo)
    acquire(queue, shared)
    acquire(queue, shared).wait()
    expect_violation("already acquired")
    shared.release()
    expect_violation("still acquired")


@pytest.mark.parametrize("joined", [False, True])
def test_work_on_another_queue_must_be_joined(standin, ctx, queue, joined):
    shared, other = share_buffer(queue, ctx.buffer(b"abcd").glo), cl.CommandQueue(queue.context)
    acquired = acquire(queue, shared)
    queue.flush()
    filled = fill(other, shared, b"z", wait_for=[acquired])
    other.flush()
    release(queue, shared, wait_for=[filled] if joined else []).wait()
    other.finish()
    assert ["another queue" in text for text in standin.violations()] == ([] if joined else [True])


def test_a_gl_write_before_the_wait_is_a_violation(ctx, queue):
    buffer = ctx.buffer(b"abcd")
    shared = share_buffer(queue, buffer.glo)
    acquire(queue, shared)
    release(queue, shared)
    buffer.write(b"late")
    queue.finish()
    expect_violation("the other API wrote")


@pytest.mark.parametrize("change", ["deleted", "respecified"])
def test_changing_a_shared_object_is_a_violation(standin, ctx, queue, change):
    buffer = ctx.buffer(b"abcd")
    shared = share_buffer(queue, buffer.glo)
    buffer.release() if change == "deleted" else buffer.orphan(64)
    with acquired(queue, shared):
        expect_violation(change)
    expect_violation(change)


SCRIPT = """
import glfw, numpy as np
from tests.standins.opencl import client
from tests.standins.opencl.client import gl

glfw.init()
glfw.window_hint(glfw.VISIBLE, False)
if {gles}:
    glfw.window_hint(glfw.CONTEXT_CREATION_API, glfw.EGL_CONTEXT_API)
    glfw.window_hint(glfw.CLIENT_API, glfw.OPENGL_ES_API)
    glfw.window_hint(glfw.CONTEXT_VERSION_MAJOR, 3)
glfw.make_context_current(glfw.create_window(8, 8, "", None, None))
name = client.gl_name("glGenBuffers")
gl("glBindBuffer", 0x8892, name)
gl("glBufferData", 0x8892, 4, b"abcd", 0x88E4)
gl("glFinish")
queue = client.sharing_queue(client.sharing_properties(glx=not {gles}))
shared = client.share_buffer(queue, name)
for byte in (b"z", b"y"):
    client.enqueue("clEnqueueAcquireGLObjects", queue, [shared])
    print(client.read(queue, shared).decode())
    client.fill(queue, shared, byte)
    client.enqueue("clEnqueueReleaseGLObjects", queue, [shared]).wait()
glfw.terminate()
del shared, queue
"""


@pytest.mark.parametrize("gles", [False, True], ids=["GLX", "GLES"])
def test_a_window_whose_display_closes_first(gles):
    command = ["xvfb-run", "-a", sys.executable, "-c", SCRIPT.format(gles=gles)]
    root = Path(__file__).parents[2]
    variables = os.environ | opencl.environment()
    result = subprocess.run(command, env=variables, cwd=root, capture_output=True, text=True)
    assert (result.returncode, result.stdout.split(), result.stderr) == (0, ["abcd", "zzzz"], "")

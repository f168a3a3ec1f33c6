"""The CUDA stand-in's GL interop, against real GL objects."""

import ctypes
from contextlib import contextmanager

import moderngl
import numpy as np
import pytest
from cuda.bindings import driver as cu

from .cuda.testing import copy_box, create_surface, download, gl, ok, open_gpu, read_array, run_python

TEXTURE_2D, TEXTURE_3D, RECTANGLE, CUBE, ARRAY_2D, RENDERBUFFER = (
    0xDE1,
    0x806F,
    0x84F5,
    0x8513,
    0x8C1A,
    0x8D41,
)
RGBA8, RGB8, SRGB8_ALPHA8, RGBA8_SNORM, DEPTH24 = 0x8058, 0x8051, 0x8C43, 0x8F97, 0x81A6
READ_ONLY, WRITE_DISCARD, SURFACE = 1, 2, 4
ALL_DEVICES = cu.CUGLDeviceList.CU_GL_DEVICE_LIST_ALL


@pytest.fixture
def context():
    context = moderngl.create_context(standalone=True, backend="egl")
    yield context
    error = context.error
    context.release()
    assert error == "GL_NO_ERROR"


@pytest.fixture
def gpu(context):
    with open_gpu() as gpu:
        yield gpu


def register_buffer(gpu, name, flags=0):
    return gpu.own(cu.cuGraphicsGLRegisterBuffer(name, flags), cu.cuGraphicsUnregisterResource)


def register_image(gpu, name, target, flags=0):
    return gpu.own(cu.cuGraphicsGLRegisterImage(name, target, flags), cu.cuGraphicsUnregisterResource)


@contextmanager
def mapped(resource, stream=0):
    ok(cu.cuGraphicsMapResources(1, resource, stream))
    yield
    ok(cu.cuGraphicsUnmapResources(1, resource, stream))


def pointer_of(resource):
    return int(ok(cu.cuGraphicsResourceGetMappedPointer(resource))[0])


def array_of(resource, index=0, level=0):
    return ok(cu.cuGraphicsSubResourceGetMappedArray(resource, index, level))


def noise(shape, dtype=np.uint8):
    return np.random.default_rng(0).integers(1, 100, shape).astype(dtype)


def new_texture(target, internal_format, size=(3, 2)):
    name = ctypes.c_uint()
    gl("CreateTextures", target, 1, ctypes.byref(name))
    gl("TextureStorage2D", name, 1, internal_format, *size)
    return name.value


def test_device_0_is_the_gl_device(gpu, context):
    uuid = ctypes.create_string_buffer(16)
    gl("GetUnsignedBytei_vEXT", 0x9597, 0, uuid)
    assert ok(cu.cuDeviceGetUuid(0)).bytes == uuid.raw
    count, devices = ok(cu.cuGLGetDevices(2, ALL_DEVICES))
    assert (count, int(devices[0])) == (1, 0)
    with gpu.other_device():
        assert cu.cuGraphicsGLRegisterBuffer(context.buffer(reserve=4).glo, 0)[0] == 219


def test_gl_on_another_gpu(gpu, context):
    gpu.standin.set("gl_error", 304)
    assert cu.cuGLGetDevices(2, ALL_DEVICES)[0] == 304
    assert cu.cuGraphicsGLRegisterBuffer(context.buffer(reserve=4).glo, 0)[0] == 304


@pytest.mark.parametrize("storage", ["mutable", "immutable", "persistent"])
def test_buffers_move_both_ways(gpu, storage):
    name, size, persistent = ctypes.c_uint(), ctypes.c_size_t(4), 0xC3
    gl("CreateBuffers", 1, ctypes.byref(name))
    if storage == "mutable":
        gl("NamedBufferData", name, size, b"ping", 0x88E8)
    else:
        gl("NamedBufferStorage", name, size, b"ping", persistent if storage == "persistent" else 0)
    if storage == "persistent":
        assert gl("MapNamedBufferRange", name, None, size, persistent, result=ctypes.c_void_p)
    resource = register_buffer(gpu, name.value)
    with mapped(resource):
        assert bytes(download(pointer_of(resource), 4)) == b"ping"
        ok(gpu.fill(pointer_of(resource) + 1, 1, ord("o")))
    seen = ctypes.create_string_buffer(4)
    gl("GetNamedBufferSubData", name, None, size, seen)
    assert seen.raw == b"pong"


@pytest.mark.parametrize("joined", [True, False])
def test_unmap_waits_only_for_its_own_stream(gpu, context, joined):
    buffer, home, other = context.buffer(b"\0"), gpu.stream(), gpu.stream()
    resource = register_buffer(gpu, buffer.glo)
    with mapped(resource, home):
        ok(cu.cuStreamWaitEvent(other, gpu.event(home), 0))
        ok(gpu.fill(pointer_of(resource), 1, 1, other))
        if joined:
            ok(cu.cuStreamWaitEvent(home, gpu.event(other), 0))
    assert buffer.read()[0] == joined
    assert gpu.standin.host_waits() == 0
    if not joined:
        gpu.caught("still queued")


def test_another_stream_must_wait_for_the_map(gpu, context):
    resource, home, other = register_buffer(gpu, context.buffer(b"\0").glo), gpu.stream(), gpu.stream()
    with mapped(resource, home):
        ok(gpu.fill(pointer_of(resource), 1, 1, other))
        ok(cu.cuStreamWaitEvent(home, gpu.event(other), 0))
    gpu.caught("without waiting for the stream that mapped it")


def test_mapped_pointers_move_and_die(gpu, context):
    resource = register_buffer(gpu, context.buffer(reserve=4).glo)
    with mapped(resource):
        stale = pointer_of(resource)
        assert pointer_of(resource) == stale
    with mapped(resource):
        assert pointer_of(resource) != stale
        gpu.refused(gpu.fill(stale, 4, 0), 700, "unmapped")
        gpu.refused(cu.cuMemsetD8(stale, 0, 4), 1, "unmapped")


def test_mapped_arrays_move_and_die(gpu, context):
    resource = register_image(gpu, context.texture((2, 2), 4).glo, TEXTURE_2D, SURFACE)
    with mapped(resource):
        stale = array_of(resource)
        surface = gpu.surface(stale)
    with mapped(resource):
        assert int(array_of(resource)) != int(stale)
        gpu.refused(create_surface(stale), 400, "not a live array")
        gpu.refused(gpu.launch("invert", [1], surface), 700, "unmapped")


def test_map_states(gpu, context):
    resource = register_buffer(gpu, context.buffer(reserve=4).glo)
    gpu.refused(cu.cuGraphicsUnmapResources(1, resource, 0), 211, "not mapped")
    gpu.refused(cu.cuGraphicsResourceGetMappedPointer(resource), 211, "not mapped")
    with mapped(resource):
        gpu.refused(cu.cuGraphicsMapResources(1, resource, 0), 208, "already mapped")
        gpu.refused(cu.cuGraphicsResourceSetMapFlags(resource, 0), 208, "mapped")
        gpu.refused(cu.cuGraphicsUnregisterResource(resource), 208, "still mapped")
        gpu.refused(cu.cuGraphicsSubResourceGetMappedArray(resource, 0, 0), 212, "buffer")


def test_map_flags(gpu, context):
    buffer = context.buffer(b"ab")
    resource = register_buffer(gpu, buffer.glo, READ_ONLY)
    with mapped(resource):
        ok(gpu.fill(pointer_of(resource), 1, 0))
    gpu.caught("read-only")
    assert buffer.read() == b"ab"
    ok(cu.cuGraphicsResourceSetMapFlags(resource, WRITE_DISCARD))
    with mapped(resource):
        ok(gpu.fill(pointer_of(resource), 1, 0))
    assert buffer.read() == b"\0\xcd"


@pytest.mark.parametrize(("change", "words"), [("release", "deleted"), ("orphan", "respecified")])
def test_the_gl_object_must_outlive_its_registration(gpu, context, change, words):
    buffer = context.buffer(reserve=16)
    resource = ok(cu.cuGraphicsGLRegisterBuffer(buffer.glo, 0))
    buffer.release() if change == "release" else buffer.orphan(64)
    gpu.refused(cu.cuGraphicsMapResources(1, resource, 0), 999, words)
    gpu.refused(cu.cuGraphicsUnregisterResource(resource), 999, words)


def test_the_registering_context_must_be_current(gpu, context):
    resource = register_buffer(gpu, context.buffer(reserve=4).glo)
    other = moderngl.create_context(standalone=True, backend="egl")
    result = cu.cuGraphicsMapResources(1, resource, 0)
    other.release()
    context.__enter__()
    gpu.refused(result, 219, "not current")


@pytest.mark.parametrize("channels", [1, 2, 4])
@pytest.mark.parametrize("kind", ["f1", "nu2", "f2", "f4", "u1", "u2", "u4", "i1", "i2", "i4"])
def test_listed_formats_move_both_ways(gpu, context, kind, channels):
    data = noise((1, 2, 3, channels), {"f1": "u1", "nu2": "u2"}.get(kind, kind))
    texture = context.texture((3, 2), channels, data, dtype=kind)
    resource = register_image(gpu, texture.glo, TEXTURE_2D)
    with mapped(resource):
        descriptor = ok(cu.cuArray3DGetDescriptor(array_of(resource)))
        assert (descriptor.Width, descriptor.Height, descriptor.Depth) == (3, 2, 0)
        assert descriptor.NumChannels == channels
        assert (read_array(array_of(resource), data.shape, data.dtype) == data).all()
        ok(copy_box(array_of(resource), data + 1))
    assert texture.read() == (data + 1).tobytes()


@pytest.mark.parametrize("internal_format", [RGB8, SRGB8_ALPHA8, RGBA8_SNORM, DEPTH24])
def test_unlisted_formats_are_refused(gpu, internal_format):
    assert cu.cuGraphicsGLRegisterImage(new_texture(TEXTURE_2D, internal_format), TEXTURE_2D, 0)[0] == 1


def test_unsuitable_targets_are_refused(gpu, context):
    assert cu.cuGraphicsGLRegisterImage(context.renderbuffer((2, 2), samples=4).glo, RENDERBUFFER, 0)[0] == 1
    assert cu.cuGraphicsGLRegisterImage(context.texture((2, 2), 4, samples=4).glo, 0x9100, 0)[0] == 1
    gpu.refused(cu.cuGraphicsGLRegisterImage(context.texture((2, 2), 4).glo, TEXTURE_3D, 0), 1, "no object")


def test_volumes(gpu, context):
    data = noise((4, 2, 3, 1))
    texture = context.texture3d((3, 2, 4), 1, data)
    resource = register_image(gpu, texture.glo, TEXTURE_3D)
    with mapped(resource):
        assert (read_array(array_of(resource), data.shape) == data).all()
        ok(copy_box(array_of(resource), data + 1))
    assert texture.read() == (data + 1).tobytes()


@pytest.mark.parametrize("target", [CUBE, ARRAY_2D])
def test_each_face_or_layer_is_a_flat_array(gpu, context, target):
    data = noise((6, 2, 2, 4))
    texture = (
        context.texture_cube((2, 2), 4, data) if target == CUBE else context.texture_array((2, 2, 6), 4, data)
    )
    resource = register_image(gpu, texture.glo, target, SURFACE)
    with mapped(resource):
        ok(gpu.launch("invert", [2, 2], gpu.surface(array_of(resource, 3))))
        gpu.refused(cu.cuGraphicsSubResourceGetMappedArray(resource, 6, 0), 1, "no layer or face")
    data[3] = ~data[3]
    assert (b"".join(map(texture.read, range(6))) if target == CUBE else texture.read()) == data.tobytes()


def test_mipmap_levels(gpu, context):
    texture = context.texture((4, 4), 4, bytes(64))
    texture.build_mipmaps()
    resource = register_image(gpu, texture.glo, TEXTURE_2D, SURFACE)
    with mapped(resource):
        ok(gpu.launch("invert", [2, 2], gpu.surface(array_of(resource, level=1))))
    assert (texture.read(), texture.read(level=1)) == (bytes(64), b"\xff" * 16)


@pytest.mark.parametrize("target", [TEXTURE_2D, RECTANGLE, RENDERBUFFER])
def test_gl_state_neither_matters_nor_changes(gpu, context, target):
    data = noise((1, 2, 3, 4))
    name = context.renderbuffer((3, 2)).glo if target == RENDERBUFFER else new_texture(target, RGBA8)
    plain = context.texture((3, 2), 4, data)
    gl("CopyImageSubData", plain.glo, TEXTURE_2D, 0, 0, 0, 0, name, target, 0, 0, 0, 0, 3, 2, 1)

    store = dict.fromkeys([*range(0xCF0, 0xCF5), *range(0xD00, 0xD05), *range(0x806B, 0x806F)], 1)
    bindings = [0x88ED, 0x88EF, 0x8069, 0x8CA6, 0x8CAA, 0x8CA7]

    def state():
        values = [ctypes.c_int() for _ in [*store, *bindings]]
        for key, value in zip([*store, *bindings], values, strict=True):
            gl("GetIntegerv", key, ctypes.byref(value))
        return [value.value for value in values]

    def upset(on):
        for key in store:
            gl("PixelStorei", key, int(on))
        for binding in (0x88EB, 0x88EC):
            gl("BindBuffer", binding, context.buffer(reserve=1).glo if on else 0)

    upset(True)
    gl("Enable", 0xBAD)
    before = state()
    resource = register_image(gpu, name, target, SURFACE)
    with mapped(resource):
        ok(gpu.launch("invert", [3, 2], gpu.surface(array_of(resource))))
    assert state() == before
    assert context.error == "GL_INVALID_ENUM"
    upset(False)
    gl("CopyImageSubData", name, target, 0, 0, 0, 0, plain.glo, TEXTURE_2D, 0, 0, 0, 0, 3, 2, 1)
    assert plain.read() == (~data).tobytes()


@pytest.mark.parametrize("version", ["3.3", "4.5COMPAT"])
def test_other_profiles(monkeypatch, version):
    monkeypatch.setenv("MESA_GL_VERSION_OVERRIDE", version)
    result = run_python("""
        import moderngl
        from tests.standins.test_cuda_graphics import *

        context = moderngl.create_context(standalone=True, backend="egl")
        with open_gpu() as gpu:
            test_volumes(gpu, context)
            test_gl_state_neither_matters_nor_changes(gpu, context, TEXTURE_2D)
        print(context.error)
    """)
    assert result.stdout == "GL_NO_ERROR\n", result.stderr


def test_hand_overs_leave_memory_flat(gpu, context):
    class MallocInfo(ctypes.Structure):
        _fields_ = (
            ("before", ctypes.c_size_t * 7),
            ("in_use", ctypes.c_size_t),
            ("after", ctypes.c_size_t * 2),
        )

    mallinfo = ctypes.CFUNCTYPE(MallocInfo)(("mallinfo2", ctypes.CDLL(None)))
    resource, stream = register_buffer(gpu, context.buffer(reserve=64).glo), gpu.stream(blocking=True)

    def hand_over(times):
        for _ in range(times):
            with mapped(resource):
                ok(gpu.fill(pointer_of(resource), 64, 1, stream))
        return mallinfo().in_use

    settled = hand_over(100)
    assert hand_over(10_000) - settled < 100_000


def test_a_repeated_array_handle_does_not_revive_its_surface(gpu, context):
    resource = register_image(gpu, context.texture((2, 2), 4, bytes(16)).glo, TEXTURE_2D, SURFACE)
    handles = []
    for _ in range(2):
        with mapped(resource):
            handles.append(int(array_of(resource)))
            surface = gpu.surface(handles[-1])
    with mapped(resource):
        assert handles[0] != handles[1] == int(array_of(resource))
        gpu.refused(gpu.launch("invert", [2, 2], surface), 700, "destroyed or unmapped")

"""For the stand-in's own tests: the calls that pyopencl and moderngl lack, made raw."""

import ctypes
import gc
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p

import numpy as np
import pyopencl as cl
import pytest

from tests.standins import opencl

GL_CONTEXT, EGL_DISPLAY, GLX_DISPLAY, PLATFORM = 0x2008, 0x2009, 0x200A, 0x1084
READ_WRITE = 1
INVALID_PROPERTY = -64
TEXTURE_2D = 0x0DE1

_loader = ctypes.CDLL(cl._cl.__file__)


class Refused(Exception):
    """Its text is the error code."""


def refused(code: int):
    return pytest.raises(Refused, match=f"^{code}$")


def _argument(value):
    if isinstance(value, list):
        return (c_uint64 * len(value))(*(getattr(item, "int_ptr", item) for item in value))
    value = getattr(value, "int_ptr", value)
    if isinstance(value, np.ndarray):
        value = value.ctypes.data
    return c_uint64(value) if isinstance(value, int) else value


def _invoke(address: int, result: type, arguments):
    return ctypes.CFUNCTYPE(result)(address)(*map(_argument, arguments))


def _address(name: str) -> int:
    if not name.endswith("KHR"):
        return ctypes.cast(_loader[name], c_void_p).value
    finder = _address("clGetExtensionFunctionAddressForPlatform")
    return _invoke(finder, c_void_p, [opencl.load().platform, name.encode()])


def call(name: str, *arguments) -> None:
    if code := _invoke(_address(name), c_int, arguments):
        raise Refused(code)


def create(name: str, *arguments) -> int | None:
    code = c_int(1)
    handle = _invoke(_address(name), c_void_p, [*arguments, byref(code)])
    if code.value:
        raise Refused(code.value)
    return handle


def query(name: str, *arguments) -> bytes:
    size = c_size_t()
    call(name, *arguments, 0, None, byref(size))
    value = ctypes.create_string_buffer(size.value)
    call(name, *arguments, size.value, value, None)
    return value.raw


def enqueue(name: str, queue, objects, *extra, wait_for=()) -> cl.Event:
    event = c_void_p()
    call(name, queue, len(objects), objects, *extra, len(wait_for), list(wait_for) or None, byref(event))
    return cl.Event.from_int_ptr(event.value, retain=False)


def gl(name: str, *arguments, result: type = c_int) -> int:
    egl = ctypes.CDLL("libEGL.so.1")
    egl.eglGetProcAddress.restype = c_void_p
    return _invoke(egl.eglGetProcAddress(name.encode()), result, arguments)


def gl_name(generator: str) -> int:
    name = ctypes.c_uint()
    gl(generator, 1, byref(name))
    return name.value


def sharing_properties(glx: bool = False) -> list[int]:
    library, prefix = ctypes.CDLL("libGLX.so.0" if glx else "libEGL.so.1"), "glX" if glx else "egl"
    context, display = library[f"{prefix}GetCurrentContext"], library[f"{prefix}GetCurrentDisplay"]
    context.restype = display.restype = c_void_p
    key = GLX_DISPLAY if glx else EGL_DISPLAY
    return [PLATFORM, opencl.load().platform.int_ptr, GL_CONTEXT, context(), key, display(), 0]


def sharing_queue(properties: list[int] | None = None) -> cl.CommandQueue:
    device = opencl.load().device
    handle = create("clCreateContext", properties or sharing_properties(), 1, [device], None, None)
    return cl.CommandQueue(cl.Context.from_int_ptr(handle, retain=False))


def share_buffer(queue, name: int) -> cl.Buffer:
    return cl.Buffer.from_int_ptr(
        create("clCreateFromGLBuffer", queue.context, READ_WRITE, name), retain=False
    )


def share_texture(queue, name: int, target: int = TEXTURE_2D) -> cl.Image:
    handle = create("clCreateFromGLTexture", queue.context, READ_WRITE, target, 0, name)
    return cl.Image.from_int_ptr(handle, retain=False)


def read(queue, buffer) -> bytes:
    out = np.empty(buffer.size, "u1")
    cl.enqueue_copy(queue, out, buffer)
    return out.tobytes()


def fill(queue, buffer, byte: bytes, **options) -> cl.Event:
    return cl.enqueue_fill_buffer(queue, buffer, np.frombuffer(byte, "u1"), 0, buffer.size, **options)


def expect_violation(text: str) -> None:
    found = opencl.load().violations()
    assert len(found) == 1 and text in found[0], found


@pytest.fixture
def standin():
    standin = opencl.load()
    standin.reset()
    # Collecting the whole suite's objects would take longer than any of these tests.
    gc.freeze()
    yield standin
    gc.collect()
    gc.unfreeze()
    unexpected = standin.violations()
    standin.reset()
    assert unexpected == []

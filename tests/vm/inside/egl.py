"""Imports a dma-buf image with EGL, which learns its format from the fourcc code alone."""

import ctypes
from contextlib import contextmanager
from ctypes import c_int, c_uint, c_void_p

import numpy as np

EGL_HEIGHT, EGL_WIDTH, EGL_NONE = 0x3056, 0x3057, 0x3038
EGL_LINUX_DMA_BUF_EXT, EGL_LINUX_DRM_FOURCC_EXT = 0x3270, 0x3271
PLANE0_FD, PLANE0_OFFSET, PLANE0_PITCH, PLANE0_MODIFIER_LO, PLANE0_MODIFIER_HI = (
    0x3272,
    0x3273,
    0x3274,
    0x3443,
    0x3444,
)
GL_TEXTURE_2D = 0x0DE1
_MODERNGL_TYPES = {"uint8": "f1", "uint16": "nu2", "float16": "f2"}

_egl = ctypes.CDLL("libEGL.so.1")
_egl.eglGetProcAddress.restype = _egl.eglGetCurrentDisplay.restype = c_void_p


def function(name, result, *parameters):
    """A function of EGL or OpenGL."""
    return ctypes.CFUNCTYPE(result, *parameters)(_egl.eglGetProcAddress(name.encode()))


class Texture:
    """A witness that reads and writes a handle's texels through OpenGL."""

    def __init__(self, texture, shape, dtype):
        self._texture, self._shape, self._dtype = texture, shape, dtype

    def read(self):
        return np.frombuffer(self._texture.read(), self._dtype).reshape(self._shape)

    def write(self, data):
        self._texture.write(data)
        self._texture.ctx.finish()


@contextmanager
def imported(gl, handle, shape, dtype):
    height, width, channels = shape
    attributes = [
        *(EGL_WIDTH, width, EGL_HEIGHT, height, EGL_LINUX_DRM_FOURCC_EXT, handle.drm_format),
        *(PLANE0_FD, handle.value, PLANE0_OFFSET, handle.offset, PLANE0_PITCH, handle.row_pitch),
        *(PLANE0_MODIFIER_LO, handle.modifier & 0xFFFFFFFF, PLANE0_MODIFIER_HI, handle.modifier >> 32),
        EGL_NONE,
    ]
    display = _egl.eglGetCurrentDisplay()
    create = function("eglCreateImageKHR", c_void_p, c_void_p, c_void_p, c_uint, c_void_p, c_void_p)
    image = create(display, None, EGL_LINUX_DMA_BUF_EXT, None, (c_int * len(attributes))(*attributes))
    assert image, f"EGL error {_egl.eglGetError():#x}"
    texture = gl.texture((width, height), channels, dtype=_MODERNGL_TYPES[np.dtype(dtype).name])
    texture.use(0)
    function("glEGLImageTargetTexture2DOES", None, c_uint, c_void_p)(GL_TEXTURE_2D, image)
    assert gl.error == "GL_NO_ERROR"
    yield Texture(texture, shape, dtype)
    texture.release()
    function("eglDestroyImageKHR", c_uint, c_void_p, c_void_p)(display, image)

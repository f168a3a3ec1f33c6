"""OpenGL's party for ANGLE. It has only OpenGL ES, which moderngl cannot drive."""

import ctypes
import functools
import math

import numpy as np

import crossbuf
from tests.opengl import objects
from tests.opengl.raw import EGL, GL, generate
from tests.support import opengl
from tests.support.party import SHAPE, Party

_PLATFORM_ANGLE, _ANGLE_TYPE, _ANGLE_TYPE_VULKAN, _ANGLE_NATIVE_PLATFORM = 0x3202, 0x3203, 0x3450, 0x348F
_HEADER = "#version 310 es\nprecision highp float;\nprecision highp int;\nprecision highp sampler2D;\n"


@functools.cache
def _lasting_context():
    wanted = [_ANGLE_TYPE, _ANGLE_TYPE_VULKAN, _ANGLE_NATIVE_PLATFORM, EGL.PLATFORM_SURFACELESS_MESA]
    display = EGL.GetPlatformDisplay(_PLATFORM_ANGLE, 0, np.intp([*wanted, EGL.NONE]))
    assert EGL.Initialize(display, 0, 0)
    version = np.int32([EGL.CONTEXT_MAJOR_VERSION, 3, EGL.CONTEXT_MINOR_VERSION, 1, EGL.NONE])
    context = EGL.CreateContext(display, 0, 0, version)
    assert context
    return display, context


class Current:
    """Makes the lane's one context current, as a moderngl context does."""

    def __enter__(self):
        display, context = _lasting_context()
        assert EGL.MakeCurrent(display, 0, 0, context)

    def __exit__(self, *_):
        assert EGL.MakeCurrent(_lasting_context()[0], 0, 0, 0)


@functools.cache
def _program(image):
    program = GL.CreateProgram()
    for stage, source in zip((GL.VERTEX_SHADER, GL.FRAGMENT_SHADER), opengl.shaders(image), strict=True):
        shader, text = GL.CreateShader(stage), ctypes.create_string_buffer((_HEADER + source).encode())
        GL.ShaderSource(shader, 1, np.uintp([ctypes.addressof(text)]), 0)
        GL.CompileShader(shader)
        GL.AttachShader(program, shader)
    GL.LinkProgram(program)
    return program


class AngleParty(Party):
    spec = "opengl"
    context = Current()

    def __init__(self, cleanup, key):
        super().__init__(cleanup)
        cleanup.callback(self._check_errors)
        cleanup.callback(crossbuf.stats)

    def _check_errors(self):
        assert not GL.GetError()

    def _own(self, kind, name):
        self.cleanup.callback(getattr(GL, f"Delete{kind}"), 1, np.uint32([name]))
        return name

    def _bind_framebuffer(self, texture):
        GL.BindFramebuffer(GL.FRAMEBUFFER, self._own("Framebuffers", generate("Framebuffers")))
        GL.FramebufferTexture2D(GL.FRAMEBUFFER, GL.COLOR_ATTACHMENT0, GL.TEXTURE_2D, texture.id, 0)

    def new(self, data, like=None):
        if not isinstance(like, crossbuf.GLTexture):
            return crossbuf.GLBuffer(self._own("Buffers", objects.buffer(data)))
        name = self._own("Textures", objects.texture(data))
        GL.TexParameteri(GL.TEXTURE_2D, GL.TEXTURE_MIN_FILTER, GL.NEAREST)
        return crossbuf.GLTexture(name)

    def copy(self, source, target, shape):
        image = isinstance(target, crossbuf.GLTexture)
        # For this party's earlier draws. The barrier after the last one is crossbuf's to issue.
        GL.MemoryBarrier(GL.ALL_BARRIER_BITS)
        if image:
            GL.BindTexture(GL.TEXTURE_2D, source.id)
        else:
            GL.BindBufferBase(GL.SHADER_STORAGE_BUFFER, 0, source.id)
            GL.BindBufferBase(GL.SHADER_STORAGE_BUFFER, 1, target.id)
            shape = (1, math.prod(shape) // 4, 4)
            target = self.new(np.zeros(shape, np.uint8), crossbuf.GLTexture(0))
        self._bind_framebuffer(target)
        GL.Viewport(0, 0, shape[1], shape[0])
        GL.UseProgram(_program(image))
        spins = GL.GetUniformLocation(_program(image), np.frombuffer(b"spins\0", np.uint8))
        GL.Uniform1i(spins, 1000 * self.slowness)
        GL.DrawArrays(GL.TRIANGLES, 0, 3)

    def download(self, own, shape):
        GL.MemoryBarrier(GL.ALL_BARRIER_BITS)
        found = np.zeros(shape, np.uint8)
        if isinstance(own, crossbuf.GLTexture):
            self._bind_framebuffer(own)
            GL.ReadPixels(0, 0, shape[1], shape[0], GL.RGBA, GL.UNSIGNED_BYTE, found)
        else:
            GL.BindBuffer(GL.ARRAY_BUFFER, own.id)
            address = GL.MapBufferRange(GL.ARRAY_BUFFER, 0, found.nbytes, GL.MAP_READ_BIT)
            ctypes.memmove(found.ctypes.data, address, found.nbytes)
            GL.UnmapBuffer(GL.ARRAY_BUFFER)
        return found

    def adoptable(self, kind):
        if kind == "immutable-buffer":
            made, zeros = self.new(np.zeros(1, np.uint8)), np.zeros(SHAPE, np.uint8)
            GL.BufferStorageEXT(GL.ARRAY_BUFFER, zeros.nbytes, zeros, 0)
            return made
        like = {"mutable-buffer": None, "mutable-image": crossbuf.GLTexture(0)}[kind]
        return self.new(np.zeros(SHAPE, np.uint8), like)

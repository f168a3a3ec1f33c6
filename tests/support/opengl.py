"""OpenGL's party. Its copies are draws, the only work that llvmpipe defers."""

import functools
import math

import moderngl
import numpy as np

import crossbuf
from tests.standins.cuda.testing import gl as gl_call

from .party import SHAPE, Party

COPY_WRITE_BUFFER, TEXTURE_2D, RGBA8, MAP_READ_WRITE = 0x8F37, 0x0DE1, 0x8058, 0x3
# A lane whose driver has storage buffers only as an extension lowers this.
VERSION = 430
_HEADER = """#version 330
#extension GL_ARB_shader_storage_buffer_object : require
#extension GL_ARB_shading_language_420pack : require
"""
_VERTEX = """
void main() { gl_Position = vec4(gl_VertexID % 2 * 4 - 1, gl_VertexID / 2 * 4 - 1, 0, 1); }
"""
_FRAGMENT = """
layout(binding = 0) uniform sampler2D picture;
layout(std430, binding = 0) buffer Source { uint source[]; };
layout(std430, binding = 1) buffer Target { uint target[]; };
uniform int spins;
out vec4 colour;
void main() {
    ivec2 at = ivec2(gl_FragCoord.xy);
    uint noise = uint(at.x) * 2u + 1u;
    for (int i = 0; i < spins; i++) noise = noise * noise * noise + 2u;
    if (noise == 0u) discard;  // It is always odd.
    BODY;
}
"""
_BODIES = {
    False: "target[at.x] = source[at.x]; colour = vec4(0)",
    True: "colour = texelFetch(picture, at, 0)",
}


def shaders(image):
    """The vertex and fragment shaders of a slow copy, without their headers."""
    return _VERTEX, _FRAGMENT.replace("BODY", _BODIES[image])


@functools.cache
def _lasting_context(key):
    context = moderngl.create_standalone_context(require=VERSION, backend="egl")
    # moderngl keeps rebinding the last framebuffer that was used, even once it is deleted.
    context.extra = context.simple_framebuffer((1, 1))
    return context


@functools.cache
def _drawing(key, image):
    context = _lasting_context(key)
    vertex, fragment = (_HEADER + source for source in shaders(image))
    return context.vertex_array(context.program(vertex_shader=vertex, fragment_shader=fragment), [])


class GLParty(Party):
    """Parties with one `key` use one context, which saves compiling for each test."""

    spec = "opengl"

    def __init__(self, cleanup, key):
        super().__init__(cleanup)
        self._key = key
        self.context = _lasting_context(key)
        cleanup.enter_context(self.context)
        cleanup.callback(self._check_errors)
        cleanup.callback(crossbuf.stats)
        cleanup.callback(self.context.extra.use)

    def _check_errors(self):
        assert (error := self.context.error) == "GL_NO_ERROR", error

    def _own(self, made):
        self.cleanup.callback(made.release)
        return made

    def new(self, data, like=None):
        if isinstance(like, crossbuf.GLTexture | moderngl.Texture):
            return self._own(self.context.texture(data.shape[1::-1], 4, data))
        return self._own(self.context.buffer(data))

    def _wrap(self, native, shape):
        if isinstance(native, crossbuf.GLTexture):
            return self.context.external_texture(native.id, shape[1::-1], 4, 0, "f1")
        if isinstance(native, crossbuf.GLBuffer):
            return self.context.external_buffer(native.id, math.prod(shape))
        return native

    def copy(self, source, target, shape):
        context = self.context
        source, target = self._wrap(source, shape), self._wrap(target, shape)
        image = isinstance(target, moderngl.Texture)
        # For this party's earlier draws. The barrier after the last one is crossbuf's to issue.
        context.memory_barrier()
        if image:
            source.use(0)
        else:
            source.bind_to_storage_buffer(0)
            target.bind_to_storage_buffer(1)
            target = self._own(context.renderbuffer((math.prod(shape) // 4, 1)))
        self._own(context.framebuffer([target])).use()
        drawing = _drawing(self._key, image)
        drawing.program["spins"] = 1000 * self.slowness
        drawing.render(vertices=3)

    def download(self, own, shape):
        self.context.memory_barrier()
        return np.frombuffer(own.read(), np.uint8).reshape(shape)

    def adoptable(self, kind):
        zeros = np.zeros(SHAPE, np.uint8)
        if kind == "mutable-buffer":
            return self.new(zeros)
        if kind == "mutable-image":
            return self.new(zeros, crossbuf.GLTexture(0))
        size, contents = np.ctypeslib.c_intp(zeros.nbytes), zeros.ctypes
        if kind == "immutable-image":
            made = self._own(self.context.texture((1, 1), 4))
            made.use(0)
            gl_call("TexStorage2D", TEXTURE_2D, 1, RGBA8, SHAPE[1], SHAPE[0])
            self._wrap(crossbuf.GLTexture(made.glo), SHAPE).write(zeros)
            return crossbuf.GLTexture(made.glo)
        flags = {"immutable-buffer": 0, "mappable-buffer": MAP_READ_WRITE}[kind]
        made = self._own(self.context.buffer(reserve=1))
        gl_call("BindBuffer", COPY_WRITE_BUFFER, made.glo)
        gl_call("BufferStorage", COPY_WRITE_BUFFER, size, contents, flags)
        return crossbuf.GLBuffer(made.glo)

"""A compute shader that copies an image into a buffer, and changes the values on the way."""

import struct
from contextlib import ExitStack

from ..._core.cdata import address
from ..._core.errors import Unsupported
from ..._core.ffi import ffi
from ..._core.layout import Box
from ..._core.lease import Lease
from ..._core.memory import closed_on_failure
from . import constants as c
from .changes import Changes
from .images import Image
from .names import new_name
from .pixels import Pixels
from .textures import allocate_texture

_GROUP = 8
# An application may have asked for a version of OpenGL that has these only as extensions.
_SOURCE = """#version 330
#extension GL_ARB_compute_shader : require
#extension GL_ARB_shader_storage_buffer_object : require
#extension GL_ARB_shading_language_420pack : require
layout(local_size_x = {group}, local_size_y = {group}) in;
layout(binding = 0) uniform sampler2D source;
layout(std430, binding = 0) writeonly buffer Target {{ int values[]; }};
layout(std430, binding = 1) readonly buffer Parameters {{
    ivec2 corner, size;
    int start, row_pitch, channels;
    int constants[];
}};
{decode}
void main() {{
    ivec2 at = ivec2(gl_GlobalInvocationID.xy);
    if (all(lessThan(at, size)))
        decode(texelFetch(source, corner + at, 0), start + at.y * row_pitch + at.x * channels);
}}
"""


class PackingShader:
    """`decode` is GLSL for `void decode(vec4 texel, int at)`, which fills `values[at]` and those after it."""

    def __init__(self, source: Image, decode: str) -> None:
        context, gl = source.context, source.context.gl
        self._source = source
        # A shader cannot read a renderbuffer or a window, so a blit takes the texels here first.
        self._texture = allocate_texture(context, source.layout, like=source.format)
        with closed_on_failure(self._texture):
            self._parameters, lease = new_name(context, "buffer")
            self._texture.leases.append(lease)
            text = ffi.new("char[]", _SOURCE.format(group=_GROUP, decode=decode).encode())
            program = self._program = gl.CreateShaderProgramv(c.COMPUTE_SHADER, 1, [text])
            if not program:
                raise gl.gave_nothing("glCreateShaderProgramv")
            self._texture.leases.append(Lease(context, "opengl program", lambda: gl.DeleteProgram(program)))
            if not gl.query(gl.GetProgramiv, program, c.LINK_STATUS):
                log = ffi.new("char[1024]")
                gl.GetProgramInfoLog(program, len(log), ffi.NULL, log)
                raise Unsupported(f"OpenGL refused a shader: {ffi.string(log).decode(errors='replace')}")

    def pack(self, pixels: Pixels, box: Box, channels: int, constants: bytes) -> None:
        """`pixels` lie in a buffer, and have `channels` values of four bytes each."""
        gl = self._source.context.gl
        place = (box.x, box.y, box.width, box.height, pixels.start // 4, pixels.row_pitch // 4, channels)
        parameters = ffi.from_buffer(struct.pack("7i", *place) + constants)
        self._texture.blit_from(self._source, box)
        with Changes(gl, "glDispatchCompute") as changes, ExitStack() as undo:
            changes.bind(c.COPY_WRITE_BUFFER, self._parameters)
            gl.BufferData(c.COPY_WRITE_BUFFER, len(parameters), address(parameters), c.STREAM_DRAW)
            undo.callback(gl.ActiveTexture, gl.integer(c.ACTIVE_TEXTURE))
            gl.ActiveTexture(c.TEXTURE0)
            undo.callback(gl.BindTexture, c.TEXTURE_2D, gl.integer(c.TEXTURE_BINDING_2D))
            gl.BindTexture(c.TEXTURE_2D, self._texture.name)
            undo.callback(gl.BindSampler, 0, gl.integer(c.SAMPLER_BINDING))
            gl.BindSampler(0, 0)
            undo.callback(gl.BindBuffer, c.SHADER_STORAGE_BUFFER, gl.integer(c.SHADER_STORAGE_BUFFER_BINDING))
            for index, name in enumerate((pixels.buffer, self._parameters)):
                self._bind_storage(undo, index, name)
            undo.callback(gl.UseProgram, gl.integer(c.CURRENT_PROGRAM))
            gl.UseProgram(self._program)
            gl.DispatchCompute(-(-box.width // _GROUP), -(-box.height // _GROUP), 1)
            gl.MemoryBarrier(c.ALL_BARRIER_BITS)

    def _bind_storage(self, undo: ExitStack, index: int, name: int) -> None:
        gl = self._source.context.gl

        def ask(key: int) -> int:
            gl.GetInteger64i_v(key, index, gl.int64)
            return int(gl.int64[0])

        before = ask(c.SHADER_STORAGE_BUFFER_BINDING)
        start, size = ask(c.SHADER_STORAGE_BUFFER_START), ask(c.SHADER_STORAGE_BUFFER_SIZE)
        if size:
            undo.callback(gl.BindBufferRange, c.SHADER_STORAGE_BUFFER, index, before, start, size)
        else:
            undo.callback(gl.BindBufferBase, c.SHADER_STORAGE_BUFFER, index, before)
        gl.BindBufferBase(c.SHADER_STORAGE_BUFFER, index, name)

    def close(self) -> None:
        self._texture.close()

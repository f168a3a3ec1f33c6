"""Desktop OpenGL, on a context that is the command's own."""

from functools import cached_property
from typing import Any

import crossbuf

from ..._apis.opengl import constants as c
from ..._apis.opengl.changes import Changes
from ..._apis.opengl.context import current
from ..._core.ffi import Functions, ffi
from .base import HEIGHT, SLOW_WORD, WIDTH, BaseClient, Host

SIGNATURES = {
    "AttachShader": "void(unsigned, unsigned)",
    "BindBufferBase": "void(unsigned, unsigned, unsigned)",
    "BindVertexArray": "void(unsigned)",
    "CompileShader": "void(unsigned)",
    "CreateProgram": "unsigned(void)",
    "CreateShader": "unsigned(unsigned)",
    "DrawArrays": "void(unsigned, int, int)",
    "GenVertexArrays": "void(int, unsigned *)",
    "GetProgramInfoLog": "void(unsigned, int, int *, char *)",
    "GetProgramiv": "void(unsigned, unsigned, int *)",
    "GetUniformLocation": "int(unsigned, char *)",
    "LinkProgram": "void(unsigned)",
    "ShaderSource": "void(unsigned, int, char **, int *)",
    "Uniform1ui": "void(int, unsigned)",
    "UseProgram": "void(unsigned)",
    "Viewport": "void(int, int, int, int)",
}
TRIANGLES, FRAGMENT_SHADER, VERTEX_SHADER, LINK_STATUS = 0x0004, 0x8B30, 0x8B31, 0x8B82
SHADER_STORAGE_BUFFER = 0x90D2
_STORAGE = "GL_ARB_shader_storage_buffer_object"

_COVERING_TRIANGLE = """
void main() { gl_Position = vec4(gl_VertexID == 1 ? 3 : -1, gl_VertexID == 2 ? 3 : -1, 0, 1); }
"""
_FILL = f"""
uniform uint seed, rounds;
out vec4 colour;
void main() {{
    uint index = uint(gl_FragCoord.y) * {WIDTH}u + uint(gl_FragCoord.x);
    {SLOW_WORD}
    colour = vec4((uvec4(word) >> uvec4(0, 8, 16, 24)) & 255u) / 255.0;
    STORE
}}
"""
_PAINT = "#define STORE\n" + _FILL
_PAINT_AND_STORE = f"""
#extension {_STORAGE} : require
#define STORE words[index] = word;
layout(std430) buffer Words {{ uint words[]; }};
{_FILL}
"""


class Client(BaseClient):
    def __init__(self, device: crossbuf.Device) -> None:
        super().__init__(device)
        context = current()
        self._gl = context.gl
        self._drawing = Functions("gl", SIGNATURES, context.system.find)
        self._drawing.BindVertexArray(self._gl.generate("GenVertexArrays", self._drawing))
        self._framebuffer = self._gl.generate("GenFramebuffers")
        self._carrier = self._gl.generate("GenBuffers")
        self._programs: dict[str, int] = {}

    def upload(self, native: Any, data: Host) -> None:
        gl, address = self._gl, data.ctypes.data
        if isinstance(native, crossbuf.GLBuffer):
            gl.BindBuffer(c.COPY_WRITE_BUFFER, native.id)
            if self._takes_uploads():
                gl.BufferSubData(c.COPY_WRITE_BUFFER, 0, data.nbytes, address)
            else:
                gl.BindBuffer(c.COPY_READ_BUFFER, self._carrier)
                gl.BufferData(c.COPY_READ_BUFFER, data.nbytes, address, c.DYNAMIC_COPY)
                gl.CopyBufferSubData(c.COPY_READ_BUFFER, c.COPY_WRITE_BUFFER, 0, 0, data.nbytes)
        else:
            height, width, _ = data.shape
            gl.BindTexture(c.TEXTURE_2D, native.id)
            gl.TexSubImage2D(c.TEXTURE_2D, 0, 0, 0, width, height, c.RGBA, c.UNSIGNED_BYTE, address)
        gl.raise_pending("An upload")

    def _takes_uploads(self) -> bool:
        """A buffer on imported memory does not."""
        gl = self._gl
        if not gl.has_storage:
            return True
        gl.GetBufferParameteri64v(c.COPY_WRITE_BUFFER, c.BUFFER_STORAGE_FLAGS, gl.int64)
        return bool(gl.int64[0] & c.DYNAMIC_STORAGE_BIT)

    def download(self, native: Any, out: Host) -> None:
        gl = self._gl
        if isinstance(native, crossbuf.GLBuffer):
            gl.BindBuffer(c.COPY_READ_BUFFER, native.id)
            gl.GetBufferSubData(c.COPY_READ_BUFFER, 0, out.nbytes, out.ctypes.data)
        else:
            gl.BindTexture(c.TEXTURE_2D, native.id)
            gl.GetTexImage(c.TEXTURE_2D, 0, c.RGBA, c.UNSIGNED_BYTE, out.ctypes.data)
        gl.raise_pending("A download")

    def start_fill(self, native: Any, seed: int, rounds: int) -> bool:
        gl = self._gl
        is_buffer = isinstance(native, crossbuf.GLBuffer)
        with Changes(gl, "A draw") as changes:
            changes.bind(c.DRAW_FRAMEBUFFER, self._framebuffer)
            self._attach(self._canvas if is_buffer else native.id)
            if not is_buffer:
                self._draw(_PAINT, seed, rounds)
            elif _STORAGE in gl.extensions:
                self._drawing.BindBufferBase(SHADER_STORAGE_BUFFER, 0, native.id)
                self._draw(_PAINT_AND_STORE, seed, rounds)
            else:
                self._draw(_PAINT, seed, rounds)
                changes.bind(c.READ_FRAMEBUFFER, self._framebuffer)
                changes.bind(c.PIXEL_PACK_BUFFER, native.id)
                gl.ReadPixels(0, 0, WIDTH, HEIGHT, c.RGBA, c.UNSIGNED_BYTE, 0)
        fence = gl.FenceSync(c.SYNC_GPU_COMMANDS_COMPLETE, 0)
        unfinished: bool = gl.ClientWaitSync(fence, 0, 0) == c.TIMEOUT_EXPIRED
        gl.DeleteSync(fence)
        return unfinished

    def finish(self) -> None:
        self._gl.Finish()

    @cached_property
    def _canvas(self) -> int:
        gl = self._gl
        texture = gl.generate("GenTextures")
        gl.BindTexture(c.TEXTURE_2D, texture)
        gl.TexImage2D(c.TEXTURE_2D, 0, c.RGBA8, WIDTH, HEIGHT, 0, c.RGBA, c.UNSIGNED_BYTE, 0)
        return texture

    def _attach(self, texture: int) -> None:
        self._gl.FramebufferTexture2D(c.DRAW_FRAMEBUFFER, c.COLOR_ATTACHMENT0, c.TEXTURE_2D, texture, 0)

    def _draw(self, fragment: str, seed: int, rounds: int) -> None:
        drawing = self._drawing
        program = self._programs.get(fragment) or self._programs.setdefault(fragment, self._link(fragment))
        drawing.UseProgram(program)
        for name, value in ((b"seed", seed), (b"rounds", rounds)):
            drawing.Uniform1ui(drawing.GetUniformLocation(program, name), value)
        drawing.Viewport(0, 0, WIDTH, HEIGHT)
        drawing.DrawArrays(TRIANGLES, 0, 3)

    def _link(self, fragment: str) -> int:
        drawing = self._drawing
        program: int = drawing.CreateProgram()
        for stage, source in ((VERTEX_SHADER, _COVERING_TRIANGLE), (FRAGMENT_SHADER, fragment)):
            shader = drawing.CreateShader(stage)
            text = ffi.new("char[]", f"#version 330\n{source}".encode())
            drawing.ShaderSource(shader, 1, [text], ffi.NULL)
            drawing.CompileShader(shader)
            drawing.AttachShader(program, shader)
        drawing.LinkProgram(program)
        if not self._gl.query(drawing.GetProgramiv, program, LINK_STATUS):
            log = ffi.new("char[2048]")
            drawing.GetProgramInfoLog(program, len(log), ffi.NULL, log)
            raise crossbuf.DriverError("opengl", "glLinkProgram", 0, ffi.string(log).decode(errors="replace"))
        return program

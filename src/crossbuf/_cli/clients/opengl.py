"""Desktop OpenGL 3.3, on a context that is the command's own."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np

import crossbuf

from ..._apis.opengl.context import current
from ..._core.ffi import Functions, ffi
from .base import HEIGHT, SLOW_WORD, WIDTH, BaseClient, Host

_NAMES = "void(int, unsigned *)"
_BINDING = "void(unsigned, unsigned)"
_PIXELS = "unsigned, unsigned, uintptr_t"
SIGNATURES = {
    "AttachShader": "void(unsigned, unsigned)",
    "BindBuffer": _BINDING,
    "BindBufferBase": "void(unsigned, unsigned, unsigned)",
    "BindFramebuffer": _BINDING,
    "BindRenderbuffer": _BINDING,
    "BindTexture": _BINDING,
    "BindVertexArray": "void(unsigned)",
    "BlitFramebuffer": f"void({'int, ' * 8}unsigned, unsigned)",
    "BufferData": "void(unsigned, intptr_t, uintptr_t, unsigned)",
    "BufferSubData": "void(unsigned, intptr_t, intptr_t, uintptr_t)",
    "ClientWaitSync": "unsigned(uintptr_t, unsigned, uint64_t)",
    "CompileShader": "void(unsigned)",
    "CopyBufferSubData": "void(unsigned, unsigned, intptr_t, intptr_t, intptr_t)",
    "CreateProgram": "unsigned(void)",
    "CreateShader": "unsigned(unsigned)",
    "DeleteFramebuffers": _NAMES,
    "DeleteRenderbuffers": _NAMES,
    "DeleteSync": "void(uintptr_t)",
    "DeleteTextures": _NAMES,
    "DepthFunc": "void(unsigned)",
    "Disable": "void(unsigned)",
    "DrawArrays": "void(unsigned, int, int)",
    "Enable": "void(unsigned)",
    "FenceSync": "uintptr_t(unsigned, unsigned)",
    "Finish": "void(void)",
    "Flush": "void(void)",
    "FramebufferRenderbuffer": "void(unsigned, unsigned, unsigned, unsigned)",
    "FramebufferTexture2D": "void(unsigned, unsigned, unsigned, unsigned, int)",
    "GenBuffers": _NAMES,
    "GenFramebuffers": _NAMES,
    "GenRenderbuffers": _NAMES,
    "GenTextures": _NAMES,
    "GenVertexArrays": _NAMES,
    "GetBufferParameteriv": "void(unsigned, unsigned, int *)",
    "GetBufferSubData": "void(unsigned, intptr_t, intptr_t, uintptr_t)",
    "GetError": "unsigned(void)",
    "GetProgramInfoLog": "void(unsigned, int, int *, char *)",
    "GetProgramiv": "void(unsigned, unsigned, int *)",
    "GetTexImage": f"void(unsigned, int, {_PIXELS})",
    "GetUniformLocation": "int(unsigned, char *)",
    "LinkProgram": "void(unsigned)",
    "ReadPixels": f"void({'int, ' * 4}{_PIXELS})",
    "RenderbufferStorage": "void(unsigned, unsigned, int, int)",
    "ShaderSource": "void(unsigned, int, char **, int *)",
    "TexImage2D": f"void(unsigned, {'int, ' * 5}{_PIXELS})",
    "TexParameteri": "void(unsigned, unsigned, int)",
    "TexSubImage2D": f"void(unsigned, {'int, ' * 5}{_PIXELS})",
    "Uniform1ui": "void(int, unsigned)",
    "UseProgram": "void(unsigned)",
    "Viewport": "void(int, int, int, int)",
}
TRIANGLES, FRAGMENT_SHADER, VERTEX_SHADER, LINK_STATUS = 0x0004, 0x8B30, 0x8B31, 0x8B82
COPY_READ_BUFFER, COPY_WRITE_BUFFER = 0x8F36, 0x8F37
PIXEL_PACK_BUFFER, SHADER_STORAGE_BUFFER = 0x88EB, 0x90D2
DYNAMIC_COPY, BUFFER_STORAGE_FLAGS, DYNAMIC_STORAGE_BIT = 0x88EA, 0x8220, 0x0100
TEXTURE_2D, TEXTURE_MIN_FILTER, NEAREST = 0x0DE1, 0x2801, 0x2600
RGBA, RGBA8, UNSIGNED_BYTE, DEPTH_COMPONENT24 = 0x1908, 0x8058, 0x1401, 0x81A6
FRAMEBUFFER, READ_FRAMEBUFFER, RENDERBUFFER = 0x8D40, 0x8CA8, 0x8D41
COLOR_ATTACHMENT0, DEPTH_ATTACHMENT, COLOR_BUFFER_BIT = 0x8CE0, 0x8D00, 0x4000
DEPTH_TEST, ALWAYS = 0x0B71, 0x0207
SYNC_GPU_COMMANDS_COMPLETE, TIMEOUT_EXPIRED = 0x9117, 0x911B
_STORAGE = "GL_ARB_shader_storage_buffer_object"

_COVERING_TRIANGLE = """
void main() { gl_Position = vec4(gl_VertexID == 1 ? 3 : -1, gl_VertexID == 2 ? 3 : -1, 0, 1); }
"""
_DEPTH_STEPS = 8192
_TWO_WORDS = np.zeros(2, np.uint32)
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
_PAINT_DEPTH = f"#define STORE gl_FragDepth = float(index + seed) / {_DEPTH_STEPS}.0;\n" + _FILL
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
        self._has_storage_flags, self._extensions = context.gl.has_storage, context.gl.extensions
        self._gl = Functions("gl", SIGNATURES, context.system.find)
        self._gl.BindVertexArray(self._generate("VertexArrays"))
        self._framebuffer = self._generate("Framebuffers")
        self._carrier = self._generate("Buffers")
        self._programs: dict[str, int] = {}
        self._has_drawn = False

    def upload(self, native: Any, data: Host) -> None:
        gl, address = self._gl, data.ctypes.data
        if isinstance(native, crossbuf.GLBuffer):
            gl.BindBuffer(COPY_WRITE_BUFFER, native.id)
            if self._takes_uploads():
                gl.BufferSubData(COPY_WRITE_BUFFER, 0, data.nbytes, address)
            else:
                gl.BindBuffer(COPY_READ_BUFFER, self._carrier)
                gl.BufferData(COPY_READ_BUFFER, data.nbytes, address, DYNAMIC_COPY)
                gl.CopyBufferSubData(COPY_READ_BUFFER, COPY_WRITE_BUFFER, 0, 0, data.nbytes)
        elif isinstance(native, crossbuf.GLFramebuffer):
            self.upload(self._canvas, data)
            with self._drawing_to(self._canvas):
                gl.BindFramebuffer(FRAMEBUFFER, native.id)
                gl.BindFramebuffer(READ_FRAMEBUFFER, self._framebuffer)
                gl.BlitFramebuffer(0, 0, WIDTH, HEIGHT, 0, 0, WIDTH, HEIGHT, COLOR_BUFFER_BIT, NEAREST)
        else:
            height, width, _ = data.shape
            gl.BindTexture(TEXTURE_2D, native.id)
            gl.TexSubImage2D(TEXTURE_2D, 0, 0, 0, width, height, RGBA, UNSIGNED_BYTE, address)
        self._raise_error("An upload")

    def _takes_uploads(self) -> bool:
        """A buffer on imported memory does not."""
        if not self._has_storage_flags:
            return True
        flags = self._query(self._gl.GetBufferParameteriv, COPY_WRITE_BUFFER, BUFFER_STORAGE_FLAGS)
        return bool(flags & DYNAMIC_STORAGE_BIT)

    def download(self, native: Any, out: Host) -> None:
        gl = self._gl
        if isinstance(native, crossbuf.GLBuffer):
            gl.BindBuffer(COPY_READ_BUFFER, native.id)
            gl.GetBufferSubData(COPY_READ_BUFFER, 0, out.nbytes, out.ctypes.data)
        elif isinstance(native, crossbuf.GLFramebuffer):
            with self._drawing_to(native):
                gl.ReadPixels(0, 0, WIDTH, HEIGHT, RGBA, UNSIGNED_BYTE, out.ctypes.data)
        else:
            gl.BindTexture(TEXTURE_2D, native.id)
            gl.GetTexImage(TEXTURE_2D, 0, RGBA, UNSIGNED_BYTE, out.ctypes.data)
        self._raise_error("A download")

    def start_fill(self, native: Any, seed: int, rounds: int) -> bool:
        gl = self._gl
        is_buffer = isinstance(native, crossbuf.GLBuffer)
        with self._drawing_to(self._canvas if is_buffer else native):
            if not is_buffer:
                self._draw(_PAINT, seed, rounds)
            elif _STORAGE in self._extensions:
                gl.BindBufferBase(SHADER_STORAGE_BUFFER, 0, native.id)
                self._draw(_PAINT_AND_STORE, seed, rounds)
            else:
                self._draw(_PAINT, seed, rounds)
                gl.BindBuffer(PIXEL_PACK_BUFFER, native.id)
                gl.ReadPixels(0, 0, WIDTH, HEIGHT, RGBA, UNSIGNED_BYTE, 0)
                gl.BindBuffer(PIXEL_PACK_BUFFER, 0)
        self._raise_error("A draw")
        fence = gl.FenceSync(SYNC_GPU_COMMANDS_COMPLETE, 0)
        unfinished: bool = gl.ClientWaitSync(fence, 0, 0) == TIMEOUT_EXPIRED
        gl.DeleteSync(fence)
        return unfinished

    def draw_depths(self, framebuffer: crossbuf.GLFramebuffer, seed: int) -> Host:
        """Draw a ramp of depths that starts at a level set by `seed`. Return what it should hold."""
        gl = self._gl
        with self._drawing_to(framebuffer):
            gl.Enable(DEPTH_TEST)
            gl.DepthFunc(ALWAYS)
            self._draw(_PAINT_DEPTH, seed, 0)
            gl.Disable(DEPTH_TEST)
        self._raise_error("A draw")
        return np.arange(seed, seed + HEIGHT * WIDTH, dtype=np.float32).reshape(HEIGHT, WIDTH) / _DEPTH_STEPS

    def finish(self) -> None:
        gl = self._gl
        if self._has_drawn:
            # Zink in Mesa 22 does not wait for work that was already flushed, unless new work follows it.
            self._has_drawn = False
            gl.Flush()
            for target in (COPY_READ_BUFFER, COPY_WRITE_BUFFER):
                gl.BindBuffer(target, self._carrier)
            gl.BufferData(COPY_READ_BUFFER, 8, _TWO_WORDS.ctypes.data, DYNAMIC_COPY)
            gl.CopyBufferSubData(COPY_READ_BUFFER, COPY_WRITE_BUFFER, 0, 4, 4)
        gl.Finish()

    @contextmanager
    def texture(self) -> Iterator[crossbuf.GLTexture]:
        texture = self._new_texture()
        yield texture
        self._gl.DeleteTextures(1, [texture.id])

    @contextmanager
    def framebuffer(self) -> Iterator[crossbuf.GLFramebuffer]:
        """A render target of `SHAPE`, with a renderbuffer each for colour and depth."""
        gl = self._gl
        framebuffer, renderbuffers = crossbuf.GLFramebuffer(self._generate("Framebuffers")), []
        with self._drawing_to(framebuffer):
            for attachment, internal in ((COLOR_ATTACHMENT0, RGBA8), (DEPTH_ATTACHMENT, DEPTH_COMPONENT24)):
                renderbuffers.append(self._generate("Renderbuffers"))
                gl.BindRenderbuffer(RENDERBUFFER, renderbuffers[-1])
                gl.RenderbufferStorage(RENDERBUFFER, internal, WIDTH, HEIGHT)
                gl.FramebufferRenderbuffer(FRAMEBUFFER, attachment, RENDERBUFFER, renderbuffers[-1])
        self._raise_error("Making a framebuffer")
        yield framebuffer
        gl.DeleteFramebuffers(1, [framebuffer.id])
        gl.DeleteRenderbuffers(len(renderbuffers), renderbuffers)

    @cached_property
    def _canvas(self) -> crossbuf.GLTexture:
        return self._new_texture()

    def _new_texture(self) -> crossbuf.GLTexture:
        gl, name = self._gl, self._generate("Textures")
        gl.BindTexture(TEXTURE_2D, name)
        gl.TexParameteri(TEXTURE_2D, TEXTURE_MIN_FILTER, NEAREST)
        gl.TexImage2D(TEXTURE_2D, 0, RGBA8, WIDTH, HEIGHT, 0, RGBA, UNSIGNED_BYTE, 0)
        return crossbuf.GLTexture(name)

    @contextmanager
    def _drawing_to(self, target: crossbuf.GLTexture | crossbuf.GLFramebuffer) -> Iterator[None]:
        gl = self._gl
        if isinstance(target, crossbuf.GLFramebuffer):
            gl.BindFramebuffer(FRAMEBUFFER, target.id)
        else:
            gl.BindFramebuffer(FRAMEBUFFER, self._framebuffer)
            gl.FramebufferTexture2D(FRAMEBUFFER, COLOR_ATTACHMENT0, TEXTURE_2D, target.id, 0)
        yield
        gl.BindFramebuffer(FRAMEBUFFER, 0)

    def _draw(self, fragment: str, seed: int, rounds: int) -> None:
        gl = self._gl
        program = self._programs.get(fragment) or self._programs.setdefault(fragment, self._link(fragment))
        gl.UseProgram(program)
        for name, value in ((b"seed", seed), (b"rounds", rounds)):
            gl.Uniform1ui(gl.GetUniformLocation(program, name), value)
        gl.Viewport(0, 0, WIDTH, HEIGHT)
        gl.DrawArrays(TRIANGLES, 0, 3)
        self._has_drawn = True

    def _link(self, fragment: str) -> int:
        gl = self._gl
        program: int = gl.CreateProgram()
        for stage, source in ((VERTEX_SHADER, _COVERING_TRIANGLE), (FRAGMENT_SHADER, fragment)):
            shader = gl.CreateShader(stage)
            text = ffi.new("char[]", f"#version 330\n{source}".encode())
            gl.ShaderSource(shader, 1, [text], ffi.NULL)
            gl.CompileShader(shader)
            gl.AttachShader(program, shader)
        gl.LinkProgram(program)
        if not self._query(gl.GetProgramiv, program, LINK_STATUS):
            log = ffi.new("char[2048]")
            gl.GetProgramInfoLog(program, len(log), ffi.NULL, log)
            raise crossbuf.DriverError("opengl", "glLinkProgram", 0, ffi.string(log).decode(errors="replace"))
        return program

    def _generate(self, kind: str) -> int:
        name = ffi.new("unsigned *")
        getattr(self._gl, f"Gen{kind}")(1, name)
        return int(name[0])

    def _query(self, function: Any, subject: int, key: int) -> int:
        value = ffi.new("int *")
        function(subject, key, value)
        return int(value[0])

    def _raise_error(self, work: str) -> None:
        if code := self._gl.GetError():
            raise crossbuf.DriverError("opengl", work, code)

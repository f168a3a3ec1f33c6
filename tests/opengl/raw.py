"""OpenGL by ctypes, with the headers' own constants: a way in and out that shares nothing with crossbuf."""

import ctypes
import functools
import re
from contextlib import contextmanager, nullcontext
from pathlib import Path

import numpy as np

_HEADERS = ("GL/gl.h", "GL/glext.h", "EGL/egl.h", "EGL/eglext.h")
_find = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p)(("eglGetProcAddress", ctypes.CDLL("libEGL.so.1")))
_RETURN_POINTERS = (
    "MapBufferRange",
    "GetString",
    "GetPlatformDisplay",
    "CreateContext",
    "CreatePbufferSurface",
)


@functools.cache
def constants():
    text = "".join(Path("/usr/include", header).read_text() for header in _HEADERS)
    defined = re.findall(r"#define\s+(E?GL_\w+)\s+(0x[0-9A-Fa-f]+|\d+)\b", text)
    return {name: int(value, 0) for name, value in defined}


def _argument(value):
    if isinstance(value, np.ndarray):
        assert value.flags.c_contiguous
        return ctypes.c_void_p(value.ctypes.data)
    return ctypes.c_float(value) if isinstance(value, float) else ctypes.c_int64(int(value))


class _Api:
    """`api.NAME` is a constant and `api.Name` a function. Arrays pass as pointers."""

    def __init__(self, prefix):
        self._prefix = prefix

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        if name.isupper():
            return constants()[f"{self._prefix.upper()}_{name}"]
        result = ctypes.c_uint8 if name.startswith("Is") else ctypes.c_uint
        result = ctypes.c_size_t if name in _RETURN_POINTERS else result
        function = ctypes.CFUNCTYPE(result)(_find(f"{self._prefix}{name}".encode()))
        setattr(self, name, lambda *arguments: function(*map(_argument, arguments)))
        return getattr(self, name)


GL, EGL = _Api("gl"), _Api("egl")
# The height and width of framebuffer 0.
WINDOW = (6, 10)


def generate(kind):
    name = np.zeros(1, np.uint32)
    getattr(GL, f"Gen{kind}")(1, name)
    return int(name[0])


def numbers(name):
    values = np.zeros(4, np.float32)
    GL.GetFloatv(name, values)
    return values.tolist()


class Profile:
    """What the current context is. Objects are read back inside `desktop()`, since ES reads few."""

    def __init__(self, name, desktop=nullcontext):
        self.name = name
        self.desktop = desktop
        text = ctypes.string_at(GL.GetString(GL.VERSION)).decode()
        self.es = "OpenGL ES" in text
        self.version = tuple(map(int, re.search(r"(\d)\.(\d)", text).groups()))
        GL.PixelStorei(GL.PACK_ALIGNMENT, 1)
        GL.PixelStorei(GL.UNPACK_ALIGNMENT, 1)


def _attributes(**values):
    pairs = [number for name, value in values.items() for number in (getattr(EGL, name), value)]
    return np.array([*pairs, EGL.NONE], np.int32)


def _create(display, config, name, shared=0):
    assert EGL.BindAPI(EGL.OPENGL_ES_API if name == "es" else EGL.OPENGL_API)
    wanted = {"CONTEXT_MAJOR_VERSION": 3}
    if name != "es":
        mask = getattr(EGL, f"CONTEXT_OPENGL_{name.upper()}_PROFILE_BIT")
        wanted |= {"CONTEXT_MINOR_VERSION": 3, "CONTEXT_OPENGL_PROFILE_MASK": mask}
    context = EGL.CreateContext(display, config, shared, _attributes(**wanted))
    # The choice lasts for the thread, and other tests make their contexts without it.
    assert EGL.BindAPI(EGL.OPENGL_API)
    assert context, f"EGL gave no {name} context"
    return context


@contextmanager
def egl_context(name, samples=0):
    """`name` is "core", "compatibility" or "es". Framebuffer 0 is a pixel buffer."""
    display = EGL.GetPlatformDisplay(EGL.PLATFORM_SURFACELESS_MESA, 0, 0)
    assert EGL.Initialize(display, 0, 0)
    configs, count = np.zeros(256, np.uint64), np.zeros(1, np.int32)
    wanted = _attributes(
        SURFACE_TYPE=EGL.PBUFFER_BIT,
        RENDERABLE_TYPE=EGL.OPENGL_BIT,
        ALPHA_SIZE=8,
        STENCIL_SIZE=8,
        SAMPLES=samples,
    )
    EGL.ChooseConfig(display, wanted, configs, len(configs), count)

    def has_8_bits(config):
        return EGL.GetConfigAttrib(display, config, EGL.RED_SIZE, count) and count[0] == 8

    config = next(filter(has_8_bits, configs[: count[0]]))
    surface = EGL.CreatePbufferSurface(display, config, _attributes(HEIGHT=WINDOW[0], WIDTH=WINDOW[1]))
    contexts = [_create(display, config, name)]

    @contextmanager
    def desktop():
        if len(contexts) == 1:
            contexts.append(_create(display, config, "core", contexts[0]))
        GL.Finish()
        assert EGL.MakeCurrent(display, surface, surface, contexts[1])
        GL.PixelStorei(GL.PACK_ALIGNMENT, 1)
        try:
            yield
        finally:
            EGL.MakeCurrent(display, surface, surface, contexts[0])

    assert EGL.MakeCurrent(display, surface, surface, contexts[0])
    try:
        yield Profile(name, desktop if name == "es" else nullcontext)
    finally:
        EGL.MakeCurrent(display, 0, 0, 0)
        for context in contexts:
            EGL.DestroyContext(display, context)
        EGL.DestroySurface(display, surface)


@contextmanager
def glx_context(samples=0):
    import glfw

    assert glfw.init()
    glfw.window_hint(glfw.SAMPLES, samples)
    glfw.window_hint(glfw.VISIBLE, False)
    window = glfw.create_window(*WINDOW[::-1], "crossbuf test", None, None)
    glfw.make_context_current(window)
    assert glfw.get_glx_context(window)
    try:
        yield Profile("glx")
    finally:
        glfw.destroy_window(window)

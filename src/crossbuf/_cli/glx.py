"""A GLX context with no window, since HIP cannot register the objects of an EGL one."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from .._apis.opengl.systems import GLX
from .._core.errors import Unsupported
from .._core.ffi import Functions, ffi, open_library, symbols_of

X_SIGNATURES = {
    "OpenDisplay": "uintptr_t(char *)",
    "DefaultScreen": "int(uintptr_t)",
    "Free": "int(void *)",
}
GLX_SIGNATURES = {
    "ChooseFBConfig": "uintptr_t *(uintptr_t, int, int *, int *)",
    "CreateNewContext": "uintptr_t(uintptr_t, uintptr_t, int, uintptr_t, int)",
    "DestroyContext": "void(uintptr_t, uintptr_t)",
    "CreatePbuffer": "uintptr_t(uintptr_t, uintptr_t, int *)",
    "DestroyPbuffer": "void(uintptr_t, uintptr_t)",
}
GLX_DRAWABLE_TYPE, GLX_PBUFFER_BIT, GLX_RGBA_TYPE = 0x8010, 0x4, 0x8014
GLX_PBUFFER_HEIGHT, GLX_PBUFFER_WIDTH = 0x8040, 0x8041


@contextmanager
def glx_context() -> Iterator[None]:
    """Current for the block. The display stays open, since HIP keeps using it."""
    system = GLX()
    glx = Functions("glX", GLX_SIGNATURES, system.find)
    x = Functions("X", X_SIGNATURES, symbols_of(open_library(("libX11.so.6",), "Install libx11-6.")))
    display, count = x.OpenDisplay(ffi.NULL), ffi.new("int *")
    wanted = [GLX_DRAWABLE_TYPE, GLX_PBUFFER_BIT, 0]
    configs = display and glx.ChooseFBConfig(display, x.DefaultScreen(display), wanted, count)
    if not configs:
        raise Unsupported("There is no X display with GLX.")
    with ExitStack() as undo:
        undo.callback(x.Free, configs)
        surface = glx.CreatePbuffer(display, configs[0], [GLX_PBUFFER_WIDTH, 1, GLX_PBUFFER_HEIGHT, 1, 0])
        undo.callback(glx.DestroyPbuffer, display, surface)
        if context := glx.CreateNewContext(display, configs[0], GLX_RGBA_TYPE, 0, True):
            undo.callback(glx.DestroyContext, display, context)
        if not context or not system.calls.MakeContextCurrent(display, surface, surface, context):
            raise Unsupported("GLX gave no OpenGL context.")
        undo.callback(system.calls.MakeContextCurrent, display, 0, 0, 0)
        yield

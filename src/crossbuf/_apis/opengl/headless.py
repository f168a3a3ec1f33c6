"""An OpenGL context with no visible window, for the command line."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

from ..._core.errors import Unsupported
from ..._core.ffi import Functions, ffi, open_library, symbols_of
from ..._core.handles import WINDOWS
from .systems import EGL, WGL

EGL_NONE, EGL_EXTENSIONS, EGL_SURFACE_TYPE, EGL_RENDERABLE_TYPE = 0x3038, 0x3055, 0x3033, 0x3040
EGL_OPENGL_API, EGL_OPENGL_ES_API, EGL_OPENGL_BIT, EGL_OPENGL_ES3_BIT = 0x30A2, 0x30A0, 0x8, 0x40
EGL_CONTEXT_MAJOR_VERSION, EGL_CONTEXT_MINOR_VERSION = 0x3098, 0x30FB
EGL_PLATFORM_DEVICE_EXT, EGL_PLATFORM_SURFACELESS_MESA = 0x313F, 0x31DD

GDI32_SIGNATURES = {
    "ChoosePixelFormat": "int(uintptr_t, void *)",
    "SetPixelFormat": "int(uintptr_t, int, void *)",
}
PIXELFORMATDESCRIPTOR_SIZE, PFD_DRAW_TO_WINDOW, PFD_SUPPORT_OPENGL = 40, 0x4, 0x20


def _displays(egl: Functions) -> Iterator[int]:
    """Each GPU's display, and then Mesa's, which falls back on software."""
    text = egl.QueryString(0, EGL_EXTENSIONS)
    extensions = ffi.string(text).split() if text else []
    if b"EGL_EXT_platform_device" in extensions:
        devices, count = ffi.new("uintptr_t[32]"), ffi.new("int *")
        egl.QueryDevicesEXT(len(devices), devices, count)
        for device in devices[0 : count[0]]:
            yield egl.GetPlatformDisplayEXT(EGL_PLATFORM_DEVICE_EXT, device, ffi.NULL)
    if b"EGL_MESA_platform_surfaceless" in extensions:
        yield egl.GetPlatformDisplayEXT(EGL_PLATFORM_SURFACELESS_MESA, 0, ffi.NULL)


def _create(egl: Functions, display: int, es: bool) -> int:
    if not display or not egl.Initialize(display, ffi.NULL, ffi.NULL):
        return 0
    config, count = ffi.new("uintptr_t *"), ffi.new("int *")
    wanted = [
        EGL_SURFACE_TYPE,
        0,
        EGL_RENDERABLE_TYPE,
        EGL_OPENGL_ES3_BIT if es else EGL_OPENGL_BIT,
        EGL_NONE,
    ]
    egl.BindAPI(EGL_OPENGL_ES_API if es else EGL_OPENGL_API)
    if not egl.ChooseConfig(display, wanted, config, 1, count) or not count[0]:
        return 0
    version = [EGL_CONTEXT_MAJOR_VERSION, 3, EGL_CONTEXT_MINOR_VERSION, 0 if es else 3, EGL_NONE]
    return int(egl.CreateContext(display, config[0], 0, version))


def headless_context(*, es: bool = False) -> AbstractContextManager[None]:
    """A new context, current for the block, on the first device that gives one."""
    if WINDOWS and es:
        raise Unsupported("crossbuf makes no OpenGL ES context on Windows.")
    return _wgl_context() if WINDOWS else _egl_context(es)


@contextmanager
def _wgl_context() -> Iterator[None]:
    """WGL needs a window, though it is never shown. A plain context has the driver's newest version."""
    system = WGL()
    wgl, user32, before = system.calls, system.user32, system.binding()
    gdi32 = Functions("", GDI32_SIGNATURES, symbols_of(open_library(("gdi32.dll",), "")))
    # Its size, version 1 and flags; the zeros ask for any RGBA format.
    wanted = ffi.new("uint16_t[20]", [PIXELFORMATDESCRIPTOR_SIZE, 1, PFD_DRAW_TO_WINDOW | PFD_SUPPORT_OPENGL])
    with ExitStack() as undo:
        window = user32.CreateWindowExA(0, b"STATIC", b"crossbuf", 0, 0, 0, 1, 1, 0, 0, 0, 0)
        undo.callback(user32.DestroyWindow, window)
        surface = window and user32.GetDC(window)
        undo.callback(user32.ReleaseDC, window, surface)
        gdi32.SetPixelFormat(surface, gdi32.ChoosePixelFormat(surface, wanted), wanted)
        if context := wgl.CreateContext(surface):
            undo.callback(wgl.DeleteContext, context)
        if not context or not wgl.MakeCurrent(surface, context):
            raise Unsupported("WGL gave no OpenGL context. Install your GPU's driver, and run on a desktop.")
        undo.callback(system.bind, before)
        yield


@contextmanager
def _egl_context(es: bool) -> Iterator[None]:
    system = EGL()
    egl, before = system.calls, system.binding()
    for display in _displays(egl):
        if context := _create(egl, display, es):
            try:
                if egl.MakeCurrent(display, 0, 0, context):
                    yield
                    return
            finally:
                system.bind(before if before[3] else (display, 0, 0, 0))
                egl.DestroyContext(display, context)
    raise Unsupported(
        f"EGL gave no OpenGL context without a window (error 0x{egl.GetError():04X}). Install your GPU's EGL "
        "driver or, on Debian, libegl-mesa0 and libgl1-mesa-dri."
    )

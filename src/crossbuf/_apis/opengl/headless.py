"""An OpenGL context with no visible window, for the command line."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

from ..._core.context import Context
from ..._core.errors import Unsupported
from ..._core.ffi import Functions, ffi, open_library, symbols_of
from ..._core.handles import WINDOWS
from .egl_devices import client_extensions, egl_devices, matching
from .systems import EGL, WGL

EGL_NONE, EGL_SURFACE_TYPE, EGL_RENDERABLE_TYPE = 0x3038, 0x3033, 0x3040
EGL_OPENGL_API, EGL_OPENGL_ES_API, EGL_OPENGL_BIT, EGL_OPENGL_ES3_BIT = 0x30A2, 0x30A0, 0x8, 0x40
EGL_CONTEXT_MAJOR_VERSION, EGL_CONTEXT_MINOR_VERSION = 0x3098, 0x30FB
EGL_PLATFORM_DEVICE_EXT, EGL_PLATFORM_SURFACELESS_MESA = 0x313F, 0x31DD

GDI32_SIGNATURES = {
    "ChoosePixelFormat": "int(uintptr_t, void *)",
    "SetPixelFormat": "int(uintptr_t, int, void *)",
}
PIXELFORMATDESCRIPTOR_SIZE, PFD_DRAW_TO_WINDOW, PFD_SUPPORT_OPENGL = 40, 0x4, 0x20


def _displays(system: EGL, near: Context | None) -> Iterator[int]:
    """Each GPU's display, starting with `near`'s, and then Mesa's, which falls back on software."""
    devices = egl_devices(system)
    first = matching(devices, near) if near and not near.software else None
    for device in sorted(devices, key=lambda device: device is not first):
        yield system.calls.GetPlatformDisplayEXT(EGL_PLATFORM_DEVICE_EXT, device.handle, ffi.NULL)
    if "EGL_MESA_platform_surfaceless" in client_extensions(system):
        yield system.calls.GetPlatformDisplayEXT(EGL_PLATFORM_SURFACELESS_MESA, 0, ffi.NULL)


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


def headless_context(*, es: bool = False, near: Context | None = None) -> AbstractContextManager[None]:
    """A new context, current for the block: on `near`'s GPU, or else the first that gives one."""
    if sys.platform == "darwin":
        raise Unsupported("crossbuf makes no OpenGL context of its own on macOS. It can use your program's.")
    if WINDOWS and es:
        raise Unsupported("crossbuf makes no OpenGL ES context on Windows.")
    return _wgl_context() if WINDOWS else _egl_context(es, near)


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
def _egl_context(es: bool, near: Context | None) -> Iterator[None]:
    system = EGL()
    egl, before = system.calls, system.binding()
    for display in _displays(system, near):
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

"""The window systems that OpenGL contexts belong to: EGL, GLX, WGL, CGL and OSMesa."""

import _ctypes
import ctypes
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from functools import cache

from ..._core.errors import ContextError, Unsupported
from ..._core.ffi import Functions, ffi, open_library, symbols_of

EGL_SIGNATURES = {
    "GetProcAddress": "uintptr_t(char *)",
    "GetError": "int(void)",
    "GetCurrentContext": "uintptr_t(void)",
    "GetCurrentDisplay": "uintptr_t(void)",
    "GetCurrentSurface": "uintptr_t(int)",
    "MakeCurrent": "unsigned(uintptr_t, uintptr_t, uintptr_t, uintptr_t)",
    "QueryContext": "unsigned(uintptr_t, uintptr_t, int, int *)",
    "QuerySurface": "unsigned(uintptr_t, uintptr_t, int, int *)",
    "QueryString": "char *(uintptr_t, int)",
    "QueryDevicesEXT": "unsigned(int, uintptr_t *, int *)",
    "GetPlatformDisplayEXT": "uintptr_t(unsigned, uintptr_t, int *)",
    "Initialize": "unsigned(uintptr_t, int *, int *)",
    "BindAPI": "unsigned(unsigned)",
    "ChooseConfig": "unsigned(uintptr_t, int *, uintptr_t *, int, int *)",
    "CreateContext": "uintptr_t(uintptr_t, uintptr_t, uintptr_t, int *)",
    "DestroyContext": "unsigned(uintptr_t, uintptr_t)",
}
EGL_CONFIG_ID, EGL_HEIGHT, EGL_WIDTH, EGL_DRAW, EGL_READ = 0x3028, 0x3056, 0x3057, 0x3059, 0x305A

GLX_SIGNATURES = {
    "GetProcAddressARB": "uintptr_t(char *)",
    "GetCurrentContext": "uintptr_t(void)",
    "GetCurrentDisplay": "uintptr_t(void)",
    "GetCurrentDrawable": "uintptr_t(void)",
    "GetCurrentReadDrawable": "uintptr_t(void)",
    "MakeContextCurrent": "int(uintptr_t, uintptr_t, uintptr_t, uintptr_t)",
    "QueryDrawable": "void(uintptr_t, uintptr_t, int, unsigned *)",
    "GetContextIDEXT": "uintptr_t(uintptr_t)",
}
GLX_WIDTH, GLX_HEIGHT = 0x801D, 0x801E

WGL_SIGNATURES = {
    "GetProcAddress": "uintptr_t(char *)",
    "GetCurrentContext": "uintptr_t(void)",
    "GetCurrentDC": "uintptr_t(void)",
    "MakeCurrent": "int(uintptr_t, uintptr_t)",
    "CreateContext": "uintptr_t(uintptr_t)",
    "DeleteContext": "int(uintptr_t)",
}
USER32_SIGNATURES = {
    "WindowFromDC": "uintptr_t(uintptr_t)",
    "GetClientRect": "int(uintptr_t, void *)",
    "CreateWindowExA": (
        "uintptr_t(unsigned, char *, char *, unsigned, int, int, int, int, uintptr_t, uintptr_t, uintptr_t, "
        "uintptr_t)"
    ),
    "DestroyWindow": "int(uintptr_t)",
    "GetDC": "uintptr_t(uintptr_t)",
    "ReleaseDC": "int(uintptr_t, uintptr_t)",
}
# What some drivers' wglGetProcAddress gives in place of null.
_WGL_FAILURES = (0, 1, 2, 3, (1 << 64) - 1)

CGL_SIGNATURES = {"GetCurrentContext": "uintptr_t(void)", "SetCurrentContext": "int(uintptr_t)"}

OSMESA_SIGNATURES = {
    "GetProcAddress": "uintptr_t(char *)",
    "GetCurrentContext": "uintptr_t(void)",
    "GetIntegerv": "void(int, int *)",
    "GetColorBuffer": "unsigned char(uintptr_t, int *, int *, int *, uintptr_t *)",
    "MakeCurrent": "unsigned char(uintptr_t, uintptr_t, unsigned, int, int)",
}
OSMESA_TYPE = 0x23

# What is current on a thread: display, draw surface, read surface, context.
Binding = tuple[int, int, int, int]


class WindowSystem(ABC):
    name: str
    calls: Functions
    current_context: Callable[[], int]
    # Whether `current_context` makes a system call, as libglvnd does to notice a fork. That costs more than a
    # small upload, and libglvnd lets OpenGL itself be asked instead, even with no context current.
    asks_the_kernel = False

    @abstractmethod
    def find(self, function: str) -> int:
        """The address of a GL function. It may be non-null though the driver lacks the function."""

    @abstractmethod
    def binding(self) -> Binding: ...

    @abstractmethod
    def _bind(self, binding: Binding) -> int: ...

    @abstractmethod
    def surface_size(self) -> tuple[int, int]:
        """The height and width of the current window or pixel buffer; zeros if there is none."""

    def destroyed(self, display: int, context: int) -> bool:
        """Whether a context that `binding` once gave, and that is not current, is known to be gone."""
        return False

    def bind(self, binding: Binding) -> None:
        if not self._bind(binding):
            raise ContextError(f"{self.name.upper()} would not make the earlier context current again.")

    def release(self) -> None:
        if self.current_context():
            self.bind((self.calls.GetCurrentDisplay(), 0, 0, 0))


class EGL(WindowSystem):
    name = "egl"
    asks_the_kernel = True

    def __init__(self) -> None:
        exported = symbols_of(open_library(("libEGL.so.1",), "On Debian, install libegl1 and a driver."))
        self.calls = Functions("egl", EGL_SIGNATURES, lambda name: exported(name) or self.find(name))
        self.current_context = self.calls.GetCurrentContext

    def find(self, function: str) -> int:
        return int(self.calls.GetProcAddress(function.encode()))

    def binding(self) -> Binding:
        egl = self.calls
        surfaces = egl.GetCurrentSurface(EGL_DRAW), egl.GetCurrentSurface(EGL_READ)
        return egl.GetCurrentDisplay(), *surfaces, egl.GetCurrentContext()

    def _bind(self, binding: Binding) -> int:
        return int(self.calls.MakeCurrent(*binding))

    def surface_size(self) -> tuple[int, int]:
        display, _, surface, _ = self.binding()
        size = ffi.new("int[2]")
        if surface:
            self.calls.QuerySurface(display, surface, EGL_HEIGHT, size)
            self.calls.QuerySurface(display, surface, EGL_WIDTH, size + 1)
        return size[0], size[1]

    def destroyed(self, display: int, context: int) -> bool:
        alive = self.calls.QueryContext(display, context, EGL_CONFIG_ID, ffi.new("int *"))
        self.calls.GetError()
        return not alive


class GLX(WindowSystem):
    name = "glx"
    asks_the_kernel = True

    def __init__(self) -> None:
        library = open_library(("libGL.so.1", "libGLX.so.0"), "On Debian, install libgl1 and a driver.")
        exported = symbols_of(library)
        self.calls = Functions("glX", GLX_SIGNATURES, lambda name: exported(name) or self.find(name))
        self.current_context = self.calls.GetCurrentContext
        # libglvnd looks a context up before it passes a call on. Another library would read freed memory.
        self._looks_contexts_up = bool(exported("__glXGLLoadGLXFunction"))
        self._contexts_with_ids: set[int] = set()

    def find(self, function: str) -> int:
        return int(self.calls.GetProcAddressARB(function.encode()))

    def binding(self) -> Binding:
        glx, context = self.calls, self.current_context()
        if context and self._looks_contexts_up and glx.GetContextIDEXT(context):
            self._contexts_with_ids.add(context)
        return glx.GetCurrentDisplay(), glx.GetCurrentDrawable(), glx.GetCurrentReadDrawable(), context

    def destroyed(self, display: int, context: int) -> bool:
        # Every other query takes the display, which may be closed, and answers by an X error.
        return context in self._contexts_with_ids and not self.calls.GetContextIDEXT(context)

    def _bind(self, binding: Binding) -> int:
        return int(self.calls.MakeContextCurrent(*binding))

    def surface_size(self) -> tuple[int, int]:
        display, _, drawable, _ = self.binding()
        size = ffi.new("unsigned[2]")
        if drawable:
            self.calls.QueryDrawable(display, drawable, GLX_HEIGHT, size)
            self.calls.QueryDrawable(display, drawable, GLX_WIDTH, size + 1)
        return size[0], size[1]


class WGL(WindowSystem):
    """A device context stands for the display and for both surfaces."""

    name = "wgl"

    def __init__(self) -> None:
        self._exported = symbols_of(open_library(("opengl32.dll",), "Install your GPU's driver."))
        self.calls = Functions("wgl", WGL_SIGNATURES, self._exported)
        self.user32 = Functions("", USER32_SIGNATURES, symbols_of(open_library(("user32.dll",), "")))
        self.current_context = self.calls.GetCurrentContext

    def find(self, function: str) -> int:
        # The library has OpenGL 1.1, and the current context's driver has the rest.
        found = self._exported(function) or int(self.calls.GetProcAddress(function.encode()))
        return 0 if found in _WGL_FAILURES else found

    def binding(self) -> Binding:
        surface = self.calls.GetCurrentDC()
        return surface, surface, surface, self.current_context()

    def _bind(self, binding: Binding) -> int:
        return int(self.calls.MakeCurrent(binding[1], binding[3]))

    def release(self) -> None:
        if self.current_context():
            self.bind((0, 0, 0, 0))

    def surface_size(self) -> tuple[int, int]:
        corners = ffi.new("int[4]")
        self.user32.GetClientRect(self.user32.WindowFromDC(self.calls.GetCurrentDC()), corners)
        return corners[3], corners[2]


class CGL(WindowSystem):
    """It does not tell a window's size, so framebuffer 0 cannot be shared."""

    name = "cgl"

    def __init__(self) -> None:
        self._exported = symbols_of(open_library(("/System/Library/Frameworks/OpenGL.framework/OpenGL",), ""))
        self.calls = Functions("CGL", CGL_SIGNATURES, self._exported)
        self.current_context = self.calls.GetCurrentContext

    def find(self, function: str) -> int:
        return self._exported(function)

    def binding(self) -> Binding:
        return 0, 0, 0, self.current_context()

    def _bind(self, binding: Binding) -> int:
        return not self.calls.SetCurrentContext(binding[3])

    def release(self) -> None:
        self.bind((0, 0, 0, 0))

    def surface_size(self) -> tuple[int, int]:
        return 0, 0


class OSMesa(WindowSystem):
    """Mesa drawing into host memory, whose address and pixel type stand for the two surfaces."""

    name = "osmesa"

    def __init__(self, library: ctypes.CDLL) -> None:
        self.calls = Functions("OSMesa", OSMESA_SIGNATURES, symbols_of(library))
        self.current_context = self.calls.GetCurrentContext

    def find(self, function: str) -> int:
        return int(self.calls.GetProcAddress(function.encode()))

    def _colour_buffer(self, context: int) -> tuple[int, int, int]:
        """Its address, width and height."""
        numbers, pixels = ffi.new("int[3]"), ffi.new("uintptr_t *")
        if context:
            self.calls.GetColorBuffer(context, numbers, numbers + 1, numbers + 2, pixels)
        return pixels[0], numbers[0], numbers[1]

    def binding(self) -> Binding:
        pixel_type = ffi.new("int *")
        if context := self.current_context():
            self.calls.GetIntegerv(OSMESA_TYPE, pixel_type)
        return 0, self._colour_buffer(context)[0], pixel_type[0], context

    def _bind(self, binding: Binding) -> int:
        _, pixels, pixel_type, context = binding
        return int(self.calls.MakeCurrent(context, pixels, pixel_type, *self._colour_buffer(context)[1:]))

    def release(self) -> None:
        self.bind((0, 0, 0, 0))

    def surface_size(self) -> tuple[int, int]:
        _, width, height = self._colour_buffer(self.current_context())
        return height, width


_SYSTEMS: dict[str, tuple[Callable[[], WindowSystem], ...]] = {"win32": (WGL,), "darwin": (CGL,)}


@cache
def installed() -> tuple[WindowSystem, ...]:
    systems: list[WindowSystem] = []
    for system in _SYSTEMS.get(sys.platform, (EGL, GLX)):
        with suppress(Unsupported):
            systems.append(system())
    return tuple(systems)


@cache
def _loaded_osmesa() -> OSMesa:
    """Raises `OSError` until the application has loaded the library, which brings all of Mesa with it."""
    if sys.platform != "linux":
        raise OSError("OSMesa is looked for only on Linux")
    # A `CDLL` that fails to load leaves a class behind, which only the garbage collector frees.
    _ctypes.dlopen("libOSMesa.so.8", os.RTLD_NOLOAD)
    return OSMesa(ctypes.CDLL("libOSMesa.so.8", os.RTLD_NOLOAD))


def current_system(*, osmesa: bool = True) -> WindowSystem | None:
    for system in installed():
        if system.current_context():
            return system
    # It comes last, since it takes any current context of Mesa's for one of its own.
    with suppress(OSError):
        if osmesa and _loaded_osmesa().current_context():
            return _loaded_osmesa()
    return None

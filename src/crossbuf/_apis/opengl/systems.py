"""The window systems that OpenGL contexts belong to: EGL and GLX."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from functools import cache

from ..._core.errors import ContextError, Unsupported
from ..._core.ffi import Functions, ffi, open_library, symbols_of
from ..._core.protocol import GLHandles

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
}
GLX_WIDTH, GLX_HEIGHT = 0x801D, 0x801E

# What is current on a thread: display, draw surface, read surface, context.
Binding = tuple[int, int, int, int]


class WindowSystem(ABC):
    name: str
    calls: Functions
    current_context: Callable[[], int]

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

    def destroyed(self, handles: GLHandles) -> bool:
        """Whether a context that is not current is known to be gone."""
        return False

    def bind(self, binding: Binding) -> None:
        if not self._bind(binding):
            raise ContextError(f"{self.name.upper()} would not make the earlier context current again.")

    def release(self) -> None:
        if self.current_context():
            self.bind((self.calls.GetCurrentDisplay(), 0, 0, 0))


class EGL(WindowSystem):
    name = "egl"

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

    def destroyed(self, handles: GLHandles) -> bool:
        alive = self.calls.QueryContext(handles.display, handles.context, EGL_CONFIG_ID, ffi.new("int *"))
        self.calls.GetError()
        return not alive


class GLX(WindowSystem):
    """Asking about a destroyed context is an X error that ends the process, so `destroyed` cannot."""

    name = "glx"

    def __init__(self) -> None:
        library = open_library(("libGL.so.1", "libGLX.so.0"), "On Debian, install libgl1 and a driver.")
        self.calls = Functions("glX", GLX_SIGNATURES, symbols_of(library))
        self.current_context = self.calls.GetCurrentContext

    def find(self, function: str) -> int:
        return int(self.calls.GetProcAddressARB(function.encode()))

    def binding(self) -> Binding:
        glx = self.calls
        surfaces = glx.GetCurrentDrawable(), glx.GetCurrentReadDrawable()
        return glx.GetCurrentDisplay(), *surfaces, glx.GetCurrentContext()

    def _bind(self, binding: Binding) -> int:
        return int(self.calls.MakeContextCurrent(*binding))

    def surface_size(self) -> tuple[int, int]:
        display, _, drawable, _ = self.binding()
        size = ffi.new("unsigned[2]")
        if drawable:
            self.calls.QueryDrawable(display, drawable, GLX_HEIGHT, size)
            self.calls.QueryDrawable(display, drawable, GLX_WIDTH, size + 1)
        return size[0], size[1]


@cache
def installed() -> tuple[WindowSystem, ...]:
    systems: list[WindowSystem] = []
    for system in (EGL, GLX):
        with suppress(Unsupported):
            systems.append(system())
    return tuple(systems)


def current_system() -> WindowSystem | None:
    return next((system for system in installed() if system.current_context()), None)

"""A GLFW window that leaves the caller's OpenGL context, and its GLFW settings, as they were."""

import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import glfw

import crossbuf

from .._apis.opengl.systems import current_system

_EVENTS = ("char", "key", "scroll", "cursor_pos", "cursor_enter", "framebuffer_size", "window_refresh")


@contextmanager
def _callers_context_aside() -> Iterator[None]:
    system, window = current_system(), glfw.get_current_context()
    binding = system.binding() if system else None
    # A thread cannot have contexts of two window systems.
    if system:
        system.release()
    try:
        yield
    finally:
        glfw.make_context_current(window or None)
        if system and binding and system.binding() != binding:
            system.bind(binding)


@contextmanager
def _errors_raised() -> Iterator[None]:
    reporting, glfw.ERROR_REPORTING = glfw.ERROR_REPORTING, "raise"
    try:
        yield
    except glfw.GLFWError as error:
        raise crossbuf.Unsupported(f"No window could be opened: GLFW error {error}.") from None
    finally:
        glfw.ERROR_REPORTING = reporting


class Screen:
    """It is hidden until `reveal`. GLFW stays initialised, since the caller may use it too."""

    def __init__(self, title: str, size: tuple[int, int]) -> None:
        # It is called with the event's name and its values.
        self.listener: Callable[..., None] | None = None
        self._depth = 0
        self._title = title
        hints = {
            glfw.CONTEXT_VERSION_MAJOR: 3,
            glfw.CONTEXT_VERSION_MINOR: 3,
            glfw.OPENGL_PROFILE: glfw.OPENGL_CORE_PROFILE,
            glfw.VISIBLE: False,
            glfw.FOCUS_ON_SHOW: False,
            glfw.DEPTH_BITS: 0,
            glfw.STENCIL_BITS: 0,
        }
        with _errors_raised():
            glfw.init()
            with _callers_context_aside():
                glfw.default_window_hints()
                for hint, value in hints.items():
                    glfw.window_hint(hint, value)
                try:
                    self.handle = glfw.create_window(*size, title, None, None)
                finally:
                    glfw.default_window_hints()
                glfw.make_context_current(self.handle)
                # Waiting for the display would slow the caller's loop.
                glfw.swap_interval(0)
        for kind in _EVENTS:
            callback = partial(self._deliver, kind)
            getattr(glfw, f"set_{kind}_callback")(self.handle, callback)
        self._callback = weakref.ref(callback)

    def _deliver(self, kind: str, _window: object, *event: object) -> None:
        if self.listener:
            self.listener(kind, *event)

    @property
    def exists(self) -> bool:
        """The caller's `glfw.terminate` destroys every window. The only sign is that the callbacks go."""
        return self._callback() is not None

    @contextmanager
    def current(self) -> Iterator[None]:
        if self._depth:
            yield
            return
        with _callers_context_aside():
            glfw.make_context_current(self.handle)
            self._depth = 1
            try:
                yield
            finally:
                self._depth = 0

    def reveal(self, size: tuple[int, int] | None) -> None:
        if size:
            glfw.set_window_size(self.handle, *size)
        glfw.show_window(self.handle)

    def hide(self) -> None:
        self.listener = None
        if self.exists:
            glfw.hide_window(self.handle)

    def reset(self, title: str, size: tuple[int, int]) -> None:
        """Make a hidden window like a new one."""
        glfw.set_window_should_close(self.handle, False)
        if any(glfw.get_window_attrib(self.handle, state) for state in (glfw.MAXIMIZED, glfw.ICONIFIED)):
            glfw.restore_window(self.handle)
        glfw.set_window_size(self.handle, *size)
        self.set_title(title)

    def largest_size(self) -> tuple[int, int]:
        """Most of the monitor."""
        monitor = glfw.get_primary_monitor()
        width, height = glfw.get_monitor_workarea(monitor)[2:] if monitor else (1920, 1080)
        return width * 3 // 4, height * 3 // 4

    def pixels(self) -> tuple[int, int]:
        width, height = glfw.get_framebuffer_size(self.handle)
        return max(width, 1), max(height, 1)

    def to_pixels(self, x: float, y: float) -> tuple[float, float]:
        ratio = self.pixels()[0] / max(glfw.get_window_size(self.handle)[0], 1)
        return x * ratio, y * ratio

    def density(self) -> float:
        return float(glfw.get_window_content_scale(self.handle)[1])

    def set_title(self, title: str) -> None:
        if title != self._title:
            self._title = title
            glfw.set_window_title(self.handle, title)

    def present(self) -> None:
        glfw.swap_buffers(self.handle)

    def take_events(self) -> None:
        if self.exists:
            glfw.poll_events()

    @property
    def dismissed(self) -> bool:
        return not self.exists or bool(glfw.window_should_close(self.handle))

    def close(self) -> None:
        glfw.destroy_window(self.handle)

"""glfw's windows."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import glfw

from .._core.natives import GLFramebuffer

_WINDOW = ctypes.POINTER(glfw._GLFWwindow)
# A window is a bare pointer, and using a destroyed one crashes. But glfw keeps callbacks in dicts like this
# one, and removes a window's entry from each as it destroys the window.
_open_windows: dict[int, object] = {}
getattr(glfw, "_callback_repositories", []).append(_open_windows)


def native(obj: object) -> object:
    return GLFramebuffer(0) if isinstance(obj, _WINDOW) else None


def context(obj: object) -> object:
    return obj if isinstance(obj, _WINDOW) else None


def activate(obj: object) -> AbstractContextManager[None] | None:
    return _current(obj) if isinstance(obj, _WINDOW) else None


def watch(window: Any) -> Callable[[], bool]:
    key = ctypes.c_ulong.from_buffer_copy(window).value
    entry = _open_windows.setdefault(key, object())
    return lambda: _open_windows.get(key) is not entry


@contextmanager
def _current(window: object) -> Iterator[None]:
    previous = glfw.get_current_context()
    previous_is_gone, window_is_gone = watch(previous), watch(window)
    glfw.make_context_current(window)
    try:
        yield
    finally:
        if previous and not previous_is_gone():
            glfw.make_context_current(previous)
        elif not window_is_gone():
            glfw.make_context_current(None)

"""glfw's windows."""

import ctypes
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import glfw

from .._core.natives import GLFramebuffer

_WINDOW = ctypes.POINTER(glfw._GLFWwindow)


def native(obj: object) -> object:
    return GLFramebuffer(0) if isinstance(obj, _WINDOW) else None


def context(obj: object) -> object:
    return obj if isinstance(obj, _WINDOW) else None


def activate(obj: object) -> AbstractContextManager[None] | None:
    return _current(obj) if isinstance(obj, _WINDOW) else None


@contextmanager
def _current(window: object) -> Iterator[None]:
    previous = glfw.get_current_context()
    glfw.make_context_current(window)
    try:
        yield
    finally:
        glfw.make_context_current(previous)

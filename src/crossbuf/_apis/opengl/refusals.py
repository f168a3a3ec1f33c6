"""Learns whether a window system refused to make a context current, which toolkits do not always say.

EGL only records an error. GLX sends an X error, for which Xlib's default handler ends the process.
"""

import ctypes
import threading
from collections.abc import Callable
from functools import cache

from .systems import EGL, GLX, installed

_EGL_BAD_ACCESS = 0x3002


class _XErrorEvent(ctypes.Structure):
    _fields_ = (
        ("type", ctypes.c_int),
        ("display", ctypes.c_void_p),
        ("resource", ctypes.c_ulong),
        ("serial", ctypes.c_ulong),
        ("error_code", ctypes.c_ubyte),
    )


class _XErrorTrap:
    """The process has one handler, so the first thread to enter sets it, and the last puts it back."""

    def __init__(self) -> None:
        self._set_handler = ctypes.CDLL("libX11.so.6").XSetErrorHandler
        self._set_handler.argtypes, self._set_handler.restype = [ctypes.c_void_p], ctypes.c_void_p
        signature = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.POINTER(_XErrorEvent))
        self._handler = signature(lambda _, event: self._note(event.contents.error_code))
        self._before = None
        self._lock = threading.RLock()
        self._errors_by_thread: dict[int, list[int]] = {}

    def _note(self, code: int) -> int:
        self._errors_by_thread.get(threading.get_ident(), []).append(code)
        return 0

    def errors_of(self, call: Callable[[], None]) -> list[int]:
        thread = threading.get_ident()
        if thread in self._errors_by_thread:
            call()
            return self._errors_by_thread[thread]
        try:
            with self._lock:
                errors = self._errors_by_thread[thread] = []
                if len(self._errors_by_thread) == 1:
                    self._before = self._set_handler(self._handler)
            call()
            return errors
        finally:
            with self._lock:
                self._errors_by_thread.pop(thread, None)
                if not self._errors_by_thread:
                    self._set_handler(self._before)


@cache
def _trap() -> _XErrorTrap | None:
    return _XErrorTrap() if any(isinstance(system, GLX) for system in installed()) else None


def reports_an_error(make_current: Callable[[], None]) -> bool:
    """Call it, and say whether there was an X error, or EGL found the context in use on another thread."""
    egl = [system.calls for system in installed() if isinstance(system, EGL)]
    for calls in egl:
        calls.GetError()
    if (trap := _trap()) is None:
        make_current()
    elif trap.errors_of(make_current):
        return True
    return any(calls.GetError() == _EGL_BAD_ACCESS for calls in egl)

"""Puts the stand-ins of tests/windows/standin in the place of the system's libraries."""

import ctypes

from .libraries import build_library

_HIP = "amdhip64_6.dll"
_load = ctypes.CDLL
# Under this name cuda-bindings finds it too.
library = _load(str(build_library("nvcuda")))
library.standin_calls.restype = library.standin_violations.restype = ctypes.c_char_p


class _Hooked:
    def __init__(self, name):
        self._name = name

    def __getattr__(self, symbol):
        hook = getattr(library, f"hook_{symbol}", None)
        return hook or getattr(library if self._name == _HIP else _load(self._name), symbol)


def install():
    hooked = ("d3d12.dll", "dxgi.dll", "opengl32.dll", "vulkan-1.dll", _HIP)
    ctypes.CDLL = lambda name, *options, **more: (
        _Hooked(name) if name in hooked else _load(name, *options, **more)
    )


def calls():
    """Those since this was last asked, as for `violations`."""
    return library.standin_calls().decode().split()


def violations():
    return library.standin_violations().decode().splitlines()

"""Puts the stand-ins in the place of the system's libraries."""

import ctypes

from .libraries import BUILT

_load = ctypes.CDLL
library = _load(str(BUILT["gpu"]))
library.standin_calls.restype = library.standin_violations.restype = ctypes.c_char_p
# Each API's driver and compiler.
COMPUTE = {
    "cuda": (BUILT["nvcuda"], BUILT["nvrtc64_130_0"]),
    "hip": (BUILT["amdhip64_6"], BUILT["hiprtc0602"]),
}


class _Hooked:
    def __init__(self, name):
        self._name = name

    def __getattr__(self, symbol):
        hook = getattr(library, f"hook_{symbol}", None)
        return hook or getattr(_load(self._name), symbol)


def install():
    # Once loaded, they are found by name.
    for pair in COMPUTE.values():
        for path in pair:
            _load(str(path))
    hooked = ("d3d12.dll", "dxgi.dll", "opengl32.dll", "vulkan-1.dll")
    ctypes.CDLL = lambda name, *options, **more: (
        _Hooked(name) if name in hooked else _load(name, *options, **more)
    )


def calls():
    """Those since this was last asked, as for `violations`."""
    return library.standin_calls().decode().split()


def violations():
    """Of every API."""
    from .compute import CUDA, HIP

    return [*library.standin_violations().decode().splitlines(), *CUDA.violations(), *HIP.violations()]

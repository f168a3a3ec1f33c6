"""The CUDA and HIP stand-ins, for the parties of `tests.support`, which were written for Linux's."""

import ctypes
from types import SimpleNamespace

from tests.standins.streamed import Standin

from .standin import COMPUTE

HIP_MAJOR = 6
CUDA, HIP = (Standin(*COMPUTE[api]) for api in ("cuda", "hip"))
# This takes the place of `tests.standins.hip`.
hip_package = SimpleNamespace(ARCHITECTURE="gfx1030", load=lambda major: HIP)
_LINUX_NAMES = dict(
    zip((f"lib{name}.so.{HIP_MAJOR}" for name in ("amdhip64", "hiprtc")), COMPUTE["hip"], strict=True)
)


def answer_to_linux_names():
    load = ctypes.CDLL
    ctypes.CDLL = lambda name, *options, **more: load(str(_LINUX_NAMES.get(name, name)), *options, **more)


def reset():
    """Undo a test's options. A signal then runs only once it is waited for, so that a missing wait shows."""
    for standin in (CUDA, HIP):
        standin.reset()
        standin.set("lazy_signals", True)

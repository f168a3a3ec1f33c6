"""A strict stand-in for ArrayFire's unified library. README.md says what it enforces."""

import ctypes
import functools
from contextlib import suppress
from importlib.metadata import distribution
from pathlib import Path

from ..building import build_library

BACKENDS = {"cpu": 1, "cuda": 2, "opencl": 4}


@functools.cache
def _build() -> Path:
    sources = sorted(Path(__file__).parent.glob("*.c"))
    library = build_library("libaf.so.3", sources, ["-Wl,-Bsymbolic", "-ldl", "-lm"])
    # The Python packages look in $AF_PATH/lib.
    with suppress(FileExistsError):
        (library.parent / "lib").symlink_to(".")
    return library


def environment(backend: str = "cpu") -> dict[str, str]:
    """Return the variables under which ArrayFire's Python packages load the stand-in, on `backend`."""
    module = next(file for file in distribution("pyopencl").files if file.match("_cl.*.so"))
    return {
        "AF_PATH": str(_build().parent),
        "AF_STANDIN_BACKEND": str(BACKENDS[backend]),
        "AF_STANDIN_OPENCL": str(module.locate()),
    }


def count(what: str) -> int:
    """Count this process's live "handles" or "locks", or its "downloads" so far."""
    return getattr(ctypes.CDLL(str(_build())), f"standin_{what}")()

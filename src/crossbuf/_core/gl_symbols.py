"""Lets a compute driver find OpenGL, which on Linux several look for among the process's global symbols."""

import ctypes
import sys
from collections.abc import Iterable
from contextlib import suppress


def expose_gl(libraries: Iterable[str], symbols: Iterable[str]) -> list[str]:
    """Make the symbols of `libraries` global, and return the `symbols` that a driver still cannot find."""
    if sys.platform != "linux":
        return []
    for library in libraries:
        with suppress(OSError):
            ctypes.CDLL(library, ctypes.RTLD_GLOBAL)
    process = ctypes.CDLL(None)
    return [symbol for symbol in symbols if not hasattr(process, symbol)]

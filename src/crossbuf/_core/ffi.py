"""Tables of C functions, bound on first use."""

import ctypes
from collections.abc import Callable, Mapping
from typing import Any

import cffi

from .errors import Unsupported

ffi: Any = cffi.FFI()


def open_library(names: tuple[str, ...], remedy: str) -> Any:
    """The first of `names` that loads, as a `ctypes` library."""
    for name in names:
        try:
            return ctypes.CDLL(name)
        except OSError as error:
            failure = str(error)
    raise Unsupported(f"{names[0]} could not be loaded ({failure}). {remedy}")


def symbols_of(library: Any) -> Callable[[str], int]:
    return lambda name: ctypes.cast(getattr(library, name, 0), ctypes.c_void_p).value or 0


class Functions:
    """`signatures` maps a name without `prefix` to `"result(parameters)"`.

    Handles and addresses are declared `uintptr_t`, so that Python integers pass without a cast.
    """

    def __init__(self, prefix: str, signatures: Mapping[str, str], find: Callable[[str], int]) -> None:
        self._prefix = prefix
        self._signatures = signatures
        self._find = find

    def __getattr__(self, name: str) -> Any:
        if name not in self._signatures:
            raise AttributeError(name)
        pointer = self._find(self._prefix + name)
        if not pointer:
            raise Unsupported(f"The driver lacks {self._prefix}{name}.")
        function = ffi.cast(self._signatures[name].replace("(", "(*)(", 1), pointer)
        setattr(self, name, function)
        return function

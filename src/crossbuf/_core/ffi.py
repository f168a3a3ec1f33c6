"""Tables of C functions, bound on first use. cffi is slow to load, so `import crossbuf` leaves this out."""

import ctypes
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any

import cffi

from .errors import Unsupported

ffi: Any = cffi.FFI()
# These make a value for a driver to fill in, as `ffi.new` does, but without its two Python calls.
new_integer = partial(ffi._backend.newp, ffi.typeof("int *"))
new_handle = partial(ffi._backend.newp, ffi.typeof("uintptr_t *"))
memmove = ffi.cast("void (*)(void *, void *, size_t)", ctypes.cast(ctypes.memmove, ctypes.c_void_p).value)


def address(pointer: Any) -> int:
    return int(ffi.cast("uintptr_t", pointer))


def signature_of(function: Any) -> tuple[int, int] | None:
    """A C function's address and the size of its result, if it takes and gives nothing but integers."""
    if not isinstance(function, ffi.CData):
        return None
    size = _result_size(ffi.typeof(function))
    return None if size is None else (address(function), size)


@cache
def _result_size(function_type: Any) -> int | None:
    """In bytes, and negative for a signed integer."""
    result = function_type.result
    parameters = (kind for kind in function_type.args if kind.kind != "pointer")
    if function_type.ellipsis or not all(map(_is_integer, parameters)):
        return None
    if result.kind == "void":
        return 0
    if not _is_integer(result):
        return None
    return -int(ffi.sizeof(result)) if int(ffi.cast(result, -1)) < 0 else int(ffi.sizeof(result))


def _is_integer(kind: Any) -> bool:
    return kind.kind == "primitive" and kind.cname not in ("float", "double", "long double", "char")


def address_if_c_data(argument: Any) -> int | None:
    """`None` for what only cffi can pass, such as a list."""
    return address(argument) if isinstance(argument, ffi.CData) else None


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

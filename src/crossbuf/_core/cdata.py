"""cffi for C's own types. `ffi.py` can declare others, but its parser would double the import's time."""

from functools import partial
from typing import Any

import _cffi_backend

plain_ffi: Any = _cffi_backend.FFI()
# These make a value for a driver to fill in.
new_integer = partial(plain_ffi.new, plain_ffi.typeof("int *"))
new_handle = partial(plain_ffi.new, plain_ffi.typeof("uintptr_t *"))


_as_integer = partial(plain_ffi.cast, plain_ffi.typeof("uintptr_t"))


def address(pointer: Any) -> int:
    return int(_as_integer(pointer))

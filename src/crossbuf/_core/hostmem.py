"""Host memory as NumPy arrays."""

import ctypes
import errno
import mmap
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import Unsupported
from .layout import Bytes

PAGE = mmap.PAGESIZE
_pointer_at, _DATA_FIELD = ctypes.c_size_t.from_address, object.__basicsize__
_BYTE = np.dtype(np.uint8)
_MS_ASYNC = 1
if sys.platform != "win32":
    _msync = ctypes.CDLL(None, use_errno=True).msync
    _msync.argtypes = ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int


class _Interface:
    __slots__ = ("__array_interface__", "owner")

    def __init__(self, interface: dict[str, Any], owner: object) -> None:
        self.__array_interface__ = interface
        self.owner = owner


def array_at(
    address: int,
    shape: tuple[int, ...],
    dtype: np.dtype[Any] = _BYTE,
    strides: tuple[int, ...] | None = None,
    owner: object = None,
) -> NDArray[Any]:
    """An array over `address` that keeps `owner` alive. `dtype` must not be structured."""
    interface = {
        "version": 3,
        "data": (address, False),
        "shape": shape,
        "typestr": dtype.str,
        "strides": strides,
    }
    return np.asarray(_Interface(interface, owner))


def address_of(array: NDArray[Any]) -> int:
    """As `PyArray_DATA` reads it, in a fifth of the time that `array.ctypes.data` takes."""
    return _pointer_at(id(array) + _DATA_FIELD).value


def check_mapped(low: int, high: int) -> None:
    """Refuse addresses that would crash the process. Whose memory they are, nobody can tell."""
    if low == high:
        return
    mapped = PAGE <= low < high < 1 << 63
    if mapped and sys.platform != "win32":
        # This does nothing, but fails on a page that is not there.
        start = low - low % PAGE
        mapped = not _msync(start, high - start, _MS_ASYNC) or ctypes.get_errno() != errno.ENOMEM
    if not mapped:
        raise ValueError(
            f"The array reaches from {low:#x} to {high:#x}, which is not all this process's memory."
        )


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


def zeroed_pages(nbytes: int) -> Bytes:
    """Whole pages with at least `nbytes`, as drivers want for memory that they import."""
    size = round_up(nbytes or 1, PAGE)
    try:
        block = np.zeros(size + PAGE, np.uint8)
    except MemoryError:
        raise Unsupported(f"The host cannot allocate {nbytes:,} bytes.") from None
    start = -address_of(block) % PAGE
    return block[start : start + size]

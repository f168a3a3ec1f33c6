"""The Windows half of `oshandles`."""

import os
import sys
from typing import Any

from .errors import Unsupported
from .ffi import Functions, ffi, open_library, symbols_of

assert sys.platform == "win32"

import _winapi  # noqa: E402

SIGNATURES = {
    "CreateFileMappingW": "uintptr_t(intptr_t, uintptr_t, unsigned, unsigned, unsigned, uintptr_t)",
    "MapViewOfFile": "char *(uintptr_t, unsigned, unsigned, unsigned, size_t)",
    "UnmapViewOfFile": "int(char *)",
}
_PAGING_FILE = -1
_kernel32 = Functions("", SIGNATURES, symbols_of(open_library(("kernel32.dll",), "")))

close = _winapi.CloseHandle


def duplicate(value: int) -> int:
    process = _winapi.GetCurrentProcess()
    return _winapi.DuplicateHandle(process, value, process, 0, False, _winapi.DUPLICATE_SAME_ACCESS)


def check(value: int, kind: str, size: int) -> None:
    try:
        close(duplicate(value))
    except OSError as error:
        raise ValueError(f"Handle {value} is not open in this process ({error.strerror}).") from None
    if kind == "host":
        if not (view := _view(value, _winapi.FILE_MAP_READ, 0)):
            raise ValueError(f"Handle {value} is of the wrong kind: a host handle is a file mapping.")
        available = _winapi.VirtualQuerySize(int(ffi.cast("uintptr_t", view)))
        ffi.release(view)
        if size > available:
            raise ValueError(f"The handle's size, {size} bytes, is past its allocation of {available}.")


class _Offer:
    """A duplicate that stays in this process until its receiver takes it out."""

    def __init__(self, value: int) -> None:
        self._process, self._value = os.getpid(), duplicate(value)

    def detach(self) -> int:
        options = _winapi.DUPLICATE_SAME_ACCESS | _winapi.DUPLICATE_CLOSE_SOURCE
        try:
            sender = _winapi.OpenProcess(_winapi.PROCESS_DUP_HANDLE, False, self._process)
            try:
                return _winapi.DuplicateHandle(
                    sender, self._value, _winapi.GetCurrentProcess(), 0, False, options
                )
            finally:
                close(sender)
        except OSError as error:
            raise Unsupported(
                f"The handle cannot be taken from process {self._process}, which must still be running and "
                f"be this user's ({error.strerror})."
            ) from None


class _Delivered(int):
    """A duplicate that is already its receiver's."""

    def detach(self) -> int:
        return int(self)


def for_sending(value: int) -> Any:
    from multiprocessing.context import get_spawning_popen

    child: Any = get_spawning_popen()
    return _Offer(value) if child is None else _Delivered(child.duplicate_for_child(value))


def new_shared_memory(size: int) -> int:
    mapping = _kernel32.CreateFileMappingW(_PAGING_FILE, 0, _winapi.PAGE_READWRITE, *divmod(size, 1 << 32), 0)
    if not mapping:
        raise Unsupported(f"The host cannot allocate {size:,} shared bytes: {ffi.getwinerror()[1]}.")
    return int(mapping)


def _view(value: int, access: int, size: int) -> Any:
    view = _kernel32.MapViewOfFile(value, access, 0, 0, size)
    return view and ffi.gc(view, _kernel32.UnmapViewOfFile)


def map_shared_memory(value: int, size: int) -> Any:
    """An object with the buffer protocol, mapped for as long as it lives."""
    if not (view := _view(value, _winapi.FILE_MAP_WRITE, size)):
        raise Unsupported(f"The handle's memory cannot be mapped for writing: {ffi.getwinerror()[1]}.")
    return ffi.buffer(view, size)

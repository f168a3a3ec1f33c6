"""Calls into Direct3D 12 and DXGI through their vtables."""

import sys
import weakref
from functools import cache, partial
from typing import Any, Self
from uuid import UUID

from ..._core.errors import DriverError, Unsupported, null_handle
from ..._core.ffi import Functions, ffi, open_library, symbols_of
from ..._core.handles import WINDOWS
from .declarations import FUNCTIONS, HRESULTS, INTERFACES, STRUCTS

ffi.cdef(STRUCTS)

_REMOVALS = (0x887A0005, 0x887A0006, 0x887A0007, 0x887A0020)


@cache
def library(name: str) -> Functions:
    if not WINDOWS:
        raise Unsupported(f"Direct3D 12 needs Windows and its d3d12.dll, and this is {sys.platform}.")
    if ffi.sizeof("void *") != 8:
        raise Unsupported("crossbuf uses Direct3D 12 from 64-bit Python only.")
    return Functions(
        "", FUNCTIONS, symbols_of(open_library((name,), "Direct3D 12 needs Windows 10 or later."))
    )


def check(call: str, result: int) -> None:
    if result < 0:
        code = result & 0xFFFFFFFF
        meaning = f"0x{code:08X} {HRESULTS.get(code, '')}".rstrip()
        if code in _REMOVALS:
            meaning += ": the device was removed, so it must be made anew"
        raise DriverError("d3d12", call, code, meaning)


@cache
def iid(interface: str) -> Any:
    return ffi.new("uint8_t[16]", list(UUID(INTERFACES[interface].iid).bytes_le))


def struct(name: str, **members: Any) -> Any:
    return ffi.new(f"{name} *", members)


def received(call: str, function: Any, *arguments: object) -> int:
    """Make a call whose last parameter receives a pointer or a handle."""
    value = ffi.new("uintptr_t *")
    check(call, function(*arguments, value))
    if not value[0]:
        raise null_handle("d3d12", call)
    return int(value[0])


class Com:
    """An interface pointer, with the methods of `INTERFACES`. As a context manager it releases itself."""

    def __init__(self, interface: str, pointer: int) -> None:
        self.interface = interface
        self.pointer = pointer

    def __getattr__(self, name: str) -> Any:
        if name not in INTERFACES[self.interface].methods:
            raise AttributeError(name)
        slot, signature = INTERFACES[self.interface].methods[name]
        with_this = signature.replace("(", "(*)(uintptr_t, ", 1).replace(", )", ")")
        method = partial(ffi.cast(with_this, ffi.cast("void ***", self.pointer)[0][slot]), self.pointer)
        setattr(self, name, method)
        return method

    def call(self, name: str, *arguments: object) -> None:
        if (result := getattr(self, name)(*arguments)) < 0:
            check(f"{self.interface}::{name}", result)

    def receive(self, name: str, *arguments: object) -> int:
        return received(f"{self.interface}::{name}", getattr(self, name), *arguments)

    def create(self, name: str, interface: str, *arguments: object) -> "Com":
        """Call a method that ends with an interface's identifier and a pointer to receive it."""
        return Com(interface, self.receive(name, *arguments, iid(interface)))

    def described(self, structure: str) -> Any:
        description = struct(structure)
        self.GetDesc(description)
        return description

    def released_with(self, owner: object) -> Self:
        weakref.finalize(owner, self.Release).atexit = False
        return self

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.Release()


def reference(interface: str, pointer: int, name: str) -> Com:
    """A new reference to a user's object."""
    try:
        return Com(interface, pointer).create("QueryInterface", interface)
    except DriverError:
        raise ValueError(f"{name} is not an {interface}.") from None


def device_of(child: Com) -> int:
    with child.create("GetDevice", "ID3D12Device") as device:
        return device.pointer

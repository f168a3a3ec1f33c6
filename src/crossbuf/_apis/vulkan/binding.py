"""Calls into the Vulkan loader, and the structures that they take."""

import operator
import sys
from functools import cache, partial
from threading import get_ident
from typing import Any

from ..._core.cdata import plain_ffi
from ..._core.errors import DriverError, Unsupported, null_handle
from ..._core.ffi import Functions, ffi, open_library, symbols_of
from . import generated as c
from .generated import SIGNATURES, STRUCTS, STRUCTURE_TYPES

ffi.cdef(STRUCTS)
NULL = ffi.NULL

_LOADERS = {"win32": ("vulkan-1.dll",), "darwin": ("libvulkan.1.dylib", "libMoltenVK.dylib")}
_ERRORS = {
    c.ERROR_OUT_OF_HOST_MEMORY: "VK_ERROR_OUT_OF_HOST_MEMORY",
    c.ERROR_OUT_OF_DEVICE_MEMORY: "VK_ERROR_OUT_OF_DEVICE_MEMORY",
    c.ERROR_INITIALIZATION_FAILED: "VK_ERROR_INITIALIZATION_FAILED",
    c.ERROR_DEVICE_LOST: "VK_ERROR_DEVICE_LOST: the device was reset or removed, so it must be made anew",
    c.ERROR_MEMORY_MAP_FAILED: "VK_ERROR_MEMORY_MAP_FAILED",
    c.ERROR_INCOMPATIBLE_DRIVER: "VK_ERROR_INCOMPATIBLE_DRIVER",
    c.ERROR_TOO_MANY_OBJECTS: "VK_ERROR_TOO_MANY_OBJECTS",
    c.ERROR_FORMAT_NOT_SUPPORTED: "VK_ERROR_FORMAT_NOT_SUPPORTED",
    c.ERROR_INVALID_EXTERNAL_HANDLE: (
        "VK_ERROR_INVALID_EXTERNAL_HANDLE: the handle is of another kind, size, device or driver version"
    ),
}

# The threads that have called a driver, and so may still be inside it at exit.
calling_threads: set[int] = set()


@cache
def _loader() -> Functions:
    if ffi.sizeof("void *") != 8:
        raise Unsupported("crossbuf uses Vulkan from 64-bit Python only.")
    names = _LOADERS.get(sys.platform, ("libvulkan.so.1",))
    library = open_library(
        names, "Vulkan needs its loader and a driver: on Debian, libvulkan1 and your GPU's."
    )
    return Functions("vk", SIGNATURES, symbols_of(library))


def instance_functions(instance: int) -> Functions:
    vk = _loader()
    return Functions("vk", SIGNATURES, lambda name: vk.GetInstanceProcAddr(instance, name.encode()))


def device_functions(vk_instance: Functions, device: int) -> Functions:
    return Functions("vk", SIGNATURES, lambda name: vk_instance.GetDeviceProcAddr(device, name.encode()))


def check(call: str, code: int) -> None:
    if code < 0:
        raise DriverError("vulkan", call, code, _ERRORS.get(code, ""))


def call(vk: Functions, name: str, *arguments: object, refusal: str = "") -> None:
    """Where a driver is free to turn an import down, `refusal` is the reason given in place of an error."""
    calling_threads.add(get_ident())
    code = getattr(vk, name[2:])(*arguments)
    if refusal and code == c.ERROR_INVALID_EXTERNAL_HANDLE:
        raise Unsupported(refusal)
    check(name, code)


def create(vk: Functions, name: str, *arguments: object, refusal: str = "") -> int:
    """Make a call whose last parameter receives a handle."""
    handle = ffi.new("uint64_t *")
    call(vk, name, *arguments, handle, refusal=refusal)
    if not handle[0]:
        raise null_handle("vulkan", name)
    return int(handle[0])


def export_descriptor(vk: Functions, name: str, *arguments: object) -> int:
    """Make a call whose last parameter receives a file descriptor."""
    descriptor = ffi.new("int *", -1)
    call(vk, name, *arguments, descriptor)
    if descriptor[0] < 0:
        raise null_handle("vulkan", name)
    return int(descriptor[0])


def listed(function: Any, kind: str, *arguments: object) -> list[Any]:
    """The results of a function that is called once for their count, and again for them."""
    count = ffi.new("uint32_t *")
    function(*arguments, count, NULL)
    items = ffi.new(f"{kind}[]", count[0])
    function(*arguments, count, items)
    # A struct in an array does not keep the array alive, so each is copied.
    return [item if isinstance(item, int) else ffi.new(f"{kind} *", item) for item in items[0 : count[0]]]


def extension_names(function: Any, *arguments: object) -> set[str]:
    found = listed(function, "VkExtensionProperties", *arguments)
    return {ffi.string(extension.extensionName).decode() for extension in found}


def struct(name: str, *chain: Any, **members: Any) -> Any:
    """A pointer to a new structure, which keeps alive all that it points to.

    `chain` is linked through `pNext`, less any `None`. A list for a pointer member becomes an array.
    """
    pointer = plain_ffi.new(_pointer_type(name))
    kept: list[object] = [chain, members]
    if name in STRUCTURE_TYPES:
        pointer.sType = STRUCTURE_TYPES[name]
    last = pointer
    for link in filter(None, chain):
        last.pNext = last = link
    for member, value in members.items():
        if isinstance(value, list):
            value = plain_ffi.new(_array_type(name, member), value)
            kept.append(value)
        setattr(pointer, member, value)
    # This keeps `kept` alive with no Python code in a finalizer, where Ctrl-C would be lost.
    return plain_ffi.gc(pointer, partial(operator.is_, kept))


@cache
def _pointer_type(name: str) -> Any:
    return ffi.typeof(f"{name} *")


@cache
def _array_type(name: str, member: str) -> Any:
    """That of what a structure's pointer member points to."""
    return ffi.typeof(ffi.getctype(dict(ffi.typeof(name).fields)[member].type.item, "[]"))

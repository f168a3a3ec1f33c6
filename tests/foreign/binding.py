"""The structures of application.h, and its functions as called in this process."""

import ctypes
import functools
from ctypes import byref, c_bool, c_int, c_int32, c_uint32, c_uint64
from pathlib import Path

from tests.standins.building import build_library

SOURCES = Path(__file__).resolve().parent
TIMEOUT = 2


def _fields(kind: type, names: str) -> list[tuple[str, type]]:
    return [(name, kind) for name in names.split()]


class Handles(ctypes.Structure):
    _fields_ = (*_fields(c_uint64, "instance physical_device device queue"), ("queue_family", c_uint32))


class Recipe(ctypes.Structure):
    _fields_ = (
        *_fields(c_uint64, "nbytes offset row_pitch allocation_size"),
        *_fields(c_uint32, "format width height depth tiling usage handle_type"),
        *_fields(c_int32, "memory_type fd"),
        *_fields(c_bool, "dedicated host_visible"),
    )


class Created(ctypes.Structure):
    _fields_ = (
        *_fields(c_uint64, "buffer image memory mapped allocation_size offset row_pitch"),
        *_fields(c_uint32, "memory_type usage"),
        ("fd_taken", c_bool),
    )


class Transfer(ctypes.Structure):
    _fields_ = (
        *_fields(c_uint64, "buffer image wait signal wait_value signal_value offset nbytes ballast"),
        *_fields(c_uint32, "width height depth layout_before layout_after acquire_from release_to"),
        *_fields(c_uint32, "direction repeats ballast_fills"),
        *_fields(c_bool, "barrier holds_depth"),
    )


class Description(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char * 256), *_fields(ctypes.c_uint8 * 16, "device_uuid driver_uuid"))


class VulkanError(Exception):
    """A call gave `code`, a VkResult, instead of success."""

    def __init__(self, code: int) -> None:
        super().__init__(f"VkResult {code}")
        self.code = code


def check(code: int) -> None:
    if code:
        raise VulkanError(code)


@functools.cache
def library() -> ctypes.CDLL:
    return ctypes.CDLL(str(build_library("libapplication.so", [SOURCES / "application.c"], ["-lvulkan"])))


class LocalCalls:
    """One method for each function; `peer.RemoteCalls` has the same ones."""

    def __init__(self, handles: Handles) -> None:
        self.handles = handles

    @classmethod
    def open(cls, api_version: int, name: str, extensions: str, features: str) -> "LocalCalls":
        handles = Handles()
        texts = name.encode(), extensions.encode(), features.encode()
        check(library().app_open(api_version, *texts, byref(handles)))
        return cls(handles)

    def close(self) -> None:
        library().app_close(byref(self.handles))

    def describe(self) -> Description:
        library().app_describe(byref(self.handles), byref(description := Description()))
        return description

    def create(self, recipe: Recipe) -> Created:
        self._call("create", byref(recipe), byref(created := Created()))
        return created

    def destroy(self, created: Created) -> None:
        library().app_destroy(byref(self.handles), byref(created))

    def export(self, memory: int, handle_type: int) -> int:
        self._call("export", memory, handle_type, byref(fd := c_int()))
        return fd.value

    def submit(self, transfer: Transfer, data: bytes) -> int:
        self._call("submit", byref(transfer), data, byref(job := c_uint64()))
        return job.value

    def finish(self, job: int, timeout_ns: int, nbytes: int) -> bytes:
        data = ctypes.create_string_buffer(nbytes)
        check(library().app_finish(c_uint64(job), c_uint64(timeout_ns), data))
        return data.raw

    def create_semaphore(self, timeline: bool, initial: int, exportable: bool) -> int:
        self._call("create_semaphore", timeline, initial, exportable, byref(semaphore := c_uint64()))
        return semaphore.value

    def destroy_semaphore(self, semaphore: int) -> None:
        library().app_destroy_semaphore(byref(self.handles), c_uint64(semaphore))

    def import_semaphore(self, semaphore: int, fd: int) -> None:
        self._call("import_semaphore", semaphore, fd)

    def export_semaphore(self, semaphore: int) -> int:
        self._call("export_semaphore", semaphore, byref(fd := c_int()))
        return fd.value

    def signal(self, semaphore: int, value: int) -> None:
        self._call("signal", semaphore, value)

    def wait(self, semaphore: int, value: int, timeout_ns: int) -> None:
        self._call("wait", semaphore, value, timeout_ns)

    def value(self, semaphore: int) -> int:
        self._call("value", semaphore, byref(value := c_uint64()))
        return value.value

    def _call(self, name: str, *arguments: object) -> None:
        widened = [c_uint64(item) if isinstance(item, int) else item for item in arguments]
        check(getattr(library(), f"app_{name}")(byref(self.handles), *widened))

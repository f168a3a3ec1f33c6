"""The shared logic's calls, on HIP's runtime."""

import threading
from functools import cache
from typing import Any

import cffi
import numpy as np

from ..._arrays import dlpack
from ..._core import handles
from ..._core.cdata import address, new_integer
from ..._core.errors import DriverError, Error, Unsupported, null_handle
from ..._core.ffi import Functions, ffi, symbols_of
from ..._core.hostmem import array_at
from ..._core.operations import Call, Cell
from ..streamed import driver as shared
from ..streamed.capture import CAPTURE_ERRORS, capturing
from ..streamed.driver import ArrayShape, Place
from . import declarations as c
from . import faults
from .libraries import open_runtime

_CHANNEL_KINDS = {
    "i": c.hipChannelFormatKindSigned,
    "u": c.hipChannelFormatKindUnsigned,
    "f": c.hipChannelFormatKindFloat,
}


def _checked(name: str) -> Any:
    def checked(self: "HipDriver", *arguments: object) -> None:
        if code := getattr(self.hip, name)(*arguments):
            raise self.failure(name, code)

    return checked


def _semaphore_operation(verb: str) -> Any:
    name, structure = f"{verb}ExternalSemaphoresAsync", f"hipExternalSemaphore{verb}Params *"

    def queue(self: "HipDriver", semaphore: int, value: int, stream: int) -> None:
        parameters = self.new(structure)
        parameters.params.fence.value = value
        self.call(name, [semaphore], parameters, 1, stream)

    return queue


class HipDriver(shared.Driver):
    api, title, prefix = "hip", "HIP", "hip"
    dlpack_device = dlpack.ROCM
    # The handle 1 means the same only from HIP 6.2.
    default_stream = 0
    launch_function = "ModuleLaunchKernel"
    ordinal_attribute = c.HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL

    def __init__(self, library: Any) -> None:
        self.library = library
        find, version = symbols_of(library), ffi.new("int *")
        Functions("hip", c.signatures(5), find).RuntimeGetVersion(version)
        self.major, self.minor, self.patch = (
            version[0] // 10**7,
            version[0] // 10**5 % 100,
            version[0] % 10**5,
        )
        self.release = self.major, self.minor
        if not (5, 7) <= self.release < (8, 0):
            raise Unsupported(
                f"HIP {self.major}.{self.minor} is installed, and crossbuf knows the structures of "
                "HIP 5.7, 6 and 7 only. Install one of those."
            )
        self.hip = self.functions = Functions("hip", c.signatures(self.major), find)
        self.imports_images = self.major > 5 and bool(find("hip" + c.IMPORT_IMAGE))
        types: Any = cffi.FFI()
        types.cdef(c.structures(self.major))
        self._types, self.new = types, types.new
        self._memory_types = c.memory_types(self.major)
        self.query_spoils_capture = faults.QUERY_SPOILS_LATER_CAPTURE.affects(self)

    def forget_error(self) -> None:
        # Else torch's next check would find the error, and take it for its own.
        self.hip.GetLastError()

    def failure(self, name: str, code: int) -> Error:
        self.forget_error()
        if code in CAPTURE_ERRORS:
            return capturing(self.title, f"The driver refuses hip{name}")
        return DriverError("hip", "hip" + name, code, ffi.string(self.hip.GetErrorName(code)).decode())

    def call(self, name: str, *arguments: object) -> None:
        if code := getattr(self.hip, name)(*arguments):
            raise self.failure(name, code)

    def _attempt(self, name: str, *arguments: object) -> int:
        """The code of a call whose failure is an answer, and no error."""
        if code := getattr(self.hip, name)(*arguments):
            self.forget_error()
        return int(code)

    def create(self, name: str, *arguments: object) -> int:
        """The handle or pointer that the function gives through its first parameter, which is not null."""
        result = ffi.new("uintptr_t *")
        if code := getattr(self.hip, name)(result, *arguments):
            raise self.failure(name, code)
        if not result[0]:
            raise null_handle("hip", "hip" + name)
        return int(result[0])

    def integer(self, name: str, *arguments: object) -> int:
        result = new_integer()
        if code := getattr(self.hip, name)(result, *arguments):
            raise self.failure(name, code)
        return int(result[0])

    synchronize_device = _checked("DeviceSynchronize")
    synchronize = _checked("StreamSynchronize")
    wait_for_event = _checked("StreamWaitEvent")
    free = _checked("Free")
    free_host = _checked("HostFree")
    register_host = _checked("HostRegister")
    unregister_host = _checked("HostUnregister")
    destroy_array = _checked("ArrayDestroy")
    fill = _checked("MemsetD8Async")
    unregister = _checked("GraphicsUnregisterResource")
    destroy_import = _checked("DestroyExternalMemory")
    destroy_levels = _checked("MipmappedArrayDestroy")
    destroy_semaphore = _checked("DestroyExternalSemaphore")
    wait_for_semaphore = _semaphore_operation("Wait")
    signal_semaphore = _semaphore_operation("Signal")

    def _ask_of_devices(self, name: str) -> int:
        try:
            return self.integer(name)
        except DriverError as error:
            raise Unsupported(
                f"HIP has no usable device: {error}. Check `rocminfo` (on Windows, `hipInfo`), "
                "HIP_VISIBLE_DEVICES, and that you may open /dev/kfd."
            ) from error

    def device_count(self) -> int:
        return self._ask_of_devices("GetDeviceCount")

    def current_device(self) -> int:
        return self._ask_of_devices("GetDevice")

    def device_of_stream(self, stream: int) -> int:
        device = ffi.new("int *")
        self.call("StreamGetDevice", stream, device)
        return int(device[0])

    def is_capturing(self, stream: int) -> bool:
        status = ffi.new("int *")
        code = self._attempt("StreamIsCapturing", stream, status)
        return code in CAPTURE_ERRORS if code else bool(status[0])

    def exchange_capture_mode(self, mode: int) -> int:
        exchanged = ffi.new("int *", mode)
        self._attempt("ThreadExchangeStreamCaptureMode", exchanged)
        return int(exchanged[0])

    def new_stream(self) -> int:
        return self.create("StreamCreateWithFlags", c.hipStreamNonBlocking)

    def new_event(self) -> int:
        return self.create("EventCreateWithFlags", c.hipEventDisableTiming)

    def allocate(self, size: int) -> int:
        return self.create("Malloc", size)

    def allocate_host(self, size: int, flags: int) -> int:
        return self.create("HostMalloc", size, flags)

    def device_address(self, host: int) -> int:
        return self.create("HostGetDevicePointer", host, 0)

    def check_arrays(self) -> None:
        if faults.IMAGE_COPY_IGNORES_OFFSET.affects(self):
            raise Unsupported(str(faults.IMAGE_COPY_IGNORES_OFFSET))

    def new_array(self, shape: ArrayShape) -> int:
        self.check_arrays()
        description = self.new("HIP_ARRAY3D_DESCRIPTOR *", {"Format": shared.ARRAY_FORMATS[shape.element]})
        shared.describe_array(description, shape)
        return self.create("Array3DCreate", description)

    def shape_of_array(self, array: int) -> ArrayShape | None:
        description = self.new("HIP_ARRAY3D_DESCRIPTOR *")
        failed = self._attempt("Array3DGetDescriptor", description, array)
        return None if failed else shared.described_shape(description)

    def size_of_allocation(self, address: int) -> int | None:
        size = ffi.new("size_t *")
        return None if self._attempt("MemGetAddressRange", ffi.new("uintptr_t *"), size, address) else size[0]

    def copy_bytes(self, source: Place, target: Place, size: int, stream: int) -> None:
        self.call("MemcpyAsync", target.handle, source.handle, size, c.hipMemcpyDefault, stream)

    def describe_copy(self, fields: dict[str, Any], source_kind: str, target_kind: str) -> Any:
        copy, types = self.new("HIP_MEMCPY3D *", fields), self._memory_types
        copy.srcMemoryType, copy.dstMemoryType = types[source_kind], types[target_kind]
        # See `faults.PINNED_TARGET_MISREAD`.
        copy.dstDevice = copy.dstDevice or copy.dstHost
        return copy

    def field_of_copy(self, copy: Any, name: str) -> Cell:
        return array_at(address(self._types.addressof(copy, name)), (), np.dtype(np.uint64), owner=copy)

    def copy_box(self, copy: Any, stream: int) -> None:
        self.call("DrvMemcpy3DAsync", copy, stream)

    def copying_box(self, copy: Any, stream: int) -> Call:
        return self.checked("DrvMemcpy3DAsync", copy, stream)

    def copying_bytes(self, target: Cell, source: Cell, size: int, stream: int) -> Call:
        return self.checked("MemcpyAsync", target, source, size, c.hipMemcpyDefault, stream)

    def register_buffer(self, name: int) -> int:
        return self.create("GraphicsGLRegisterBuffer", name, 0)

    def register_image(self, name: int, target: int) -> int:
        # See `faults.REGISTER_FLAGS_MISREAD`.
        return self.create("GraphicsGLRegisterImage", name, target, 0)

    def _import(self, what: str, fields: dict[str, int], handle: handles.Handle) -> int:
        description = self.new(f"hipExternal{what}HandleDesc *", fields)
        # HIP takes over no descriptor, so it needs no duplicate.
        shared.describe_handle(description, handle.kind, handle.value)
        return self.create(f"ImportExternal{what}", description)

    def import_memory(self, handle: handles.Handle) -> int:
        flags = c.hipExternalMemoryDedicated if handle.dedicated else 0
        fields = {"type": shared.MEMORY_TYPES[handle.kind], "size": handle.size, "flags": flags}
        return self._import("Memory", fields, handle)

    def imported_buffer(self, imported: int, offset: int, size: int) -> int:
        description = self.new("hipExternalMemoryBufferDesc *", {"offset": offset, "size": size})
        return self.create("ExternalMemoryGetMappedBuffer", imported, description)

    def imported_levels(self, imported: int, offset: int, shape: ArrayShape, drawn_to: bool) -> int:
        bits = [8 * int(shape.element[1]) if channel < shape.channels else 0 for channel in range(4)]
        format = [*bits, _CHANNEL_KINDS[shape.element[0]]]
        fields = {"offset": offset, "formatDesc": format, "extent": shape[:3], "numLevels": 1}
        return self.create(
            c.IMPORT_IMAGE, imported, self.new("hipExternalMemoryMipmappedArrayDesc *", fields)
        )

    def first_level(self, levels: int) -> int:
        return self.create("MipmappedArrayGetLevel", levels, 0)

    def import_semaphore(self, handle: handles.Handle) -> int:
        return self._import("Semaphore", {"type": shared.SEMAPHORE_TYPES[handle.kind]}, handle)


@cache
def _load() -> HipDriver:
    return HipDriver(open_runtime())


_loading = threading.Lock()


@cache
def load() -> HipDriver:
    """Threads that come here together get one driver."""
    with _loading:
        return _load()

"""The shared logic's calls, on `cuda-bindings`. Those of a hand-over go straight to the driver."""

from typing import Any

import numpy as np

from ..._arrays import dlpack
from ..._core import handles
from ..._core.cdata import new_integer
from ..._core.errors import Error
from ..._core.ffi import Functions
from ..._core.hostmem import array_at
from ..._core.operations import Call, Cell
from ..streamed import driver as shared
from ..streamed.capture import CAPTURE_ERRORS
from ..streamed.driver import ArrayShape, Opaque, Place
from .binding import call, create, cu, failure, initialise

_LINEAR_COPIES = {
    ("Host", "Device"): cu.cuMemcpyHtoDAsync,
    ("Device", "Host"): cu.cuMemcpyDtoHAsync,
    ("Device", "Device"): cu.cuMemcpyDtoDAsync,
}
_MEMORY_TYPES = {
    kind: getattr(cu.CUmemorytype, f"CU_MEMORYTYPE_{kind.upper()}") for kind in ("Host", "Device", "Array")
}
_CAPTURE_MODES = {int(mode): mode for mode in cu.CUstreamCaptureMode}


# Warm calls reach these by their addresses. `cuGetProcAddress` gives each as it was in this version of CUDA.
_VERSION = 12000
SIGNATURES = {
    "CtxGetCurrent": "int(void *)",
    "CtxGetDevice": "int(int *)",
    "CtxPushCurrent": "int(uintptr_t)",
    "CtxPopCurrent": "int(void *)",
    "PointerGetAttribute": "int(void *, unsigned, uint64_t)",
    "StreamIsCapturing": "int(uintptr_t, void *)",
    "StreamQuery": "int(uintptr_t)",
    "ThreadExchangeStreamCaptureMode": "int(void *)",
    "EventRecord": "int(uintptr_t, uintptr_t)",
    "EventQuery": "int(uintptr_t)",
    "SurfObjectCreate": "int(void *, uintptr_t)",
    "SurfObjectDestroy": "int(uint64_t)",
    "GraphicsMapResources": "int(unsigned, uintptr_t, uintptr_t)",
    "GraphicsUnmapResources": "int(unsigned, uintptr_t, uintptr_t)",
    "GraphicsResourceGetMappedPointer": "int(void *, size_t *, uintptr_t)",
    "GraphicsSubResourceGetMappedArray": "int(void *, uintptr_t, unsigned, unsigned)",
    "SignalExternalSemaphoresAsync": "int(void *, void *, unsigned, uintptr_t)",
    "WaitExternalSemaphoresAsync": "int(void *, void *, unsigned, uintptr_t)",
    "MemcpyDtoDAsync": "int(uint64_t, uint64_t, size_t, uintptr_t)",
    "Memcpy3DAsync": "int(uintptr_t, uintptr_t)",
    "LaunchKernel": f"int(uintptr_t, {'unsigned, ' * 7}uintptr_t, uintptr_t, uintptr_t)",
}


def _find(name: str) -> int:
    return int(call(cu.cuGetProcAddress, name.encode(), _VERSION, 0)[0])


def _checked(function: Any) -> Any:
    def checked(*arguments: object) -> None:
        if code := function(*arguments)[0]:
            raise failure(function, code)

    return staticmethod(checked)


def _array_description(shape: ArrayShape, flags: int = 0) -> Any:
    description = cu.CUDA_ARRAY3D_DESCRIPTOR()
    shared.describe_array(description, shape)
    description.Format = cu.CUarray_format(shared.ARRAY_FORMATS[shape.element])
    description.Flags = flags | cu.CUDA_ARRAY3D_SURFACE_LDST
    return description


def _import(function: Any, description: Any, handle: handles.Handle) -> Opaque:
    with handles.consumed(handle) as value:
        shared.describe_handle(description, handle.kind, value)
        return create(function, description)


def _semaphore_operation(function: Any, new_parameters: Any) -> Any:
    def queue(semaphore: Opaque, value: int, stream: int) -> None:
        parameters = new_parameters()
        if value:
            parameters.params.fence.value = value
        if code := function([semaphore], [parameters], 1, stream)[0]:
            raise failure(function, code)

    return staticmethod(queue)


class CudaDriver(shared.Driver):
    api, title, prefix = "cuda", "CUDA", "cu"
    dlpack_device = dlpack.CUDA
    default_stream = shared.LEGACY_STREAM
    functions = Functions("cu", SIGNATURES, _find)
    launch_function = "LaunchKernel"
    ordinal_attribute = int(cu.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)

    synchronize_device = _checked(cu.cuCtxSynchronize)
    synchronize = _checked(cu.cuStreamSynchronize)
    copy_box = _checked(cu.cuMemcpy3DAsync)
    wait_for_event = _checked(cu.cuStreamWaitEvent)
    free = _checked(cu.cuMemFree)
    free_host = _checked(cu.cuMemFreeHost)
    register_host = _checked(cu.cuMemHostRegister)
    unregister_host = _checked(cu.cuMemHostUnregister)
    destroy_array = _checked(cu.cuArrayDestroy)
    fill = _checked(cu.cuMemsetD8Async)
    unregister = _checked(cu.cuGraphicsUnregisterResource)
    destroy_import = _checked(cu.cuDestroyExternalMemory)
    destroy_levels = _checked(cu.cuMipmappedArrayDestroy)
    destroy_semaphore = _checked(cu.cuDestroyExternalSemaphore)
    wait_for_semaphore = _semaphore_operation(
        cu.cuWaitExternalSemaphoresAsync, cu.CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS
    )
    signal_semaphore = _semaphore_operation(
        cu.cuSignalExternalSemaphoresAsync, cu.CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS
    )

    def failure(self, name: str, code: int) -> Error:
        known = code in iter(cu.CUresult)
        return failure(getattr(cu, "cu" + name), cu.CUresult(code) if known else code)

    def device_count(self) -> int:
        initialise()
        return int(call(cu.cuDeviceGetCount))

    def current_device(self) -> int:
        initialise()
        device = new_integer()
        return 0 if self.functions.CtxGetDevice(device) else int(device[0])

    def device_of_stream(self, stream: int) -> int:
        call(cu.cuCtxPushCurrent, call(cu.cuStreamGetCtx, stream))
        try:
            return int(call(cu.cuCtxGetDevice))
        finally:
            call(cu.cuCtxPopCurrent)

    def is_capturing(self, stream: int) -> bool:
        code, status = cu.cuStreamIsCapturing(stream)
        return int(code) in CAPTURE_ERRORS if code else bool(status)

    def exchange_capture_mode(self, mode: int) -> int:
        code, previous = cu.cuThreadExchangeStreamCaptureMode(_CAPTURE_MODES[mode])
        return mode if code else int(previous)

    def new_stream(self) -> int:
        return int(create(cu.cuStreamCreate, cu.CUstream_flags.CU_STREAM_NON_BLOCKING))

    def new_event(self) -> int:
        return int(create(cu.cuEventCreate, cu.CUevent_flags.CU_EVENT_DISABLE_TIMING))

    def allocate(self, size: int) -> int:
        return int(create(cu.cuMemAlloc, size))

    def allocate_host(self, size: int, flags: int) -> int:
        return int(create(cu.cuMemHostAlloc, size, flags))

    def device_address(self, host: int) -> int:
        return int(create(cu.cuMemHostGetDevicePointer, host, 0))

    def new_array(self, shape: ArrayShape) -> Opaque:
        return create(cu.cuArray3DCreate, _array_description(shape))

    def shape_of_array(self, array: Opaque) -> ArrayShape | None:
        code, description = cu.cuArray3DGetDescriptor(array)
        return None if code else shared.described_shape(description)

    def size_of_allocation(self, address: int) -> int | None:
        code, _, size = cu.cuMemGetAddressRange(address)
        return None if code else int(size)

    def copy_bytes(self, source: Place, target: Place, size: int, stream: int) -> None:
        function = _LINEAR_COPIES[source.kind, target.kind]
        if code := function(target.handle, source.handle, size, stream)[0]:
            raise failure(function, code)

    def describe_copy(self, fields: dict[str, Any], source_kind: str, target_kind: str) -> Opaque:
        copy = cu.CUDA_MEMCPY3D()
        copy.srcMemoryType, copy.dstMemoryType = _MEMORY_TYPES[source_kind], _MEMORY_TYPES[target_kind]
        for name, value in fields.items():
            setattr(copy, name, value)
        return copy

    def field_of_copy(self, copy: Opaque, name: str) -> Cell:
        return array_at(getattr(copy, name).getPtr(), (), np.dtype(np.uint64), owner=copy)

    def copying_box(self, copy: Opaque, stream: int) -> Call:
        return self.checked("Memcpy3DAsync", copy.getPtr(), stream)

    def copying_bytes(self, target: Cell, source: Cell, size: int, stream: int) -> Call:
        return self.checked("MemcpyDtoDAsync", target, source, size, stream)

    def destroy_surface(self, surface: int) -> None:
        if code := self.functions.SurfObjectDestroy(surface):
            raise self.failure("SurfObjectDestroy", code)

    def array_for_users(self, array: int) -> Opaque:
        return cu.CUarray(array)

    def register_buffer(self, name: int) -> int:
        return int(create(cu.cuGraphicsGLRegisterBuffer, name, 0))

    def register_image(self, name: int, target: int) -> int:
        flags = cu.CUgraphicsRegisterFlags.CU_GRAPHICS_REGISTER_FLAGS_SURFACE_LDST
        return int(create(cu.cuGraphicsGLRegisterImage, name, target, flags))

    def import_memory(self, handle: handles.Handle) -> Opaque:
        description = cu.CUDA_EXTERNAL_MEMORY_HANDLE_DESC()
        description.type = cu.CUexternalMemoryHandleType(shared.MEMORY_TYPES[handle.kind])
        description.size = handle.size
        description.flags = cu.CUDA_EXTERNAL_MEMORY_DEDICATED if handle.dedicated else 0
        return _import(cu.cuImportExternalMemory, description, handle)

    def imported_buffer(self, imported: Opaque, offset: int, size: int) -> int:
        description = cu.CUDA_EXTERNAL_MEMORY_BUFFER_DESC()
        description.offset, description.size = offset, size
        return int(create(cu.cuExternalMemoryGetMappedBuffer, imported, description))

    def imported_levels(self, imported: Opaque, offset: int, shape: ArrayShape, drawn_to: bool) -> Opaque:
        array = _array_description(shape, cu.CUDA_ARRAY3D_COLOR_ATTACHMENT if drawn_to else 0)
        description = cu.CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC()
        description.offset, description.arrayDesc, description.numLevels = offset, array, 1
        return create(cu.cuExternalMemoryGetMappedMipmappedArray, imported, description)

    def first_level(self, levels: Opaque) -> Opaque:
        return create(cu.cuMipmappedArrayGetLevel, levels, 0)

    def import_semaphore(self, handle: handles.Handle) -> Opaque:
        description = cu.CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC()
        description.type = cu.CUexternalSemaphoreHandleType(shared.SEMAPHORE_TYPES[handle.kind])
        return _import(cu.cuImportExternalSemaphore, description, handle)


DRIVER = CudaDriver()

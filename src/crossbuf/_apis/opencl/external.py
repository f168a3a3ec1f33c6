"""OpenCL's part in the `external` route: `cl_khr_external_memory` for buffers, and binary semaphores."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import pyopencl as cl

from ..._core import handles
from ..._core.errors import DriverError, Unsupported
from ..._core.external import ExternalSharing, Point, Semaphore, is_tiled
from ..._core.ffi import ffi
from ..._core.handles import Handle
from ..._core.layout import Layout
from ..._core.lease import Lease
from ..._core.memory import Memory, closed_on_failure
from .binding import CL_MEM_READ_WRITE, EVENTS, calls, create, extension_calls
from .memory import Buffer, check_reach, counted
from .queues import Queue

if TYPE_CHECKING:
    from .context import CLContext

EXTENSION_SIGNATURES = {
    "EnqueueAcquireExternalMemObjectsKHR": f"int(uintptr_t, unsigned, uintptr_t *, {EVENTS})",
    "EnqueueReleaseExternalMemObjectsKHR": f"int(uintptr_t, unsigned, uintptr_t *, {EVENTS})",
    "CreateSemaphoreWithPropertiesKHR": "uintptr_t(uintptr_t, uint64_t *, int *)",
    "EnqueueWaitSemaphoresKHR": f"int(uintptr_t, unsigned, uintptr_t *, uint64_t *, {EVENTS})",
    "EnqueueSignalSemaphoresKHR": f"int(uintptr_t, unsigned, uintptr_t *, uint64_t *, {EVENTS})",
    "ReleaseSemaphoreKHR": "int(uintptr_t)",
}
CL_SEMAPHORE_TYPE_BINARY_KHR = 1
CL_SEMAPHORE_TYPE_KHR = 0x203D
CL_DEVICE_SEMAPHORE_IMPORT_HANDLE_TYPES_KHR = 0x204D
CL_DEVICE_EXTERNAL_MEMORY_IMPORT_HANDLE_TYPES_KHR = 0x204F
# CL_MEM_ and CL_SEMAPHORE_DEVICE_HANDLE_LIST_KHR, which older headers name otherwise.
_MEMORY_DEVICES = 0x2051
_SEMAPHORE_DEVICES = 0x2053
CL_SEMAPHORE_HANDLE_OPAQUE_FD_KHR = 0x2055
CL_SEMAPHORE_HANDLE_OPAQUE_WIN32_KHR = 0x2056
CL_SEMAPHORE_HANDLE_OPAQUE_WIN32_KMT_KHR = 0x2057
CL_EXTERNAL_MEMORY_HANDLE_OPAQUE_FD_KHR = 0x2060
CL_EXTERNAL_MEMORY_HANDLE_OPAQUE_WIN32_KHR = 0x2061
CL_EXTERNAL_MEMORY_HANDLE_OPAQUE_WIN32_KMT_KHR = 0x2062
CL_EXTERNAL_MEMORY_HANDLE_DMA_BUF_KHR = 0x2067

_MEMORY_TYPES = {
    "opaque-fd": CL_EXTERNAL_MEMORY_HANDLE_OPAQUE_FD_KHR,
    "opaque-win32": CL_EXTERNAL_MEMORY_HANDLE_OPAQUE_WIN32_KHR,
    handles.KMT: CL_EXTERNAL_MEMORY_HANDLE_OPAQUE_WIN32_KMT_KHR,
    handles.DMA_BUF: CL_EXTERNAL_MEMORY_HANDLE_DMA_BUF_KHR,
}
_SEMAPHORE_TYPES = {
    "binary-fd": CL_SEMAPHORE_HANDLE_OPAQUE_FD_KHR,
    "binary-win32": CL_SEMAPHORE_HANDLE_OPAQUE_WIN32_KHR,
    handles.BINARY_KMT: CL_SEMAPHORE_HANDLE_OPAQUE_WIN32_KMT_KHR,
}


class _Imported(Buffer):
    # The extension allows no use between a release and the next acquire.
    stable = False

    def close(self) -> None:
        if self.acquired and self.data is not None and not self.context.lost:
            with suppress(DriverError):
                self.context.external.release([self], self.context.default_queue, None)
        super().close()


class CLExternalSharing(ExternalSharing):
    def __init__(self, context: "CLContext") -> None:
        self._context = context
        self._calls = extension_calls(context.cl_device.platform, EXTENSION_SIGNATURES)
        self.lack = f"{context} lacks cl_khr_external_memory"
        self.semaphore_lack = f"{context} lacks cl_khr_external_semaphore for opaque handles"
        if "cl_khr_external_memory" in context.extensions:
            self.memory_imports = self._offered(
                CL_DEVICE_EXTERNAL_MEMORY_IMPORT_HANDLE_TYPES_KHR, _MEMORY_TYPES
            )
        if "cl_khr_external_semaphore" in context.extensions:
            self.semaphore_imports = self._offered(
                CL_DEVICE_SEMAPHORE_IMPORT_HANDLE_TYPES_KHR, _SEMAPHORE_TYPES
            )

    def _offered(self, query: int, types: dict[str, int]) -> tuple[str, ...]:
        """A runtime may accept a type that it does not list, and then share nothing."""
        found = ffi.new("unsigned[32]")
        calls.GetDeviceInfo(self._context.cl_device.int_ptr, query, ffi.sizeof(found), found, ffi.NULL)
        here = (kind for kind in types if (kind in handles.FD_KINDS) != handles.WINDOWS)
        return tuple(kind for kind in here if types[kind] in list(found))

    def _only_here(self, key: int) -> list[int]:
        return [key, self._context.cl_device.int_ptr, 0]

    def import_memory(self, handle: Handle, layout: Layout, queue: Queue) -> Memory:
        context = self._context
        if is_tiled(handle):
            raise Unsupported("OpenCL does not promise to lay out an imported image as its exporter did")
        if handle.offset:
            raise Unsupported(f"OpenCL cannot import memory at an offset, here {handle.offset}")
        with handles.consumed(handle) as value:
            properties = [_MEMORY_TYPES[handle.kind], value, *self._only_here(_MEMORY_DEVICES), 0]
            arguments = (context.cl_context.int_ptr, properties, CL_MEM_READ_WRITE, handle.size, 0)
            memory = create("CreateBufferWithProperties", *arguments)
        imported = _Imported(
            context, layout, cl.Buffer.from_int_ptr(memory, False), counted(context, "buffer")
        )
        with closed_on_failure(imported):
            check_reach(imported.data, layout)
        return imported

    def import_semaphore(self, handle: Handle) -> Semaphore:
        context = self._context
        # Drivers from before the final extension know this list by another number, and one device needs none.
        devices = self._only_here(_SEMAPHORE_DEVICES) if context.cl_context.num_devices > 1 else []
        with handles.consumed(handle) as value:
            properties = [
                CL_SEMAPHORE_TYPE_KHR,
                CL_SEMAPHORE_TYPE_BINARY_KHR,
                _SEMAPHORE_TYPES[handle.kind],
                value,
                *devices,
                0,
            ]
            made = create(
                "CreateSemaphoreWithPropertiesKHR", context.cl_context.int_ptr, properties, table=self._calls
            )
        return Semaphore(
            handle.kind,
            made,
            Lease(context, "opencl semaphore", lambda: self._calls.ReleaseSemaphoreKHR(made)),
        )

    def acquire(self, memories: Sequence[Memory], queue: Queue, wait: Point | None) -> None:
        if wait:
            queue.enqueue("EnqueueWaitSemaphoresKHR", 1, [wait.semaphore.value], ffi.NULL, table=self._calls)
        queue.pass_objects("EnqueueAcquireExternalMemObjectsKHR", memories, True, self._calls)

    def enqueue_release(self, memories: Sequence[Memory], queue: Queue) -> None:
        queue.pass_objects("EnqueueReleaseExternalMemObjectsKHR", memories, False, self._calls)

    def release(self, memories: Sequence[Memory], queue: Queue, signal: Point | None) -> None:
        self.enqueue_release(memories, queue)
        if signal:
            queue.enqueue(
                "EnqueueSignalSemaphoresKHR", 1, [signal.semaphore.value], ffi.NULL, table=self._calls
            )
            queue.flush()
        else:
            self._context.wait(queue)

"""OpenGL's part in the `external` route: `EXT_memory_object` and `EXT_semaphore`, which only import."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from ..._arrays import padding
from ..._core import handles
from ..._core.cleanup import free_all
from ..._core.context import Queue
from ..._core.errors import DriverError, Unsupported
from ..._core.external import ExternalSharing, Point, Semaphore, is_tiled
from ..._core.ffi import Functions, ffi
from ..._core.handles import Handle
from ..._core.hostmem import zeroed_pages
from ..._core.layout import Box, Bytes, Layout
from ..._core.lease import Lease
from ..._core.memory import GLObject, Memory
from ..._core.natives import GLTexture
from ..._core.operations import Call, Cell, in_python, new_cell, pointer_to, set_attributes, unchecked_call
from . import constants as c
from . import faults, formats
from .buffers import Buffer, buffer_parameter
from .changes import Changes
from .imports import check_imported_buffer, check_imported_texture
from .names import new_name
from .relay import Relay, new_relay
from .textures import Texture, new_texture, set_filters

if TYPE_CHECKING:
    from .context import GLContext

_BARRIER = "void(unsigned, unsigned, unsigned *, unsigned, unsigned *, unsigned *)"
SIGNATURES = {
    "CreateMemoryObjectsEXT": "void(int, unsigned *)",
    "DeleteMemoryObjectsEXT": "void(int, unsigned *)",
    "MemoryObjectParameterivEXT": "void(unsigned, unsigned, int *)",
    "ImportMemoryFdEXT": "void(unsigned, uint64_t, unsigned, int)",
    "ImportMemoryWin32HandleEXT": "void(unsigned, uint64_t, unsigned, uintptr_t)",
    "BufferStorageMemEXT": "void(unsigned, intptr_t, unsigned, uint64_t)",
    "TexStorageMem2DEXT": "void(unsigned, int, unsigned, int, int, unsigned, uint64_t)",
    "TexStorageMem3DEXT": "void(unsigned, int, unsigned, int, int, int, unsigned, uint64_t)",
    "GetInternalformativ": "void(unsigned, unsigned, unsigned, int, int *)",
    "CopyImageSubData": f"void({'unsigned, unsigned, int, int, int, int, ' * 2}int, int, int)",
    "GenSemaphoresEXT": "void(int, unsigned *)",
    "DeleteSemaphoresEXT": "void(int, unsigned *)",
    "ImportSemaphoreFdEXT": "void(unsigned, unsigned, int)",
    "ImportSemaphoreWin32HandleEXT": "void(unsigned, unsigned, uintptr_t)",
    "SemaphoreParameterui64vEXT": "void(unsigned, unsigned, uint64_t *)",
    "WaitSemaphoreEXT": _BARRIER,
    "SignalSemaphoreEXT": _BARRIER,
}
TEXTURE_TILING_EXT = 0x9580
DEDICATED_MEMORY_OBJECT_EXT = 0x9581
TILING_TYPES_EXT = 0x9583
OPTIMAL_TILING_EXT = 0x9584
LINEAR_TILING_EXT = 0x9585
HANDLE_TYPE_OPAQUE_FD_EXT = 0x9586
HANDLE_TYPE_OPAQUE_WIN32_EXT = 0x9587
HANDLE_TYPE_OPAQUE_WIN32_KMT_EXT = 0x9588
HANDLE_TYPE_D3D12_TILEPOOL_EXT = 0x9589
HANDLE_TYPE_D3D12_RESOURCE_EXT = 0x958A
HANDLE_TYPE_D3D12_FENCE_EXT = 0x9594
D3D12_FENCE_VALUE_EXT = 0x9595
DEVICE_LUID_EXT = 0x9599
LAYOUT_GENERAL_EXT = 0x958D
LAYOUT_COLOR_ATTACHMENT_EXT = 0x958E
LAYOUT_SHADER_READ_ONLY_EXT = 0x9591
LAYOUT_TRANSFER_SRC_EXT = 0x9592
LAYOUT_TRANSFER_DST_EXT = 0x9593

_HANDLE_TYPES = {
    **dict.fromkeys(("opaque-fd", "binary-fd"), HANDLE_TYPE_OPAQUE_FD_EXT),
    **dict.fromkeys(("opaque-win32", "binary-win32"), HANDLE_TYPE_OPAQUE_WIN32_EXT),
    **dict.fromkeys((handles.KMT, handles.BINARY_KMT), HANDLE_TYPE_OPAQUE_WIN32_KMT_EXT),
    handles.D3D12_HEAP: HANDLE_TYPE_D3D12_TILEPOOL_EXT,
    handles.D3D12_RESOURCE: HANDLE_TYPE_D3D12_RESOURCE_EXT,
    handles.D3D12_FENCE: HANDLE_TYPE_D3D12_FENCE_EXT,
}
# By VkImageLayout.
_LAYOUTS = {
    1: LAYOUT_GENERAL_EXT,
    2: LAYOUT_COLOR_ATTACHMENT_EXT,
    5: LAYOUT_SHADER_READ_ONLY_EXT,
    6: LAYOUT_TRANSFER_SRC_EXT,
    7: LAYOUT_TRANSFER_DST_EXT,
}


class _ImportedTexture(Texture):
    relay: Relay | None = None
    exchange_layout = LAYOUT_GENERAL_EXT
    # Whether a wait has named it since the last signal did.
    acquired = False

    @property
    def copy_layout(self) -> Layout:
        return self.layout

    def close(self) -> None:
        free_all([super().close, self.relay.close] if self.relay else [super().close])


class _PaddedESTexture(_ImportedTexture):
    """OpenGL ES transfers only the channels that are stored, so the host adds and drops the fourth."""

    def __init__(
        self, context: "GLContext", layout: Layout, format: formats.Format, native: GLTexture
    ) -> None:
        super().__init__(context, layout, format, native)
        self._stored = Texture(context, layout.padded(), format, native)
        self._staging = zeroed_pages(self._stored.layout.nbytes)

    @property
    def copy_layout(self) -> Layout:
        return self._stored.layout

    def upload(self, rows: Bytes, box: Box, queue: Queue) -> None:
        staged = self.copy_layout.rows(self._staging, box)
        padding.move_rows(rows, staged, self.layout, box, pads=True)
        self._stored.upload(staged, box, queue)

    def download(self, rows: Bytes, box: Box, queue: Queue) -> None:
        staged = self.copy_layout.rows(self._staging, box)
        self._stored.download(staged, box, queue)
        padding.move_rows(rows, staged, self.layout, box, pads=False)

    def copy_from(self, buffer: Buffer, box: Box) -> None:
        self._stored.copy_from(buffer, box)

    def copy_to(self, buffer: Buffer, box: Box) -> None:
        self._stored.copy_to(buffer, box)

    def gl_object(self) -> GLObject:
        raise Unsupported("three channels that are stored as four cannot be registered")

    def close(self) -> None:
        free_all([self._stored.close, super().close])


class GLExternalSharing(ExternalSharing):
    takes_packed_images = False

    def __init__(self, context: "GLContext") -> None:
        self._context = context
        self.calls = Functions("gl", SIGNATURES, context.system.find)
        if faults.MESA_ES_REFUSES_EXTERNAL_OBJECTS in context.faults:
            self.lack = self.semaphore_lack = str(faults.MESA_ES_REFUSES_EXTERNAL_OBJECTS)
            return
        if "GL_EXT_memory_object" in context.gl.extensions:
            device, driver = ffi.new("unsigned char[16]"), ffi.new("unsigned char[16]")
            context.gl.GetUnsignedBytei_vEXT(c.DEVICE_UUID_EXT, 0, device)
            context.gl.GetUnsignedBytevEXT(c.DRIVER_UUID_EXT, driver)
            context.uuid, context.driver_uuid = _identifier(device), _identifier(driver)
        # Wine lists the fd extensions too, so the operating system decides.
        suffix = "win32" if handles.WINDOWS else "fd"
        self.lack = f"the OpenGL driver lacks GL_EXT_memory_object_{suffix}"
        self.semaphore_lack = f"the OpenGL driver lacks GL_EXT_semaphore_{suffix}"
        if faults.LLVMPIPE_CANNOT_IMPORT_UDMABUF in context.faults:
            self.lack = str(faults.LLVMPIPE_CANNOT_IMPORT_UDMABUF)
        elif f"GL_EXT_memory_object_{suffix}" in context.gl.extensions:
            self.memory_imports = (handles.OPAQUE,)
            if handles.WINDOWS:
                self.memory_imports += (handles.KMT, *handles.D3D12_MEMORY)
                luid = ffi.new("unsigned char[8]")
                context.gl.GetUnsignedBytevEXT(DEVICE_LUID_EXT, luid)
                context.luid = _identifier(luid)
        if broken := [fault for fault in faults.BROKEN_SEMAPHORES if fault in context.faults]:
            # That leaves textures without a relay too, which they do not need: Mesa ignores the layouts.
            self.semaphore_lack = str(broken[0])
        elif f"GL_EXT_semaphore_{suffix}" in context.gl.extensions:
            self.semaphore_imports = (handles.BINARY,)
            if handles.WINDOWS:
                self.semaphore_imports += (handles.D3D12_FENCE, handles.BINARY_KMT)

    def _import(self, what: str, handle: Handle, *arguments: int) -> None:
        call = f"Import{what}{'Fd' if handle.kind in handles.FD_KINDS else 'Win32Handle'}EXT"
        with handles.consumed(handle) as value, Changes(self._context.gl, f"gl{call}"):
            getattr(self.calls, call)(*arguments, _HANDLE_TYPES[handle.kind], value)

    def import_memory(self, handle: Handle, layout: Layout, queue: Queue) -> Memory:
        context, calls = self._context, self.calls
        if handle.offset and faults.IMPORT_OFFSET_IGNORED in context.faults:
            raise Unsupported(f"the offset is {handle.offset} bytes, and {faults.IMPORT_OFFSET_IGNORED}")
        if handle.tiling == "drm" or handle.layout not in _LAYOUTS:
            raise Unsupported("OpenGL cannot import an image with this tiling or layout")
        # The buffer's or texture's lease holds this one: see MESA_NEEDS_THE_MEMORY_OBJECT.
        memory, lease = new_name(context, "memory object", table=calls)
        if handle.dedicated:
            with Changes(context.gl, "glMemoryObjectParameterivEXT"):
                calls.MemoryObjectParameterivEXT(memory, DEDICATED_MEMORY_OBJECT_EXT, [1])
        self._import("Memory", handle, memory, 0 if handle.kind == handles.D3D12_RESOURCE else handle.size)
        return (self._texture if is_tiled(handle) else self._buffer)(handle, layout, memory, lease)

    def _buffer(self, handle: Handle, layout: Layout, memory: int, memory_lease: Lease) -> Memory:
        name, lease = new_name(self._context, "buffer", memory_lease)
        size = max(layout.nbytes, 1)
        with Changes(self._context.gl, "glBufferStorageMemEXT") as changes:
            changes.bind(c.COPY_WRITE_BUFFER, name)
            self.calls.BufferStorageMemEXT(c.COPY_WRITE_BUFFER, size, memory, handle.offset)
        check_imported_buffer(self._context, "glBufferStorageMemEXT", name, size)
        # A GPU driver may answer glBufferSubData with fresh storage, which ends the sharing.
        updatable = self._context.software and self._context.gl.has_storage
        flags = buffer_parameter(self._context.gl, name, c.BUFFER_STORAGE_FLAGS) if updatable else 0
        buffer = Buffer(self._context, layout, name, size, flags & c.DYNAMIC_STORAGE_BIT, lease)
        buffer.imported = True
        return buffer.sealed()

    def _texture(self, handle: Handle, layout: Layout, memory: int, memory_lease: Lease) -> Memory:
        context, padded = self._context, bool(handle.stored_channels)
        kind: type[_ImportedTexture] = _ImportedTexture
        format = formats.padded(layout) if padded else formats.of_layout(layout)
        if padded and context.gl.es:
            kind, format = _PaddedESTexture, formats.of_layout(layout.padded())
        native, lease = new_texture(context, layout)
        lease.keep(memory_lease)
        call, size = ("TexStorageMem3DEXT", 6) if layout.volume else ("TexStorageMem2DEXT", 5)
        if handle.tiling == "linear" and self._only_optimal(native.target, format.internal):
            raise Unsupported(f"{context} has no linear tiling for this format")
        with Changes(context.gl, f"gl{call}") as changes:
            changes.bind(native.target, native.id)
            tiling = OPTIMAL_TILING_EXT if handle.tiling == "optimal" else LINEAR_TILING_EXT
            context.gl.TexParameteri(native.target, TEXTURE_TILING_EXT, tiling)
            getattr(self.calls, call)(
                native.target, 1, format.internal, *layout.whole[3:size], memory, handle.offset
            )
            set_filters(context.gl, native.target, format)
        check_imported_texture(context, f"gl{call}", native, layout, format)
        texture = kind(context, layout, format, native)
        texture.exchange_layout, texture.padded = _LAYOUTS[handle.layout], padded
        texture.leases.append(lease)
        return texture

    def _only_optimal(self, target: int, internal_format: int) -> bool:
        """No error is promised for a tiling that the driver lacks. Some drivers cannot answer."""
        found = ffi.new("int[2]")
        with suppress(Unsupported, DriverError), Changes(self._context.gl, "glGetInternalformativ"):
            self.calls.GetInternalformativ(target, internal_format, TILING_TYPES_EXT, len(found), found)
        return list(found) == [OPTIMAL_TILING_EXT, 0]

    def import_semaphore(self, handle: Handle) -> Semaphore:
        name, lease = new_name(self._context, "semaphore", table=self.calls)
        self._import("Semaphore", handle, name)
        return Semaphore(handle.kind, name, lease)

    def raising_errors(self) -> Changes:
        return Changes(self._context.gl, "glSignalSemaphoreEXT or glWaitSemaphoreEXT")

    def _handing_over(
        self, memories: Sequence[Any], semaphore: Semaphore, value: Cell, inward: bool
    ) -> list[Call]:
        context, images = self._context, [memory for memory in memories if memory.image]
        buffers = [memory.name for memory in memories if not memory.image]
        names, layouts = [image.name for image in images], [image.exchange_layout for image in images]
        lists = len(buffers), _array(buffers), len(names), _array(names), _array(layouts)
        calls = []
        if semaphore.kind == handles.D3D12_FENCE:
            parameter = semaphore.value, D3D12_FENCE_VALUE_EXT, pointer_to(value, "uint64_t *")
            calls.append(unchecked_call(self.calls.SemaphoreParameterui64vEXT, *parameter))
        if inward:
            calls += [
                set_attributes(context, semaphore_pending=True),
                in_python(context.awaited_buffers.update, buffers),
                in_python(context.awaited_textures.update, names),
                unchecked_call(self.calls.WaitSemaphoreEXT, semaphore.value, *lists),
            ]
        else:
            calls += [call for barrier in context.emit_barrier(None) for call in barrier.calls]
            calls += [
                unchecked_call(self.calls.SignalSemaphoreEXT, semaphore.value, *lists),
                unchecked_call(context.gl.Flush),
            ]
        return calls + [set_attributes(image, acquired=inward) for image in images]

    def _hand_over(self, memories: Sequence[Memory], point: Point, inward: bool) -> None:
        for call in self._handing_over(memories, point.semaphore, new_cell(point.value), inward):
            call.function(*call.arguments)

    def acquire(self, memories: Sequence[Memory], queue: Queue, wait: Point | None) -> None:
        if wait:
            self._hand_over(memories, wait, True)
        elif relay := _relay_for(memories, inward=True):
            self._go_round(relay, (), memories)

    def release(self, memories: Sequence[Memory], queue: Queue, signal: Point | None) -> None:
        if signal:
            self._hand_over(memories, signal, False)
            return
        self.enqueue_release(memories)
        self._context.wait(queue)

    def enqueue_release(self, memories: Sequence[Memory]) -> None:
        if relay := _relay_for(memories, inward=False):
            self._go_round(relay, memories, ())

    def acquire_calls(
        self, memories: Sequence[Memory], queue: Queue, semaphore: Semaphore | None, value: Cell
    ) -> Sequence[Call]:
        if semaphore:
            return self._handing_over(memories, semaphore, value, True)
        return super().acquire_calls(memories, queue, None, value) if _have_relays(memories) else []

    def release_calls(
        self, memories: Sequence[Memory], queue: Queue, semaphore: Semaphore | None, value: Cell
    ) -> Sequence[Call]:
        if semaphore:
            return self._handing_over(memories, semaphore, value, False)
        if _have_relays(memories):
            return super().release_calls(memories, queue, None, value)
        return [call for wait in self._context.emit_wait(queue) for call in wait.calls]

    def prepare_for_host_waits(self, memory: Memory) -> None:
        if isinstance(memory, _ImportedTexture):
            memory.relay = new_relay(self._context)

    def _go_round(self, relay: Relay, leaving: Sequence[Memory], arriving: Sequence[Memory]) -> None:
        if relay.signalled:
            self._hand_over((), relay.signalled, True)
            relay.signalled = None
        self._hand_over(leaving, point := relay.next(), False)
        relay.signalled = point
        self._hand_over(arriving, point, True)
        relay.signalled = None


def _array(numbers: list[int]) -> Any:
    return ffi.new("unsigned[]", numbers) if numbers else ffi.NULL


def _have_relays(memories: Sequence[Memory]) -> bool:
    return any(isinstance(memory, _ImportedTexture) and memory.relay for memory in memories)


def _identifier(found: Any) -> bytes | None:
    """A UUID or LUID. Zeros, which a driver leaves when it has none, would match another such driver's."""
    return bytes(found) if any(found) else None


def _relay_for(memories: Sequence[Memory], inward: bool) -> Relay | None:
    """That of any texture which has yet to change hands."""
    for memory in memories:
        if isinstance(memory, _ImportedTexture) and memory.relay and memory.acquired != inward:
            return memory.relay
    return None

"""Allocates, exports and imports resources and heaps."""

from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Any

from ..._core import handles
from ..._core.errors import Unsupported
from ..._core.external import describe, is_tiled
from ..._core.handles import D3D12_HEAP, D3D12_RESOURCE, Handle
from ..._core.hostmem import round_up, zeroed_pages
from ..._core.layout import Layout, buffer_layout
from ..._core.memory import Exporter, closed_on_failure
from . import declarations as c
from . import formats
from .binding import Com, struct
from .buffers import DEFAULT_HEAP, Buffer, buffer_description, committed, new_buffer
from .images import Texture, is_single, shape_of, texture_description
from .memory import D3D12Memory, copying
from .queues import Recording

if TYPE_CHECKING:
    from .context import D3D12Context

# A handle tells of a texture's flags in Vulkan's terms, where any texture is copied and sampled.
_USAGE_BY_FLAG = {c.RESOURCE_FLAG_ALLOW_UNORDERED_ACCESS: 0x8, c.RESOURCE_FLAG_ALLOW_RENDER_TARGET: 0x10}
_BASIC_USAGE = 0x7
# It holds the longest row that a texture can have.
_ZEROS = buffer_layout(1 << 18, "uint8")


def shared_handle(context: "D3D12Context", shared: Com, kind: str, size: int = 0) -> Handle:
    value = context.device.receive("CreateSharedHandle", shared.pointer, 0, c.GENERIC_ALL, 0)
    return handles.owning(Handle(kind, value, size))


def _allocation_size(context: "D3D12Context", description: Any) -> int:
    found = struct("D3D12_RESOURCE_ALLOCATION_INFO")
    context.device.GetResourceAllocationInfo(found, 0, 1, description)
    if found.SizeInBytes == (1 << 64) - 1:
        raise Unsupported(f"{context} cannot hold a resource of this size and format.")
    return int(found.SizeInBytes)


class SharedExporter(Exporter):
    """Of a committed resource, or of the heap that the memory is placed at the start of."""

    def __init__(self, memory: D3D12Memory, heap: Com | None = None) -> None:
        self.kinds = (D3D12_HEAP if heap else D3D12_RESOURCE,)
        self._memory = memory
        self._heap = heap

    def export(self, kind: str) -> Handle:
        memory, heap = self._memory, self._heap
        if heap:
            size = heap.described("D3D12_HEAP_DESC").SizeInBytes
        else:
            size = _allocation_size(memory.context, memory.resource.described("D3D12_RESOURCE_DESC"))
        handle = shared_handle(memory.context, heap or memory.resource, kind, size)
        handle.dedicated = heap is None
        if isinstance(memory, Texture):
            handle.tiling = "optimal"
            handle.usage = _BASIC_USAGE | sum(
                bit for flag, bit in _USAGE_BY_FLAG.items() if memory.flags & flag
            )
        return describe(handle, memory)


def _placed(context: "D3D12Context", layout: Layout, description: Any, heap: Com, offset: int) -> D3D12Memory:
    """Takes over the reference to the heap."""
    lease, size = context.lease("heap", heap), heap.described("D3D12_HEAP_DESC").SizeInBytes
    if offset % c.DEFAULT_RESOURCE_PLACEMENT_ALIGNMENT:
        raise Unsupported(f"offset {offset} is not a multiple of 64 KiB, as Direct3D 12 needs")
    if offset + (needed := _allocation_size(context, description)) > size:
        raise Unsupported(
            f"Direct3D 12 needs {needed} bytes at offset {offset}, past the heap's size of {size}"
        )
    resource = context.device.create(
        "CreatePlacedResource",
        "ID3D12Resource",
        heap.pointer,
        offset,
        description,
        c.RESOURCE_STATE_COMMON,
        0,
    )
    kind = Buffer if description.Dimension == c.RESOURCE_DIMENSION_BUFFER else Texture
    return kind(context, layout, resource, lease)


def _zero(memory: D3D12Memory) -> None:
    """Windows zeroes new memory, but its translations to Vulkan do not."""
    if isinstance(memory, Buffer) and memory.host is not None:
        with memory.host_rows(memory.layout.whole) as rows:
            rows[...] = 0
        return
    if memory.padded:
        # An upload makes the fourth channel opaque.
        layout = memory.layout
        memory.upload(layout.rows(zeroed_pages(layout.nbytes), layout.whole), layout.whole, None)
        memory.context.submitter.wait(memory.busy_until)
        return

    def record(commands: Com) -> None:
        with copying(commands, zeros, memory):
            memory.record_zeroing(commands, zeros)

    with closing(new_buffer(memory.context, _ZEROS, host_visible=True)) as zeros:
        _zero(zeros)
        with closing(Recording(memory.context, record)) as recording:
            memory.run(recording, zeros)
            memory.context.submitter.wait(memory.busy_until)


def allocate(
    context: "D3D12Context",
    layout: Layout,
    *,
    image: bool,
    host_visible: bool = False,
    kind: str | None = None,
) -> D3D12Memory:
    """Zeroed memory. What exports a `kind` of handle is never visible to the host."""
    heap = None
    memory: D3D12Memory
    # Not every adapter can keep render targets in one heap with other textures.
    flags = c.RESOURCE_FLAG_ALLOW_UNORDERED_ACCESS if kind == D3D12_HEAP else sum(_USAGE_BY_FLAG)
    description = texture_description(context, layout, flags) if image else buffer_description(layout)
    if kind == D3D12_HEAP:
        holds = c.HEAP_FLAG_ALLOW_ONLY_NON_RT_DS_TEXTURES if image else c.HEAP_FLAG_ALLOW_ONLY_BUFFERS
        size = round_up(_allocation_size(context, description), c.DEFAULT_RESOURCE_PLACEMENT_ALIGNMENT)
        wanted = struct(
            "D3D12_HEAP_DESC", SizeInBytes=size, Properties=DEFAULT_HEAP, Flags=c.HEAP_FLAG_SHARED | holds
        )
        heap = context.device.create("CreateHeap", "ID3D12Heap", wanted)
        memory = _placed(context, layout, description, heap, 0)
    elif image or kind:
        resource = committed(context, description, DEFAULT_HEAP, c.HEAP_FLAG_SHARED if kind else 0)
        memory = (Texture if image else Buffer)(context, layout, resource)
    else:
        memory = new_buffer(context, layout, host_visible=host_visible or context.software)
    with closed_on_failure(memory):
        _zero(memory)
    memory.exporter = SharedExporter(memory, heap) if kind else None
    return memory


def _texture_flags(usage: int | None, heap_flags: int) -> int:
    if usage is not None:
        return sum(flag for flag, bit in _USAGE_BY_FLAG.items() if usage & bit)
    if heap_flags & c.HEAP_FLAG_DENY_RT_DS_TEXTURES:
        return c.RESOURCE_FLAG_ALLOW_UNORDERED_ACCESS
    return sum(_USAGE_BY_FLAG)


def import_heap(context: "D3D12Context", handle: Handle, layout: Layout) -> D3D12Memory:
    with ExitStack() as undo:
        heap = undo.enter_context(context.device.create("OpenSharedHandle", "ID3D12Heap", handle.value))
        flags = heap.described("D3D12_HEAP_DESC").Flags
        if is_tiled(handle):
            description = texture_description(context, layout, _texture_flags(handle.usage, flags))
        else:
            description = buffer_description(layout)
            if flags & c.HEAP_FLAG_SHARED_CROSS_ADAPTER:
                description.Flags |= c.RESOURCE_FLAG_ALLOW_CROSS_ADAPTER
        undo.pop_all()
    return _placed(context, layout, description, heap, handle.offset)


def import_resource(context: "D3D12Context", handle: Handle, layout: Layout) -> D3D12Memory:
    if handle.offset:
        raise Unsupported("Direct3D 12 opens a resource whole, with no offset")
    with ExitStack() as undo:
        resource = undo.enter_context(
            context.device.create("OpenSharedHandle", "ID3D12Resource", handle.value)
        )
        found = resource.described("D3D12_RESOURCE_DESC")
        if found.Dimension == c.RESOURCE_DIMENSION_BUFFER:
            if is_tiled(handle) or found.Width < layout.nbytes:
                raise ValueError(f"The handle is of a buffer of {found.Width} bytes.")
        elif not is_tiled(handle):
            raise ValueError('The handle is of a texture, so it needs tiling="optimal".')
        else:
            format, shape = formats.of_code(found.Format), shape_of(found)
            expected = (*layout.whole[5:2:-1], formats.of_layout(layout).channels)[not layout.volume :]
            if shape != expected or format[2:] != formats.of_layout(layout)[2:] or not is_single(found):
                raise ValueError(
                    f"The handle's texture is {shape} {format.name}, or has more than one level."
                )
            # Guests would import the same handle, and know nothing of this.
            if format.blue_first or found.Flags & c.RESOURCE_FLAG_ALLOW_DEPTH_STENCIL:
                raise ValueError(f"A handle cannot describe {format.name}. Open it yourself, and `share` it.")
        undo.pop_all()
    return (Texture if is_tiled(handle) else Buffer)(context, layout, resource)

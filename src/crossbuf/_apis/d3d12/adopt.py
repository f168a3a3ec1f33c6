"""Turns a user's Direct3D 12 resource into memory."""

from contextlib import ExitStack
from typing import Any

from numpy.typing import DTypeLike

from ..._core.d3d12_natives import D3D12Resource
from ..._core.ffi import ffi
from ..._core.layout import Layout, ShapeLike, fit_buffer, fit_image
from ..._core.memory import Memory, closed_on_failure
from . import declarations as c
from . import formats
from .allocation import SharedExporter
from .binding import device_of, reference, struct
from .buffers import Buffer
from .context import D3D12Context
from .images import Texture, is_single, shape_of

_ONE_WAY_HEAPS = (c.HEAP_TYPE_UPLOAD, c.HEAP_TYPE_READBACK)
_MAPPABLE_PAGES = (c.CPU_PAGE_PROPERTY_WRITE_BACK, c.CPU_PAGE_PROPERTY_WRITE_COMBINE)


def _texture_layout(description: Any, shape: ShapeLike | None, dtype: DTypeLike | None) -> Layout:
    format = formats.of_code(description.Format)
    return fit_image("The texture", shape_of(description), format.dtype, format.normalized, shape, dtype)


def adopt(
    context: D3D12Context, native: D3D12Resource, shape: ShapeLike | None, dtype: DTypeLike | None
) -> Memory:
    with ExitStack() as undo:
        resource = undo.enter_context(reference("ID3D12Resource", native.handle, "The handle"))
        if device_of(resource) != context.device.pointer:
            raise ValueError("The resource belongs to another device.")
        description = resource.described("D3D12_RESOURCE_DESC")
        linear = description.Dimension == c.RESOURCE_DIMENSION_BUFFER
        layout = (
            fit_buffer(description.Width, shape, dtype)
            if linear
            else _texture_layout(description, shape, dtype)
        )
        undo.pop_all()

    # For a reserved resource this fails, and leaves the zeros that say neither mappable nor shared.
    heap, flags = struct("D3D12_HEAP_PROPERTIES"), ffi.new("int *")
    resource.GetHeapProperties(heap, flags)
    memory = Buffer(context, layout, resource) if linear else Texture(context, layout, resource)
    with closed_on_failure(memory):
        memory.shared_as = native
        if isinstance(memory, Buffer):
            memory.plain = heap.Type not in _ONE_WAY_HEAPS
            if not memory.plain or heap.CPUPageProperty in _MAPPABLE_PAGES:
                memory.map()
        if flags[0] & c.HEAP_FLAG_SHARED and memory.plain and is_single(description):
            memory.exporter = SharedExporter(memory)
    return memory

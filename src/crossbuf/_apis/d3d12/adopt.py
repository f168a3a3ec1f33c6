"""Turns a user's Direct3D 12 resource into memory."""

from contextlib import ExitStack
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..._core.d3d12_natives import D3D12Resource
from ..._core.ffi import ffi
from ..._core.layout import Layout, ShapeLike, as_shape, fit_buffer, image_layout
from ..._core.protocol import Memory, closed_on_failure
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
    full, format = shape_of(description), formats.of_code(description.Format)
    natural = full[:-1] if full[2:] == (1,) else full
    if shape is not None and as_shape(shape) not in (natural, full):
        raise ValueError(f"The texture has shape {natural}, not {as_shape(shape)}.")
    if dtype is not None and np.dtype(dtype) != format.dtype:
        raise ValueError(f"The texture holds {format.dtype}, not {np.dtype(dtype)}.")
    return image_layout(natural if shape is None else shape, format.dtype, format.normalized)


def adopt(
    context: D3D12Context,
    native: D3D12Resource,
    shape: ShapeLike | None,
    dtype: DTypeLike | None,
    mipmaps: bool,
) -> Memory:
    if mipmaps:
        raise ValueError("mipmaps=True applies to OpenGL textures only.")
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

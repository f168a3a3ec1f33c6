"""Finds the context of a wgpu device, and the memory of one of its objects."""

from contextlib import closing, suppress
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import DTypeLike

from ..._core.context import refuse_if_inherited
from ..._core.errors import DriverError, Unsupported
from ..._core.layout import ShapeLike, buffer_layout, fit_buffer
from ..._core.memory import Memory
from ..._core.wgpu_natives import WgpuObject
from . import layer
from .buffers import WORD
from .context import StagedContext
from .memory import check_not_destroyed
from .textures import layout_of

if TYPE_CHECKING:
    from .connected import ConnectedContext

_known: WeakValueDictionary[int, "StagedContext | ConnectedContext"] = WeakValueDictionary()


def context_of(gpu_device: Any) -> "StagedContext | ConnectedContext":
    return _known.get(id(gpu_device)) or _known.setdefault(id(gpu_device), _new_context(gpu_device))


def _new_context(gpu_device: Any) -> "StagedContext | ConnectedContext":
    refuse_if_inherited("wgpu")
    check_not_destroyed(gpu_device)
    try:
        facts, commands = layer.try_out(gpu_device)
        from .connected import ConnectedContext

        context = ConnectedContext(gpu_device, facts)
    except Unsupported as error:
        return StagedContext(gpu_device, str(error).rstrip("."))
    context.submit([commands])
    return context


def adopt(
    context: "StagedContext | ConnectedContext",
    native: WgpuObject,
    shape: ShapeLike | None,
    dtype: DTypeLike | None,
) -> Memory:
    resource = native.resource
    if hasattr(resource, "format"):
        return context.texture_memory(layout_of(resource, shape, dtype), native)
    layout = fit_buffer(resource.size, shape, dtype)
    if layout.nbytes > resource.size // WORD * WORD:
        raise Unsupported(
            f"wgpu copies whole 4-byte words, so cannot reach the end of these {resource.size} bytes."
        )
    return context.buffer_memory(layout, native)


def lend_new_buffer(gpu_device: Any, nbytes: int) -> Any:
    """A `GPUBuffer` that can be shared without a copy, or `None` if there can be none."""
    context = context_of(gpu_device)
    if isinstance(context, StagedContext):
        return None
    context.check()
    # wgpu's own allocator may yet succeed where this fails.
    with (
        suppress(Unsupported, DriverError),
        closing(context.allocate(buffer_layout(nbytes, np.uint8), None, image=False)) as buffer,
    ):
        return buffer.native(None)
    return None

"""Lets the conversion kernel reach CUDA arrays."""

import numpy as np

from ..._core.hostmem import array_at
from ..._core.memory import Memory
from ..._core.operations import Cell, Operation, copy_cell, in_python, new_cell
from ..._core.program import execute
from ..streamed.capture import relaxing
from ..streamed.convert import KernelConverter
from ..streamed.memory import Array
from .binding import cu


class SurfaceConverter(KernelConverter):
    def can_address(self, image: Memory) -> bool:
        return True

    def _emit_surface(self, image: Array) -> tuple[Cell, list[Operation]]:
        context, calls = self._context, self._context.calls
        surface, description = new_cell(), cu.CUDA_RESOURCE_DESC()
        description.resType = cu.CUresourcetype.CU_RESOURCE_TYPE_ARRAY
        array = array_at(description.res.array.hArray.getPtr(), (), np.dtype(np.uint64), owner=description)
        making = (
            copy_cell(array, image.cell),
            relaxing(calls),
            calls.giving(surface, "SurfObjectCreate", description.getPtr()),
        )
        if image.stable:
            if image.dependent is None:
                execute([context.operation("", *making)])
                made = surface.item()
                image.dependent = made, context.lease("surface", calls.destroy_surface, made)
            return new_cell(image.dependent[0]), []

        # Nothing promises that a surface object outlives an unmap, even if the array stays the same.
        note = in_python(image.spent_surfaces.extend, surface.reshape(1).data)
        return surface, [context.operation(f"make a surface for {image}", *making, note)]

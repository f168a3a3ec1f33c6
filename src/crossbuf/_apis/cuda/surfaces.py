"""Lets the conversion kernel reach CUDA arrays."""

from ..._core.operations import Operation, Slot, new_slot, python_operation
from ..._core.protocol import Memory
from ..streamed.convert import KernelConverter
from ..streamed.memory import Array
from .binding import create, cu


class SurfaceConverter(KernelConverter):
    def addresses(self, image: Memory) -> bool:
        return True

    def _emit_surface(self, image: Array) -> tuple[Slot, list[Operation]]:
        context, surface, description = self._context, new_slot(), cu.CUDA_RESOURCE_DESC()
        description.resType = cu.CUresourcetype.CU_RESOURCE_TYPE_ARRAY

        def make() -> int:
            description.res.array.hArray = image.slot.item()
            with context.current(), context.relaxed():
                return int(create(cu.cuSurfObjectCreate, description))

        if image.stable:
            if image.dependent is None:
                made = make()
                image.dependent = made, context.lease("surface", context.calls.destroy_surface, made)
            return new_slot(image.dependent[0]), []

        def make_for_this_map() -> None:
            # Nothing promises that a surface object outlives an unmap, even if the array stays the same.
            image.spent_surfaces.append(make())
            surface[()] = image.spent_surfaces[-1]

        return surface, [python_operation(context, f"make a surface for {image}", make_for_this_map)]

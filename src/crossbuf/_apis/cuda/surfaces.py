"""Lets the conversion kernel reach CUDA arrays."""

from functools import partial

from ..._core.lease import Lease
from ..._core.protocol import Memory
from ..streamed.convert import KernelConverter
from ..streamed.memory import Array
from .binding import call, create, cu


class SurfaceConverter(KernelConverter):
    def addresses(self, image: Memory) -> bool:
        return True

    def _surface(self, image: Array) -> tuple[int, Lease]:
        if image.dependent is None:
            description = cu.CUDA_RESOURCE_DESC()
            description.resType = cu.CUresourcetype.CU_RESOURCE_TYPE_ARRAY
            description.res.array.hArray = image.handle
            with self._context.relaxed():
                surface = int(create(cu.cuSurfObjectCreate, description))
            lease = self._context.lease("surface", partial(call, cu.cuSurfObjectDestroy), surface)
            image.dependent = surface, lease
        return image.dependent

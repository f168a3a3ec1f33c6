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
        # A registered image may swap its array at each map.
        if image.dependent is None or image.dependent[0] != int(image.handle):
            description = cu.CUDA_RESOURCE_DESC()
            description.resType = cu.CUresourcetype.CU_RESOURCE_TYPE_ARRAY
            description.res.array.hArray = image.handle
            surface = int(create(cu.cuSurfObjectCreate, description))
            lease = self._context.lease("surface", partial(call, cu.cuSurfObjectDestroy), surface)
            image.dependent = int(image.handle), surface, lease
        return image.dependent[1:]

"""The part in the `registered` route."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, cast

import numpy as np

from ..._core.capabilities import Registrar
from ..._core.errors import DriverError, Unsupported
from ..._core.hostmem import address_of
from ..._core.memory import Memory, listing
from ..._core.natives import GL_TEXTURE_2D, GL_TEXTURE_3D, GL_TEXTURE_RECTANGLE
from ..._core.operations import Call, HandOver, Operation, paired, pointer_to, python_operation
from ..._core.program import execute
from .inspection import check_array, check_mapped_size
from .memory import Array, DeviceMemory, Linear

if TYPE_CHECKING:
    from .context import StreamedContext


class GLRegistrar(Registrar):
    # Cube maps and array textures map as one array per face or layer, not as one image.
    targets: tuple[int, ...] = (GL_TEXTURE_2D, GL_TEXTURE_RECTANGLE, GL_TEXTURE_3D)

    def __init__(self, context: "StreamedContext") -> None:
        self._context = context
        self._calls = context.calls
        # The objects whose unmap failed for good. Their next hand-over tries again, on its own stream.
        self._left_mapped: set[int] = set()

    def register(self, memory: Memory) -> DeviceMemory:
        context, calls = self._context, self._calls
        name, target, leases, _ = memory.gl_object()
        if target and target not in self.targets:
            raise Unsupported(f"{calls.title} does not map a cube face or an array texture as one image")
        with context.current(), context.relaxed():
            resource = calls.register_image(name, target) if target else calls.register_buffer(name)
        # Unregistering is a GL call too, so the GL context owns the lease.
        lease = context.lease("registration", self._unregister, resource, *leases, owner=memory.context)
        view = Array(context, memory.layout, 0, lease) if target else Linear(context, memory.layout, 0, lease)
        view.resource, view.stable = resource, False
        return view

    def emit(self, views: Sequence[Memory], queue: int) -> HandOver:
        context, registered = self._context, cast("Sequence[DeviceMemory]", views)
        resources, what = [view.resource for view in registered], listing(views)
        mapping = paired(
            self._moving("Map", f"map {what}", resources, queue),
            self._moving("Unmap", f"unmap {what}", resources, queue),
            partial(self._left_mapped.update, resources),
        )
        for resource in self._left_mapped.intersection(resources):
            text = "unmap what a failure left mapped"
            mapping.entry.insert(0, python_operation(context, text, self._unmap_if_left, resource, queue))
        # The address and the array may differ from one map to the next.
        queries = [query for view in registered for query in self._queries(view)]
        return mapping.around(HandOver([context.operation("", *queries)] if queries else [], []))

    def _moving(self, verb: str, text: str, resources: Sequence[int], queue: int) -> Operation:
        array = np.array(resources, np.uint64)
        call = self._calls.checked(f"Graphics{verb}Resources", len(array), address_of(array), queue)
        return self._context.operation(text, call, keeps=array)

    def _unmap_if_left(self, resource: int, queue: int) -> None:
        if resource in self._left_mapped:
            execute([self._moving("Unmap", "", [resource], queue)])
            self._left_mapped.remove(resource)

    def _unregister(self, resource: int) -> None:
        with suppress(DriverError):
            self._unmap_if_left(resource, self._context.default_queue)
        self._left_mapped.discard(resource)
        self._calls.unregister(resource)

    def _queries(self, view: DeviceMemory) -> list[Call]:
        if view.image:
            return [self._calls.giving(view.cell, "GraphicsSubResourceGetMappedArray", view.resource, 0, 0)]
        size = pointer_to(view.mapped_size, "size_t *")
        return [self._calls.giving(view.cell, "GraphicsResourceGetMappedPointer", size, view.resource)]

    def emit_inspection(self, view: Memory) -> list[Operation]:
        return [python_operation(self._context, f"inspect {view}", self._inspect, view)]

    def _inspect(self, view: DeviceMemory) -> None:
        if isinstance(view, Array):
            with self._context.current(), self._context.relaxed():
                check_array(view, "GraphicsSubResourceGetMappedArray")
        else:
            check_mapped_size(view, view.mapped_size.item(), "GraphicsResourceGetMappedPointer")

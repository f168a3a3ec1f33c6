"""The part in the `registered` route."""

from array import array
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from ..._core.capabilities import Registrar
from ..._core.errors import Unsupported
from ..._core.natives import GL_TEXTURE_2D, GL_TEXTURE_3D, GL_TEXTURE_RECTANGLE
from ..._core.protocol import Memory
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

    def register(self, memory: Memory) -> DeviceMemory:
        context, calls = self._context, self._calls
        name, target, leases, _ = memory.gl_object()
        if target and target not in self.targets:
            raise Unsupported(f"{calls.title} does not map a cube face or an array texture as one image")
        with context.current(), context.relaxed():
            resource = calls.register_image(name, target) if target else calls.register_buffer(name)
        # Unregistering is a GL call too, so the GL context owns the lease.
        lease = context.lease("registration", calls.unregister, resource, *leases, owner=memory.context)
        view = (
            Array(context, memory.layout, None, lease) if target else Linear(context, memory.layout, 0, lease)
        )
        view.resource, view.stable = resource, False
        return view

    def acquire(self, views: Sequence[Any], queue: int) -> None:
        with self._context.current():
            for view in self._pass(self._calls.map, views, queue, True):
                if view.image:
                    self._find_array(view)
                    size = 0
                else:
                    view.offset, size = self._calls.mapped_range(view.resource)
                # The first map is the one that planning makes.
                if not view.inspected:
                    self._inspect(view, size)

    def _inspect(self, view: DeviceMemory, mapped_size: int) -> None:
        if isinstance(view, Array):
            with self._context.relaxed():
                check_array(view, "GraphicsSubResourceGetMappedArray")
        else:
            check_mapped_size(view, mapped_size, "GraphicsResourceGetMappedPointer")
        view.inspected = True

    def _find_array(self, view: Array) -> None:
        # Nothing promises that a surface object outlives an unmap, even if this map gives the same handle.
        view.dependent = None
        view.handle = self._calls.mapped_array(view.resource)

    def release(self, views: Sequence[Any], queue: int) -> None:
        with self._context.current():
            self._pass(self._calls.unmap, views, queue, False)

    def _pass(
        self, move: Callable[[int, int, int], None], views: Sequence[Any], stream: int, mapped: bool
    ) -> list[Any]:
        due, resources = [], array("Q")
        for view in views:
            if view.mapped != mapped:
                due.append(view)
                resources.append(view.resource)
        if due:
            move(len(due), resources.buffer_info()[0], stream)
            for view in due:
                view.mapped = mapped
        return due

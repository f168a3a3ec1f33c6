"""Host memory that other processes can map."""

from collections.abc import Sequence

import numpy as np

from ..._core import handles, oshandles
from ..._core.context import Context, Queue
from ..._core.errors import Unsupported
from ..._core.external import ExternalSharing, KeptHandle, Point, describe, is_tiled
from ..._core.handles import Handle
from ..._core.hostmem import PAGE, round_up
from ..._core.layout import Layout
from ..._core.memory import Memory
from .memory import HostMemory


class HostExternalSharing(ExternalSharing):
    memory_imports = memory_exports = (handles.HOST,)

    def __init__(self, context: Context) -> None:
        self._context = context

    def allocate(
        self, layout: Layout, queue: Queue, kinds: Sequence[str], *, image: bool, host_visible: bool
    ) -> Memory:
        size = round_up(layout.nbytes or 1, PAGE)
        handle = handles.owning(Handle(handles.HOST, oshandles.new_shared_memory(size), size))
        memory = self.import_memory(handle, layout, queue)
        memory.exporter = KeptHandle(describe(handle, memory))
        return memory

    def import_memory(self, handle: Handle, layout: Layout, queue: Queue) -> Memory:
        if is_tiled(handle):
            raise Unsupported('the host reads only images whose tiling is "packed"')
        mapping = np.frombuffer(oshandles.map_shared_memory(handle.value, handle.size), np.uint8)
        return HostMemory(self._context, layout, mapping[handle.offset :])

    def acquire(self, memories: Sequence[Memory], queue: Queue, wait: Point | None) -> None:
        pass

    def release(self, memories: Sequence[Memory], queue: Queue, signal: Point | None) -> None:
        pass

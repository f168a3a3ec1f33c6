"""Direct3D 12's part in the `mapped` route."""

from collections.abc import Sequence
from typing import cast

from ..._core.capabilities import HostSharing
from ..._core.context import Context, Queue
from ..._core.errors import Unsupported
from ..._core.layout import Bytes, Layout
from ..._core.memory import Memory
from ..._core.operations import Operation, python_operation
from .buffers import Buffer


class D3D12HostSharing(HostSharing):
    def __init__(self, context: Context) -> None:
        self._context = context

    def expose(self, memory: Memory) -> None:
        if memory.image:
            raise Unsupported("the host cannot address a Direct3D 12 texture")
        super().expose(memory)

    def import_host(self, host: Bytes, layout: Layout, queue: Queue, *, stable: bool) -> Memory:
        raise Unsupported("Direct3D 12 shares with the host only memory that it allocated itself")

    def emit_to_host(self, memories: Sequence[Memory], queue: Queue) -> list[Operation]:
        buffers = cast("Sequence[Buffer]", memories)
        maps = [python_operation(self._context, f"map {buffer}", buffer.to_host) for buffer in buffers]
        return self._context.emit_wait(queue) + maps

    def emit_to_device(self, memories: Sequence[Memory], queue: Queue) -> list[Operation]:
        buffers = cast("Sequence[Buffer]", memories)
        return [python_operation(self._context, f"unmap {buffer}", buffer.to_device) for buffer in buffers]

"""Direct3D 12's part in the `mapped` route."""

from collections.abc import Sequence
from typing import cast

from ..._core.capabilities import HostSharing
from ..._core.errors import Unsupported
from ..._core.layout import Bytes, Layout
from ..._core.protocol import Context, Memory, Queue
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

    def to_host(self, memories: Sequence[Memory], queue: Queue) -> None:
        self._context.wait(queue)
        for buffer in cast("Sequence[Buffer]", memories):
            buffer.to_host()

    def to_device(self, memories: Sequence[Memory], queue: Queue) -> None:
        for buffer in cast("Sequence[Buffer]", memories):
            buffer.to_device()

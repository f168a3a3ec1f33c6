"""OpenGL's part in the `mapped` route."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..._core.capabilities import HostSharing
from ..._core.context import Queue
from ..._core.errors import Unsupported
from ..._core.hostmem import PAGE, address_of, zeroed_pages
from ..._core.layout import Bytes, Layout, buffer_layout
from ..._core.lease import Lease
from ..._core.memory import Memory
from ..._core.operations import Operation, python_operation
from . import constants as c
from .buffers import MUTABLE, PERSISTENT, READ_WRITE, Buffer, allocate_buffer, mutable_buffer
from .driver import failure
from .imports import check_imported_buffer
from .names import new_name

if TYPE_CHECKING:
    from .context import GLContext


class GLHostSharing(HostSharing):
    def __init__(self, context: "GLContext") -> None:
        self._context = context
        self._probed: dict[bool, bool] = {}

    def expose(self, memory: Memory) -> None:
        if not isinstance(memory, Buffer):
            raise Unsupported("OpenGL cannot map an image")
        if memory.host is not None or not memory.stable:
            return
        persistent = memory.lease is not None and memory.flags & PERSISTENT == PERSISTENT
        if not persistent:
            if not self._context.software:
                raise Unsupported("the buffer lies in device memory, so mapping it would copy it")
            if memory.flags & READ_WRITE != READ_WRITE or not memory.size:
                raise Unsupported("the buffer's storage does not allow mapping")
        if memory.mapped:
            raise Unsupported("the buffer is already mapped by other code")
        if not self._aliases(persistent):
            raise Unsupported("a probe showed that the driver maps a copy of a buffer")
        if persistent:
            memory.host = memory.map(PERSISTENT)
        else:
            memory.stable = False

    def _aliases(self, persistent: bool) -> bool:
        """Whether a byte written through a mapping arrives without being flushed."""
        if persistent not in self._probed:
            layout, byte = buffer_layout(1, np.uint8), np.zeros((1, 1, 1), np.uint8)
            if persistent:
                probe = allocate_buffer(self._context, layout, host_visible=True)
                probe.map(PERSISTENT)[0] = 1
            else:
                probe = mutable_buffer(self._context, layout, 1, address_of(byte))
                probe.map(READ_WRITE | c.MAP_FLUSH_EXPLICIT_BIT)[0] = 1
                probe.unmap()
            probe.download(byte, layout.whole, None)
            probe.discard()
            self._probed[persistent] = bool(byte.item())
        return self._probed[persistent]

    def import_obstacle(self) -> str | None:
        pins = "GL_AMD_pinned_memory" in self._context.gl.extensions
        return None if pins else "the OpenGL driver lacks GL_AMD_pinned_memory"

    def import_host(self, host: Bytes, layout: Layout, queue: Queue, *, stable: bool) -> Memory:
        if obstacle := self.import_obstacle():
            raise Unsupported(obstacle)
        if not stable or address_of(host) % PAGE or host.size % PAGE:
            raise Unsupported("OpenGL imports only whole pages of host memory")
        size = max(layout.nbytes, 1)
        name, lease, error = self._pin(host, size)
        # A driver may refuse any pages. AMD's kernel driver pins no mapping of a file or device.
        if error == c.INVALID_OPERATION and not self._pin(zeroed_pages(PAGE), PAGE)[2]:
            raise Unsupported("the OpenGL driver imports ordinary host memory, but not this mapping")
        if error:
            raise failure("glBufferData", error)
        check_imported_buffer(self._context, "glBufferData", name, size)
        buffer = Buffer(self._context, layout, name, size, MUTABLE, lease)
        buffer.host = host
        return buffer

    def _pin(self, host: Bytes, size: int) -> tuple[int, Lease, int]:
        """A new buffer over `host`, its lease, and OpenGL's error if there was one."""
        gl = self._context.gl
        name, lease = new_name(self._context, "buffer", host)
        gl.take_error()
        # This binding cannot be queried, and serves only for this one call.
        gl.BindBuffer(c.EXTERNAL_VIRTUAL_MEMORY_BUFFER_AMD, name)
        gl.BufferData(c.EXTERNAL_VIRTUAL_MEMORY_BUFFER_AMD, size, address_of(host), c.DYNAMIC_COPY)
        gl.BindBuffer(c.EXTERNAL_VIRTUAL_MEMORY_BUFFER_AMD, 0)
        return name, lease, gl.take_error()

    def emit_to_host(self, memories: Sequence[Memory], queue: Queue) -> list[Operation]:
        return self._context.emit_wait(queue) + self._emit_for_unstable("map", _map, memories)

    def emit_to_device(self, memories: Sequence[Memory], queue: Queue) -> list[Operation]:
        return self._emit_for_unstable("unmap", _unmap, memories)

    def _emit_for_unstable(
        self, verb: str, move: Callable[[Buffer], None], memories: Sequence[Memory]
    ) -> list[Operation]:
        """The other buffers stay mapped."""
        unstable = (memory for memory in memories if not memory.stable)
        return [python_operation(self._context, f"{verb} {memory}", move, memory) for memory in unstable]


def _map(buffer: Buffer) -> None:
    if not buffer.lent:
        buffer.lent = True
        buffer.host = buffer.map(READ_WRITE)


def _unmap(buffer: Buffer) -> None:
    if buffer.lent:
        # Without `host`, the last map or unmap was cut short.
        certain, buffer.host = buffer.host is not None, None
        if certain or buffer.mapped:
            buffer.unmap()
        buffer.lent = False

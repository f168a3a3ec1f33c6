"""Vulkan's part in the `mapped` route. The specification promises that coherent memory is the same memory."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..._core.capabilities import HostSharing
from ..._core.errors import Unsupported
from ..._core.handles import HOST
from ..._core.hostmem import PAGE, address_of, round_up
from ..._core.layout import Bytes, Layout
from ..._core.protocol import Memory, Queue, closed_on_failure
from .allocation import bind_host
from .buffers import Buffer

if TYPE_CHECKING:
    from .context import VulkanContext

_HOST_MEMORY = "VK_EXT_external_memory_host"


class VulkanHostSharing(HostSharing):
    def __init__(self, context: "VulkanContext") -> None:
        self._context = context

    def expose(self, memory: Memory) -> None:
        if memory.image:
            raise Unsupported("the host cannot address a Vulkan image")
        super().expose(memory)

    def import_host(self, host: Bytes, layout: Layout, queue: Queue, *, stable: bool) -> Memory:
        context, physical = self._context, self._context.physical
        if _HOST_MEMORY not in context.extensions:
            raise Unsupported(f"the Vulkan device does not have {_HOST_MEMORY} enabled")
        if not stable:
            raise Unsupported("Vulkan cannot keep hold of memory that is mapped anew for each block")
        if (
            physical.more_properties(
                "VkPhysicalDeviceExternalMemoryHostPropertiesEXT"
            ).minImportedHostPointerAlignment
            > PAGE
        ):
            raise Unsupported("the Vulkan driver imports host memory only in units larger than a page")
        # The import takes the whole pages that the memory touches.
        address, size = address_of(host), max(layout.nbytes, 1)
        offset = address % PAGE
        with closed_on_failure(Buffer(context, layout)) as buffer:
            buffer.create(size, [HOST])
            bind_host(buffer, address - offset, round_up(offset + size, PAGE), offset, host)
        buffer.host = host
        return buffer

    def to_host(self, memories: Sequence[Memory], queue: Queue) -> None:
        submitter = self._context.submitter
        submitter.submit([submitter.barrier()], host_waits=True)

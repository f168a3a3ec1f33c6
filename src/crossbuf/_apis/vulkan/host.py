"""Vulkan's part in the `mapped` route. The specification promises that coherent memory is the same memory."""

from collections.abc import Sequence
from contextlib import closing
from functools import cached_property
from typing import TYPE_CHECKING

from ..._core.capabilities import HostSharing
from ..._core.context import Queue
from ..._core.errors import Unsupported
from ..._core.handles import HOST
from ..._core.hostmem import PAGE, address_of, round_up, zeroed_pages
from ..._core.layout import Bytes, Layout
from ..._core.memory import Memory, closed_on_failure
from ..._core.operations import Operation, python_operation
from . import generated as c
from .allocation import Allocation, bind_host, must_be_dedicated
from .buffers import Buffer
from .faults import DISOWNS_HOST_IMPORT, HIDES_HOST_IMPORT

if TYPE_CHECKING:
    from .context import VulkanContext

# The specification lets a driver refuse any pointer. AMD's kernel driver pins no mapping of a file or device.
_SPECIAL_PAGES = "the Vulkan driver imports ordinary host memory, but not this mapping"
_HOST_MEMORY = "VK_EXT_external_memory_host"


class VulkanHostSharing(HostSharing):
    def __init__(self, context: "VulkanContext") -> None:
        self._context = context

    def expose(self, memory: Memory) -> None:
        if memory.image:
            raise Unsupported("the host cannot address a Vulkan image")
        super().expose(memory)

    def import_obstacle(self) -> str | None:
        context, physical = self._context, self._context.physical
        if _HOST_MEMORY not in context.extensions:
            return f"the Vulkan device does not have {_HOST_MEMORY} enabled"
        sharing = physical.buffer_sharing(HOST)
        importable = sharing.externalMemoryFeatures & c.EXTERNAL_MEMORY_FEATURE_IMPORTABLE_BIT
        if not importable and HIDES_HOST_IMPORT not in context.faults:
            if DISOWNS_HOST_IMPORT in context.faults:
                return str(DISOWNS_HOST_IMPORT)
            return "the Vulkan driver cannot import host memory as a buffer"
        if must_be_dedicated(sharing):
            return "the Vulkan driver imports only dedicated allocations, which host memory cannot be"
        units = physical.more_properties("VkPhysicalDeviceExternalMemoryHostPropertiesEXT")
        if units.minImportedHostPointerAlignment > PAGE:
            return "the Vulkan driver imports host memory only in units larger than a page"
        return None

    def import_host(self, host: Bytes, layout: Layout, queue: Queue, *, stable: bool) -> Memory:
        if obstacle := self.import_obstacle():
            raise Unsupported(obstacle)
        if not stable:
            raise Unsupported("Vulkan cannot keep hold of memory that is mapped anew for each block")
        if not self._aliases:
            raise Unsupported(f"a probe showed that {self._context} keeps a copy of host memory")
        with closed_on_failure(Buffer(self._context, layout)) as buffer:
            _import_into(buffer, host, max(layout.nbytes, 1), _SPECIAL_PAGES)
        buffer.host = host
        return buffer

    @cached_property
    def _aliases(self) -> bool:
        """Whether an import shows what the host writes afterwards."""
        host, context = zeroed_pages(PAGE), self._context
        with closing(Buffer(context, Layout((PAGE,), host.dtype, image=False, normalized=False))) as buffer:
            allocation = _import_into(buffer, host, PAGE)
            mapped = allocation.map(PAGE)
            assert mapped is not None and allocation.lease is not None
            host[0] = 1
            seen = bool(mapped[0] == 1)
            allocation.lease.release()
        return seen

    def emit_to_host(self, memories: Sequence[Memory], queue: Queue) -> list[Operation]:
        return [python_operation(self._context, "barrier, host wait", self._show_to_host)]

    def _show_to_host(self) -> None:
        submitter = self._context.submitter
        submitter.submit([submitter.barrier()], host_waits=True)


def _import_into(buffer: Buffer, host: Bytes, size: int, refusal: str = "") -> Allocation:
    """The import takes the whole pages that the memory touches."""
    address = address_of(host)
    offset = address % PAGE
    buffer.create(size, [HOST])
    return bind_host(buffer, address - offset, round_up(offset + size, PAGE), offset, host, refusal)

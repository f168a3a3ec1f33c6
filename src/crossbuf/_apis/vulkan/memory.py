"""What Vulkan's buffers and images have in common."""

import itertools
from abc import abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..._arrays import padding
from ..._core.context import Queue
from ..._core.errors import Unsupported
from ..._core.handles import DMA_BUF
from ..._core.layout import Box, Bytes, Layout
from ..._core.lease import Lease
from ..._core.memory import Memory
from . import generated as c

if TYPE_CHECKING:
    from .allocation import Allocation
    from .buffers import Buffer
    from .context import VulkanContext

_MAX_RECORDED_COPIES = 16
_serials = itertools.count()


class VulkanMemory(Memory):
    context: "VulkanContext"
    handle = 0
    usage: int | None = None

    def __init__(self, context: "VulkanContext", layout: Layout) -> None:
        super().__init__(context, layout)
        # Handles are reused, so recorded copies know their other end by this.
        self.serial = next(_serials)
        # Whether this queue family owns it, and not an outside party.
        self.acquired = True
        self.allocation: Allocation | None = None
        self.lease: Lease | None = None
        self.shared_as: Any = None
        self._copies: dict[object, int] = {}
        self._transfers: dict[bool, int] = {}
        self._staging: Buffer | None = None
        self._open = True
        context.submitter.join()

    @abstractmethod
    def describe(self) -> Any:
        """A `VulkanBuffer` or `VulkanImage`."""

    @abstractmethod
    def record_copy(self, commands: int, other: "VulkanMemory", box: Box, inward: bool) -> None: ...

    @abstractmethod
    def record_transfer(self, commands: int, families: tuple[int, int], inward: bool) -> None:
        """Record the release to, or the acquire from, an outside party."""

    def native(self, queue: Queue) -> Any:
        self.shared_as = self.shared_as or self.describe()
        return self.shared_as

    def memory_details(self) -> dict[str, Any]:
        """The keywords that `VulkanBuffer` and `VulkanImage` share."""
        allocation = self.allocation
        assert allocation is not None
        return {
            "memory": allocation.handle,
            "allocation_size": allocation.size,
            "offset": allocation.offset,
            "memory_type": allocation.memory_type,
            "dedicated": allocation.dedicated,
            "usage": self.usage,
        }

    def between_barriers(self, record: Callable[[int], None]) -> int:
        submitter = self.context.submitter

        def fenced(commands: int) -> None:
            submitter.record_barrier(commands)
            record(commands)
            submitter.record_barrier(commands)

        return submitter.record(fenced)

    def run_once(self, record: Callable[[int], None]) -> None:
        commands = self._copies[record] = self.between_barriers(record)
        self.context.submitter.submit([commands], host_waits=True)
        self.context.submitter.free([self._copies.pop(record)])

    def check_copyable(self) -> None:
        # Buffers and images use the same bit.
        if self.usage is not None and not self.usage & c.BUFFER_USAGE_TRANSFER_SRC_BIT:
            raise Unsupported("The Vulkan object cannot be copied: its usage lacks TRANSFER_SRC.")

    def note_usage(self, usage: int | None) -> None:
        self.usage = usage
        if usage is not None and not usage & c.BUFFER_USAGE_TRANSFER_DST_BIT:
            self.read_only = "its usage lacks TRANSFER_DST"

    def copy_command(self, other: "VulkanMemory", box: Box, *, inward: bool) -> int:
        """Copies `box` from `other` if `inward`, else to it."""
        key = (other.serial, box, inward)
        if key not in self._copies:
            (other if inward else self).check_copyable()
            if len(self._copies) >= _MAX_RECORDED_COPIES:
                self.context.submitter.discard(self._copies.pop(next(iter(self._copies))))
            self._copies[key] = self.between_barriers(
                lambda commands: self.record_copy(commands, other, box, inward)
            )
        return self._copies[key]

    def transfer_command(self, inward: bool) -> int:
        if inward not in self._transfers:
            context = self.context
            assert self.allocation is not None
            foreign = DMA_BUF in self.allocation.kinds and "VK_EXT_queue_family_foreign" in context.extensions
            outside = c.QUEUE_FAMILY_FOREIGN_EXT if foreign else c.QUEUE_FAMILY_EXTERNAL
            families = (outside, context.family) if inward else (context.family, outside)
            self._transfers[inward] = context.submitter.record(
                lambda commands: self.record_transfer(commands, families, inward)
            )
        return self._transfers[inward]

    def _staging_buffer(self) -> "Buffer":
        if self._staging is None:
            from .buffers import allocate_buffer

            self._staging = allocate_buffer(self.context, self.copy_layout, host_visible=True)
        return self._staging

    def upload(self, rows: Bytes, box: Box, queue: Queue) -> None:
        staging = self._staging_buffer()
        if self.padded:
            padding.move_rows(rows, staging.host_rows(box), self.layout, box, pads=True)
        else:
            staging.upload(rows, box, queue)
        self.context.submitter.submit([self.copy_command(staging, box, inward=True)])

    def download(self, rows: Bytes, box: Box, queue: Queue) -> None:
        staging = self._staging_buffer()
        self.context.submitter.submit([self.copy_command(staging, box, inward=False)], host_waits=True)
        assert staging.host is not None
        staged = staging.layout.rows(staging.host, box)
        if self.padded:
            padding.move_rows(rows, staged, self.layout, box, pads=False)
        else:
            rows[...] = staged

    def close(self) -> None:
        if not self._open:
            return
        self._open = False
        if self.context.submitter.unsettled:
            self.context.submitter.defer(self._free)
        else:
            self._free()

    def _free(self) -> None:
        self.context.submitter.free([*self._copies.values(), *self._transfers.values()])
        if self._staging:
            self._staging.close()
        if self.lease:
            self.lease.release()
        if self.allocation:
            self.allocation.close()
        self.host = self.allocation = self._staging = None
        self.context.submitter.leave()

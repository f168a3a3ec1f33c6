"""Buffers that crossbuf allocates or imports, and that wgpu takes for its own."""

from collections.abc import Sequence
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ..._core.context import Queue
from ..._core.errors import DriverError, Error, StateError, Unsupported
from ..._core.hostmem import address_of, array_at, round_up
from ..._core.layout import Layout, buffer_layout
from ..._core.memory import closed_on_failure
from ..vulkan import generated as c
from ..vulkan.allocation import Allocation
from ..vulkan.buffers import Buffer, BufferExporter, allocate_buffer
from ..vulkan.physical import BUFFER_USAGE
from . import layer
from .buffers import USAGE, WORD, new_buffer

if TYPE_CHECKING:
    from .connected import ConnectedContext

_NEEDED_USAGE = BUFFER_USAGE & ~(
    c.BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT | c.BUFFER_USAGE_STORAGE_TEXEL_BUFFER_BIT
)
_LARGEST_TEXEL = 16


class _Loan(NamedTuple):
    """What `share` needs to take a lent buffer back. It refers to no object, so that it keeps none alive."""

    serial: int
    handle: int
    size: int
    # `Allocation`'s arguments, after the context.
    allocation: tuple[int, int, int | None, bool, tuple[str, ...]]
    host_address: int | None


# By `GPUBuffer`.
_loans: WeakKeyDictionary[Any, _Loan] = WeakKeyDictionary()


class LentBuffer(Buffer):
    """wgpu gets it only when `native` is first asked for. It is then freed once both have let go."""

    context: "ConnectedContext"
    gpu_buffer: Any = None

    def create(self, size: int, kinds: Sequence[str]) -> None:
        if self.usage is None or _NEEDED_USAGE & ~self.usage:
            raise Unsupported("the exporter's buffer lacks a usage that wgpu's has")
        super().create(round_up(size, WORD), kinds)

    def native(self, queue: Queue) -> Any:
        if self.gpu_buffer is None:
            gpu_buffer, serial = self.lend(round_up(self.layout.nbytes or 1, WORD))
            # An import is not taken back, since its exporter may be using it.
            if self.allocation and not self.allocation.imported:
                _loans[gpu_buffer] = self._describe_loan(serial)
            self.gpu_buffer = gpu_buffer
        return self.gpu_buffer

    def _describe_loan(self, serial: int) -> _Loan:
        held = self.allocation
        assert held is not None
        allocation = held.handle, held.size, held.memory_type, held.dedicated, held.kinds
        address = None if self.host is None else address_of(self.host)
        return _Loan(serial, self.handle, self.size, allocation, address)

    def lend(self, size: int, usage: str = USAGE) -> tuple[Any, int]:
        """A `GPUBuffer` that claims to have `size` bytes, and the loan's serial."""
        context = self.context
        assert self.allocation is not None
        context.check_alive()
        serial = layer.functions().open_loan(context.device, self.handle, self.allocation.handle, self.size)
        if not serial:
            raise MemoryError

        def create_and_clear() -> tuple[Any, Any]:
            # wgpu would zero it at its first use. The layer drops this clear, and wgpu counts it as done.
            gpu_buffer = new_buffer(context.gpu_device, size, usage)
            encoder = context.gpu_device.create_command_encoder()
            encoder.clear_buffer(gpu_buffer)
            return gpu_buffer, encoder.finish()

        (gpu_buffer, commands), request = layer.under_request(
            create_and_clear, kind=layer.LEND, device=context.facts, ours=self.handle, size=size
        )
        if request.seen != layer.SAW_LOAN:
            raise DriverError(
                context.api, "create_buffer", 0, "wgpu did not take the buffer that it was lent"
            )
        context.submit([commands])
        return gpu_buffer, serial

    def close(self) -> None:
        gpu_buffer, self.gpu_buffer = self.gpu_buffer, None
        if gpu_buffer and not (self.acquired or self.context.lost):
            # wgpu may go on using it, so its queue has to own it.
            with suppress(Error):
                self.context.external.acquire([self], None, None)
                self.context.wait(None)
        super().close()


def taken_back(context: "ConnectedContext", layout: Layout, gpu_buffer: Any) -> LentBuffer | None:
    """The memory of a `GPUBuffer`, if it is one that crossbuf lent."""
    if (loan := _loans.get(gpu_buffer)) is None:
        return None
    vk, allocation = context.vk, Allocation(context, *loan.allocation)
    with closed_on_failure(LentBuffer(context, layout)) as buffer:
        if not layer.functions().hold(context.device, loan.handle, loan.serial, 2):
            raise StateError("The GPUBuffer has been destroyed.")
        buffer.lease = context.lease("buffer", vk.DestroyBuffer, loan.handle)
        allocation.lease = context.lease("memory", vk.FreeMemory, allocation.handle)
        buffer.handle, buffer.size, buffer.allocation = loan.handle, loan.size, allocation
        buffer.gpu_buffer = gpu_buffer
        buffer.exporter = BufferExporter(buffer) if allocation.kinds else None
        if loan.host_address:
            buffer.host = array_at(loan.host_address, (layout.nbytes or 1,), owner=allocation.lease)
    return buffer


class Placeholder:
    """Stands for crossbuf's end of a copy that wgpu records. It holds one texel, whatever wgpu is told."""

    def __init__(self, context: "ConnectedContext") -> None:
        self._context = context
        self._current: tuple[Any, int] | None = None

    def at_least(self, size: int) -> tuple[Any, int]:
        """The `GPUBuffer`, and its Vulkan handle."""
        current, context = self._current, self._context
        if current is None or current[0].size < size:
            with closing(
                allocate_buffer(context, buffer_layout(_LARGEST_TEXEL, np.uint8), host_visible=False)
            ) as small:
                assert isinstance(small, LentBuffer)
                current = self._current = small.lend(size, "COPY_SRC|COPY_DST")[0], small.handle
        return current

"""A Direct3D 12 queue, crossbuf's or the user's."""

from typing import TYPE_CHECKING, Any

from .. import _apis
from .._core.natives import as_raw_handle
from .device import Device

if TYPE_CHECKING:
    from .._apis.d3d12.context import D3D12Context


class D3D12Device(Device):
    """Your own Direct3D 12 queue, from raw pointers. `device("d3d12")` gives one of crossbuf's.

    It holds a reference to each for as long as it or its resources live.

    Args:
        device: The address of the `ID3D12Device`.
        queue: That of the direct, compute or copy `ID3D12CommandQueue` that crossbuf submits to, and
            only during its own calls.
    """

    __slots__ = ()
    _context: "D3D12Context"

    def __init__(self, device: Any, queue: Any) -> None:
        pointers = {"device": as_raw_handle(device, "device"), "queue": as_raw_handle(queue, "queue")}
        for name, pointer in pointers.items():
            if not pointer:
                raise ValueError(f"{name} is null.")
        super().__init__(_apis.load("d3d12").users_context(**pointers), None)
        self._context.default_device = self

    @property
    def device(self) -> int:
        return int(self._context.device.pointer)

    @property
    def queue(self) -> int:
        return int(self._context.queue.pointer)

    @property
    def luid(self) -> bytes:
        """The 8 bytes by which Windows knows the adapter."""
        assert self._context.luid is not None
        return self._context.luid

"""One queue of a Direct3D 12 device."""

import threading
from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

from ..._core.context import Context, Queue
from ..._core.layout import Box, Layout
from ..._core.lease import Lease
from ..._core.memory import Memory
from .allocation import allocate
from .binding import Com
from .external import D3D12ExternalSharing
from .faults import FAULTS, MADE_UP_ADAPTER
from .host import D3D12HostSharing
from .memory import D3D12Memory
from .queues import Submitter


class Adapter(NamedTuple):
    name: str
    luid: bytes
    software: bool


class D3D12Context(Context):
    api = "d3d12"
    graphics = True
    known_faults = FAULTS

    def __init__(self, adapter: Adapter, open_device: Callable[[bytes], tuple[Com, Com]]) -> None:
        super().__init__()
        self.name, self.luid, self.software = adapter
        self.driver = (
            "Wine, which may make up the adapter's name" if MADE_UP_ADAPTER.affects(self) else "Windows"
        )
        self._open_device = partial(open_device, adapter.luid)
        self._opened: tuple[Com, Com] | None = None
        self._opening = threading.Lock()
        self.submitter = Submitter(self)
        self.host_sharing = D3D12HostSharing(self)
        self.external = D3D12ExternalSharing(self)

    def open(self) -> tuple[Com, Com]:
        """The device and the queue. crossbuf's own are made on first use."""
        with self._opening:
            if self._opened is None:
                device, queue = self._open_device()
                self._opened = device.released_with(self), queue.released_with(self)
        return self._opened

    @cached_property
    def device(self) -> Com:
        return self.open()[0]

    @cached_property
    def queue(self) -> Com:
        return self.open()[1]

    def lease(self, kind: str, reference: Com, *needs: object) -> Lease:
        return Lease(self, f"d3d12 {kind}", reference.Release, *needs)

    def native(self, queue: Queue) -> int:
        return self.queue.pointer

    def allocate(self, layout: Layout, queue: Queue, *, image: bool, host_visible: bool = False) -> Memory:
        return allocate(self, layout, image=image, host_visible=host_visible)

    def pads(self, layout: Layout) -> bool:
        return layout.channels == 3

    def copy(self, source: Memory, target: Memory, box: Box, queue: Queue) -> None:
        assert isinstance(source, D3D12Memory) and isinstance(target, D3D12Memory)
        inward = target.image or not source.image
        ours, other = (target, source) if inward else (source, target)
        ours.copy(other, box, inward=inward)

    def copies_to_images(self, image: Memory) -> bool:
        return isinstance(image, D3D12Memory) and image.plain

    def wait(self, queue: Queue) -> None:
        self.submitter.wait()

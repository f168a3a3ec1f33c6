"""One queue of a Vulkan device."""

import threading
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from typing import Any

from ..._core.errors import DriverError, StateError
from ..._core.ffi import Functions
from ..._core.layout import Box, Layout
from ..._core.lease import Lease
from ..._core.protocol import Context, Memory, Queue
from .binding import device_functions
from .buffers import allocate_buffer
from .external import VulkanExternalSharing
from .host import VulkanHostSharing
from .images import Image
from .imaging import allocate_image
from .memory import VulkanMemory
from .physical import PhysicalDevice
from .queues import Submitter


class VulkanContext(Context):
    api = "vulkan"
    graphics = True
    external: VulkanExternalSharing

    def __init__(
        self,
        physical: PhysicalDevice,
        open_device: Callable[[], tuple[int, int]],
        family: int,
        extensions: Iterable[str],
        features: Iterable[str],
        api_version: int,
        lock: AbstractContextManager[Any] | None,
        own: bool,
    ) -> None:
        super().__init__()
        self.physical = physical
        self.family = family
        self.extensions = frozenset(extensions)
        self.features = frozenset(features)
        self.api_version = api_version
        self.lock = threading.RLock() if lock is None else lock
        self.own = own
        self.name, self.driver, self.software = physical.name, physical.driver, physical.software
        self.uuid, self.driver_uuid = physical.uuid, physical.driver_uuid
        self.luid, self.pci = physical.luid, physical.pci
        self._open_device = open_device
        self._opened: tuple[int, int] | None = None
        self._opening = threading.Lock()
        # What destroys each object that crossbuf has on the device, oldest first.
        self._objects: dict[Callable[[], None], bool] = {}
        self.submitter = Submitter(self)
        self.host_sharing = VulkanHostSharing(self)
        self.external = VulkanExternalSharing(self)

    @property
    def handles(self) -> tuple[int, int]:
        """The device and the queue. crossbuf's own are made on first use, and kept until exit."""
        if self._opened is None:
            with self._opening:
                self._opened = self._opened or self._open_device()
        return self._opened

    @cached_property
    def device(self) -> int:
        return self.handles[0]

    @cached_property
    def vk(self) -> Functions:
        return device_functions(self.physical.vk_instance, self.device)

    def lease(self, kind: str, destroy: Any, handle: int, *needs: object) -> Lease:
        def free() -> None:
            if self._objects.pop(free, False):
                destroy(self.device, handle, 0)

        self._objects[free] = True
        return Lease(self, f"vulkan {kind}", free, *needs)

    def close(self) -> None:
        """Take everything of crossbuf's off the device, even what open resources use."""
        self.collect()
        with suppress(DriverError):
            self.wait(None)
        for free in list(self._objects):
            free()
        self.submitter.destroy()
        self.lost = True

    def usable(self) -> bool:
        return not self.lost

    def check(self) -> None:
        if self.lost or self.retired:
            super().check()
            if self.lost:
                raise StateError("The VulkanDevice is closed.")

    def native(self, queue: Queue) -> int:
        return self.handles[1]

    def allocate(self, layout: Layout, queue: Queue, *, image: bool, host_visible: bool = False) -> Memory:
        return (
            allocate_image(self, layout)
            if image
            else allocate_buffer(self, layout, host_visible=host_visible)
        )

    def copy(self, source: Memory, target: Memory, box: Box, queue: Queue) -> None:
        assert isinstance(source, VulkanMemory) and isinstance(target, VulkanMemory)
        inward = target.image or not source.image
        ours, other = (target, source) if inward else (source, target)
        self.submitter.submit([ours.copy_command(other, box, inward=inward)])

    def copies_to_images(self, image: Memory) -> bool:
        return isinstance(image, Image) and not image.format.oddity

    def wait(self, queue: Queue) -> None:
        self.submitter.submit([], host_waits=True)

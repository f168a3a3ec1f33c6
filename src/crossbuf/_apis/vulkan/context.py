"""One queue of a Vulkan device."""

import atexit
import sys
import threading
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, suppress
from functools import cached_property, partial
from typing import Any

from ..._core.context import Context, Queue, refuse_if_inherited
from ..._core.errors import DriverError, StateError
from ..._core.ffi import Functions
from ..._core.layout import Box, Layout
from ..._core.lease import Lease
from ..._core.memory import Memory
from .binding import calling_threads, device_functions
from .buffers import Buffer, allocate_buffer
from .external import VulkanExternalSharing
from .faults import FAULTS
from .host import VulkanHostSharing
from .images import Image
from .imaging import allocate_image, lacks_format
from .lifetime import Children, own_instance
from .memory import VulkanMemory
from .physical import PhysicalDevice
from .queues import Submitter


class VulkanContext(Context):
    api = "vulkan"
    graphics = True
    external: VulkanExternalSharing
    known_faults = FAULTS
    # The type of the buffers that it allocates, and imports by handle.
    buffer_class = Buffer
    # `retire` is called even after the interpreter has emptied this module.
    _exiting = staticmethod(sys.is_finalizing)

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
        self._children: Children = {}
        self.submitter = Submitter(self)
        self.host_sharing = VulkanHostSharing(self)
        self.external = VulkanExternalSharing(self)

    @property
    def handles(self) -> tuple[int, int]:
        """The device and the queue. crossbuf's own are made on first use, and kept until exit."""
        if self._opened is None:
            refuse_if_inherited(self.api)
            with self._opening:
                self._opened = self._opened or self._open()
        return self._opened

    def _open(self) -> tuple[int, int]:
        device, queue = self._open_device()
        if owner := own_instance(self.physical.instance):
            owner.add_context(self, device, self._children)
            atexit.register(self.retired.clear)
        return device, queue

    def retire(self, free: Callable[[], None]) -> None:
        # At exit no later call will run `free`, and the mapped arrays that it holds would keep the
        # device from being destroyed. The same goes for what was retired earlier, which `_open` sees to.
        if not self._exiting():
            super().retire(free)

    @cached_property
    def device(self) -> int:
        return self.handles[0]

    @cached_property
    def vk(self) -> Functions:
        return device_functions(self.physical.vk_instance, self.device)

    def track(self, destroy: Any, handle: int, *needs: object) -> Callable[[], None]:
        """Note an object that has to go before the device does. The result destroys it sooner."""
        key = object()
        self._children[key] = destroy, handle, *needs
        return partial(self._destroy, key)

    def _destroy(self, key: object) -> None:
        if child := self._children.pop(key, None):
            destroy, handle, *_ = child
            calling_threads.add(threading.get_ident())
            destroy(self.device, handle, 0)

    def lease(self, kind: str, destroy: Any, handle: int, *needs: object) -> Lease:
        return Lease(self, f"vulkan {kind}", self.track(destroy, handle, *needs), *needs)

    def close(self) -> None:
        """Take everything of crossbuf's off the device, even what open resources use."""
        self.collect()
        with suppress(DriverError):
            self.wait(None)
        self.submitter.destroy()
        for key in list(self._children):
            self._destroy(key)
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

    def pads(self, layout: Layout) -> bool:
        return layout.channels == 3 and lacks_format(self, layout)

    def copy(self, source: Memory, target: Memory, box: Box, queue: Queue) -> None:
        assert isinstance(source, VulkanMemory) and isinstance(target, VulkanMemory)
        inward = target.image or not source.image
        ours, other = (target, source) if inward else (source, target)
        self.submitter.submit([ours.copy_command(other, box, inward=inward)])

    def copies_to_images(self, image: Memory) -> bool:
        return isinstance(image, Image) and not image.format.oddity

    def hand_out(self) -> None:
        """The user gets a handle to make objects with. Nothing may then be destroyed under those at exit."""
        if owner := own_instance(self.physical.instance):
            owner.handed_out = True

    def wait(self, queue: Queue) -> None:
        self.submitter.submit([], host_waits=True)

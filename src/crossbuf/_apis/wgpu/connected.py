"""A wgpu device that is connected: crossbuf uses the Vulkan device and queue under it."""

import atexit
import ctypes
from collections.abc import Callable
from contextlib import closing, suppress
from functools import cached_property
from typing import Any

from ..._core.context import Queue
from ..._core.errors import Error, Unsupported
from ..._core.ffi import Functions, ffi
from ..._core.handles import Handle
from ..._core.layout import Box, Bytes, Layout
from ..._core.memory import Memory
from ..._core.wgpu_natives import WgpuObject
from ..vulkan import generated as c
from ..vulkan.binding import NULL, call, device_functions, instance_functions
from ..vulkan.buffers import allocate_buffer
from ..vulkan.context import VulkanContext
from ..vulkan.external import VulkanExternalSharing
from ..vulkan.host import VulkanHostSharing
from ..vulkan.physical import PhysicalDevice, packed_version
from ..vulkan.queues import Submitter
from . import layer
from .copies import Copied, CopiedBuffer, CopiedTexture
from .lending import LentBuffer, Placeholder, taken_back
from .memory import check_not_destroyed, is_destroyed
from .textures import new_texture

# wgpu destroys the Vulkan device once nothing refers to its `GPUDevice`. This list prevents that while
# crossbuf has objects there: it has the context once for each of them. It is never freed, not even at exit.
_in_use: list["ConnectedContext"] = []
ctypes.pythonapi.Py_IncRef(ctypes.py_object(_in_use))


@atexit.register
def _let_work_finish() -> None:
    """wgpu waits only as it destroys a device, and a driver can crash if the process ends under its work."""
    for context in set(_in_use):
        if not context.lost:
            with suppress(Error):
                context.wait(None)


class _Submitter(Submitter):
    """Its work follows the writes that wgpu has queued, and not yet submitted."""

    _context: "ConnectedContext"

    def join(self) -> None:
        _in_use.append(self._context)
        super().join()

    def leave(self) -> None:
        super().leave()
        _in_use.remove(self._context)

    def submit(self, *arguments: Any, **keywords: Any) -> None:
        self._context.flush()
        super().submit(*arguments, **keywords)

    def signal(self, fence: int) -> None:
        self._context.flush()
        super().signal(fence)


class _ExternalSharing(VulkanExternalSharing):
    shares_images = False

    def import_memory(self, handle: Handle, layout: Layout, queue: Queue) -> Memory:
        memory = super().import_memory(handle, layout, queue)
        if not isinstance(memory, LentBuffer):
            memory.only_for_copies = "wgpu uses only textures that it made itself"
        elif memory.size != layout.nbytes:
            memory.only_for_copies = "wgpu would reach the bytes that follow the buffer"
        return memory


class _HostSharing(VulkanHostSharing):
    def import_host(self, host: Bytes, layout: Layout, queue: Queue, *, stable: bool) -> Memory:
        memory = super().import_host(host, layout, queue, stable=stable)
        memory.only_for_copies = "wgpu could go on using host memory after its owner has freed it"
        return memory


class ConnectedContext(VulkanContext):
    api = "wgpu"
    buffer_class = LentBuffer

    def __init__(self, gpu_device: Any, facts: Any) -> None:
        if facts.api_version < packed_version(1, 1):
            raise Unsupported("connect_wgpu() needs Vulkan 1.1, and the loader has 1.0")
        self.gpu_device, self.facts = gpu_device, facts
        below_the_layer = Functions(
            "vk", c.SIGNATURES, lambda name: facts.get_instance_proc_addr(facts.instance, name.encode())
        )
        physical = PhysicalDevice(below_the_layer, facts.instance, facts.physical_device)
        physical.max_allocation = min(physical.max_allocation, gpu_device.limits["max-buffer-size"])
        super().__init__(
            physical,
            self._find_queue,
            facts.queue_family,
            extensions=[ffi.string(name).decode() for name in facts.extensions if name],
            features=["timelineSemaphore"] if facts.timeline_semaphores else [],
            api_version=min(facts.api_version, physical.api_version),
            lock=None,
            own=False,
        )
        self.submitter = _Submitter(self)
        self.external, self.host_sharing = _ExternalSharing(self), _HostSharing(self)
        self.placeholder = Placeholder(self)
        # What `facts.copies` was before wgpu's last submission that crossbuf knows of.
        self._copies_submitted = 0

    def _find_queue(self) -> tuple[int, int]:
        queue = ffi.new("uint64_t *")
        self.vk.GetDeviceQueue(self.facts.device, self.family, 0, queue)
        return self.facts.device, queue[0]

    @cached_property
    def vk(self) -> Functions:
        """These pass through the layer, which locks the queue, and keeps a buffer while wgpu has it."""
        vk: Any = device_functions(instance_functions(self.facts.instance), self.facts.device)
        vk.DestroyBuffer, vk.FreeMemory = layer.functions().destroy_buffer, layer.functions().free_memory
        return vk  # type: ignore[no-any-return]

    def track(self, destroy: Any, handle: int, *needs: object) -> Callable[[], None]:
        _in_use.append(self)
        return super().track(destroy, handle, *needs)

    def _destroy(self, key: object) -> None:
        if key in self._children:
            super()._destroy(key)
            _in_use.remove(self)

    def native(self, queue: Queue) -> Any:
        return self.gpu_device.queue

    def check_alive(self) -> None:
        """wgpu ends the process if it is asked to submit to a lost device, so this comes first."""
        check_not_destroyed(self.gpu_device)
        call(self.vk, "vkQueueSubmit", self.handles[1], 0, NULL, 0)

    def submit(self, commands: list[Any]) -> None:
        """Have wgpu submit its queued writes, and then `commands`."""
        copies = self.facts.copies
        self.check_alive()
        self.gpu_device.queue.submit(commands)
        self._copies_submitted = copies

    def flush(self) -> None:
        if self.facts.copies != self._copies_submitted and not is_destroyed(self.gpu_device):
            self.submit([])

    def buffer_memory(self, layout: Layout, native: WgpuObject) -> Memory:
        return taken_back(self, layout, native.resource) or CopiedBuffer(self, layout, native)

    def texture_memory(self, layout: Layout, native: WgpuObject) -> Memory:
        return CopiedTexture(self, layout, native)

    def allocate(self, layout: Layout, queue: Queue, *, image: bool, host_visible: bool = False) -> Memory:
        if image:
            return CopiedTexture(self, layout, WgpuObject(new_texture(self.gpu_device, layout)))
        # Guests may be named later, so it is exportable, unless that could keep the host from mapping it.
        if self.software or not host_visible:
            with suppress(Unsupported):
                return allocate_buffer(self, layout, self.external.memory_exports[:1], host_visible=False)
        return allocate_buffer(self, layout, host_visible=host_visible)

    def pads(self, layout: Layout) -> bool:
        return layout.channels == 3

    def copies_to_images(self, image: Memory) -> bool:
        return image.takes_images if isinstance(image, CopiedTexture) else super().copies_to_images(image)

    def copy(self, source: Memory, target: Memory, box: Box, queue: Queue) -> None:
        if isinstance(source, Copied) and source.pairs_with(target):
            source.copy(target, box, inward=False)
        elif isinstance(target, Copied) and target.pairs_with(source):
            target.copy(source, box, inward=True)
        elif isinstance(source, Copied) or isinstance(target, Copied):
            self._copy_through_a_buffer(source, target, box)
        else:
            super().copy(source, target, box, queue)

    def _copy_through_a_buffer(self, source: Memory, target: Memory, box: Box) -> None:
        with closing(allocate_buffer(self, source.copy_layout, host_visible=False)) as between:
            try:
                self.copy(source, between, box, None)
                self.copy(between, target, box, None)
            finally:
                self.drain(None)

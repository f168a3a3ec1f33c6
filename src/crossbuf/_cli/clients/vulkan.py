"""Vulkan's transfer commands, on the queue of crossbuf's device."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple

import crossbuf

from ..._apis.vulkan import generated as c
from ..._apis.vulkan.binding import NULL, call, create, device_functions, instance_functions, struct
from ..._core.hostmem import array_at
from .base import HEIGHT, WIDTH, BaseClient, Host, pattern

# With no shader to loop in, a fill is delayed by clearing a scratch buffer again and again.
_SCRATCH_BYTES = 8 << 20
_ROUNDS_PER_CLEAR = 256
_FOREVER = (1 << 64) - 1
_FORMAT_R8G8B8A8_UNORM = 37
_COHERENT = c.MEMORY_PROPERTY_HOST_VISIBLE_BIT | c.MEMORY_PROPERTY_HOST_COHERENT_BIT
# The properties that memory should have, best first.
_ON_HOST = (_COHERENT | c.MEMORY_PROPERTY_HOST_CACHED_BIT, _COHERENT)
_ON_DEVICE = (c.MEMORY_PROPERTY_DEVICE_LOCAL_BIT, 0)
_ANY_ACCESS = c.ACCESS_MEMORY_READ_BIT | c.ACCESS_MEMORY_WRITE_BIT
_ALL_COMMANDS = c.PIPELINE_STAGE_ALL_COMMANDS_BIT


class _HostBuffer(NamedTuple):
    handle: int
    bytes: Host


class Client(BaseClient):
    """Its buffers last until the process ends."""

    def __init__(self, device: crossbuf.Device) -> None:
        super().__init__(device)
        assert isinstance(device, crossbuf.VulkanDevice)
        vk_instance = instance_functions(device.instance)
        self._device, self._queue = device.device, device.queue
        self._vk = device_functions(vk_instance, self._device)
        self._memory = struct("VkPhysicalDeviceMemoryProperties")
        vk_instance.GetPhysicalDeviceMemoryProperties(device.physical_device, self._memory)
        self._pool = self._create("CommandPool", queueFamilyIndex=device.queue_family)
        # By size, and for a fill by seed too, since fills are left running.
        self._staging: dict[tuple[int, int | None], _HostBuffer] = {}
        # The command buffer and the fence of each submission that the host has not waited for.
        self._pending: list[tuple[int, int]] = []

    def staging(self, nbytes: int) -> Host:
        return self._host_buffer(nbytes).bytes

    def upload(self, native: Any, data: Host) -> None:
        staging = self._host_buffer(data.nbytes)
        if data.ctypes.data != staging.bytes.ctypes.data:
            staging.bytes[:] = data.reshape(-1)
        self._submit(self._copying(staging.handle, native, data, inward=True))
        self._await_pending()

    def download(self, native: Any, out: Host) -> None:
        staging = self._host_buffer(out.nbytes)
        self._submit(self._copying(staging.handle, native, out, inward=False))
        self._await_pending()
        if out.ctypes.data != staging.bytes.ctypes.data:
            out[...] = staging.bytes.reshape(out.shape)

    def start_fill(self, native: Any, seed: int, rounds: int) -> bool:
        data = pattern(seed)
        source = self._host_buffer(data.nbytes, seed)
        source.bytes[:] = data.reshape(-1)
        scratch = self._scratch

        def clear(commands: int) -> None:
            self._vk.CmdFillBuffer(commands, scratch, 0, c.WHOLE_SIZE, 0)

        delay = [clear] * (rounds // _ROUNDS_PER_CLEAR)
        fence = self._submit(*delay, self._copying(source.handle, native, data, inward=True))
        return bool(self._vk.WaitForFences(self._device, 1, [fence], 1, 0))

    def finish(self) -> None:
        self._await_pending()
        # Like the other APIs' calls, this returns at once if there is no work. An empty submission would not.
        context: Any = self.device._context
        if not context.submitter.idle:
            context.wait(None)

    @contextmanager
    def texture(self) -> Iterator[crossbuf.VulkanImage]:
        vk, needs = self._vk, struct("VkMemoryRequirements2")
        usage = c.IMAGE_USAGE_SAMPLED_BIT | c.IMAGE_USAGE_TRANSFER_SRC_BIT | c.IMAGE_USAGE_TRANSFER_DST_BIT
        image = self._create(
            "Image",
            imageType=c.IMAGE_TYPE_2D,
            format=_FORMAT_R8G8B8A8_UNORM,
            extent=(WIDTH, HEIGHT, 1),
            mipLevels=1,
            arrayLayers=1,
            samples=c.SAMPLE_COUNT_1_BIT,
            usage=usage,
        )
        vk.GetImageMemoryRequirements2(
            self._device, struct("VkImageMemoryRequirementsInfo2", image=image), needs
        )
        memory = self._allocate(needs.memoryRequirements, _ON_DEVICE)
        call(vk, "vkBindImageMemory", self._device, image, memory, 0)
        to_general = struct(
            "VkImageMemoryBarrier",
            dstAccessMask=_ANY_ACCESS,
            newLayout=c.IMAGE_LAYOUT_GENERAL,
            srcQueueFamilyIndex=c.QUEUE_FAMILY_IGNORED,
            dstQueueFamilyIndex=c.QUEUE_FAMILY_IGNORED,
            image=image,
            subresourceRange=(c.IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1),
        )
        self._submit(
            lambda commands: vk.CmdPipelineBarrier(
                commands, _ALL_COMMANDS, _ALL_COMMANDS, 0, 0, NULL, 0, NULL, 1, to_general
            )
        )
        yield crossbuf.VulkanImage(self.device, image, (WIDTH, HEIGHT), _FORMAT_R8G8B8A8_UNORM)
        self.finish()
        vk.DestroyImage(self._device, image, 0)
        vk.FreeMemory(self._device, memory, 0)

    def _create(self, kind: str, **members: Any) -> int:
        return create(self._vk, f"vkCreate{kind}", self._device, struct(f"Vk{kind}CreateInfo", **members), 0)

    def _allocate(self, needs: Any, wishes: tuple[int, ...]) -> int:
        types = self._memory.memoryTypes[0 : self._memory.memoryTypeCount]
        index = next(
            index
            for wish in wishes
            for index, kind in enumerate(types)
            if needs.memoryTypeBits >> index & 1 and kind.propertyFlags & wish == wish
        )
        info = struct("VkMemoryAllocateInfo", allocationSize=needs.size, memoryTypeIndex=index)
        return create(self._vk, "vkAllocateMemory", self._device, info, 0)

    def _buffer(self, nbytes: int, wishes: tuple[int, ...]) -> tuple[int, int]:
        """A new buffer, and its memory."""
        usage = c.BUFFER_USAGE_TRANSFER_SRC_BIT | c.BUFFER_USAGE_TRANSFER_DST_BIT
        buffer, needs = self._create("Buffer", size=nbytes, usage=usage), struct("VkMemoryRequirements2")
        info = struct("VkBufferMemoryRequirementsInfo2", buffer=buffer)
        self._vk.GetBufferMemoryRequirements2(self._device, info, needs)
        memory = self._allocate(needs.memoryRequirements, wishes)
        call(self._vk, "vkBindBufferMemory", self._device, buffer, memory, 0)
        return buffer, memory

    def _host_buffer(self, nbytes: int, seed: int | None = None) -> _HostBuffer:
        if (nbytes, seed) not in self._staging:
            buffer, memory = self._buffer(nbytes, _ON_HOST)
            address = create(self._vk, "vkMapMemory", self._device, memory, 0, c.WHOLE_SIZE, 0)
            self._staging[nbytes, seed] = _HostBuffer(buffer, array_at(address, (nbytes,)))
        return self._staging[nbytes, seed]

    @cached_property
    def _scratch(self) -> int:
        return self._buffer(_SCRATCH_BYTES, _ON_DEVICE)[0]

    def _copying(self, buffer: int, native: Any, like: Host, *, inward: bool) -> Callable[[int], None]:
        vk = self._vk

        def copy(commands: int) -> None:
            if isinstance(native, crossbuf.VulkanBuffer):
                ends = (buffer, native.handle) if inward else (native.handle, buffer)
                vk.CmdCopyBuffer(commands, *ends, 1, [(0, 0, like.nbytes)])
                return
            height, width, _ = like.shape
            region = [(0, 0, 0, (c.IMAGE_ASPECT_COLOR_BIT, 0, 0, 1), (0, 0, 0), (width, height, 1))]
            if inward:
                vk.CmdCopyBufferToImage(commands, buffer, native.handle, native.layout, 1, region)
            else:
                vk.CmdCopyImageToBuffer(commands, native.handle, native.layout, buffer, 1, region)

        return copy

    def _submit(self, *steps: Callable[[int], None]) -> int:
        """Record and submit `steps`, each between barriers. Return the fence that they signal."""
        vk = self._vk
        info = struct("VkCommandBufferAllocateInfo", commandPool=self._pool, commandBufferCount=1)
        commands = create(vk, "vkAllocateCommandBuffers", self._device, info)
        call(vk, "vkBeginCommandBuffer", commands, struct("VkCommandBufferBeginInfo"))
        self._barrier(commands)
        for step in steps:
            step(commands)
            self._barrier(commands)
        call(vk, "vkEndCommandBuffer", commands)
        fence = self._create("Fence")
        batch = struct("VkSubmitInfo", commandBufferCount=1, pCommandBuffers=[commands])
        call(vk, "vkQueueSubmit", self._queue, 1, batch, fence)
        self._pending.append((commands, fence))
        return fence

    def _barrier(self, commands: int) -> None:
        barrier = struct(
            "VkMemoryBarrier",
            srcAccessMask=c.ACCESS_MEMORY_WRITE_BIT,
            dstAccessMask=_ANY_ACCESS | c.ACCESS_HOST_READ_BIT,
        )
        later = _ALL_COMMANDS | c.PIPELINE_STAGE_HOST_BIT
        self._vk.CmdPipelineBarrier(commands, _ALL_COMMANDS, later, 0, 1, barrier, 0, NULL, 0, NULL)

    def _await_pending(self) -> None:
        while self._pending:
            commands, fence = self._pending.pop()
            call(self._vk, "vkWaitForFences", self._device, 1, [fence], 1, _FOREVER)
            self._vk.DestroyFence(self._device, fence, 0)
            self._vk.FreeCommandBuffers(self._device, self._pool, 1, [commands])

"""Vulkan's transfer commands. crossbuf only allocates their buffers and submits them."""

from functools import cached_property
from typing import Any

import crossbuf

from ..._apis.vulkan import VulkanContext
from ..._apis.vulkan import generated as c
from ..._apis.vulkan.binding import call, create, struct
from ..._apis.vulkan.buffers import Buffer, allocate_buffer
from ..._core.layout import buffer_layout
from ..._core.vulkan_natives import VulkanBuffer
from .base import BaseClient, Host, pattern

# With no shader to loop in, a fill is delayed by clearing a scratch buffer again and again.
_SCRATCH_BYTES = 8 << 20
_ROUNDS_PER_CLEAR = 256


def _mapping(buffer: Buffer, nbytes: int) -> Host:
    assert buffer.host is not None
    return buffer.host[:nbytes]


class Client(BaseClient):
    def __init__(self, device: crossbuf.Device) -> None:
        super().__init__(device)
        assert isinstance(device._context, VulkanContext)
        self._context = device._context
        self._vk, self._submitter = self._context.vk, self._context.submitter
        self._staging: dict[int, Buffer] = {}
        self._patterns: dict[int, Buffer] = {}
        # The fences of fills, which are kept until `finish`.
        self._fences: list[int] = []

    def staging(self, nbytes: int) -> Host:
        return _mapping(self._staging_buffer(nbytes), nbytes)

    def upload(self, native: Any, data: Host) -> None:
        staging = self.staging(data.nbytes)
        if data.ctypes.data != staging.ctypes.data:
            staging[:] = data.reshape(-1)
        self._copy(self._staging_buffer(data.nbytes), native, data, inward=True)
        self.finish()

    def download(self, native: Any, out: Host) -> None:
        staging = self.staging(out.nbytes)
        self._copy(self._staging_buffer(out.nbytes), native, out, inward=False)
        self.finish()
        if out.ctypes.data != staging.ctypes.data:
            out[...] = staging.reshape(out.shape)

    def start_fill(self, native: Any, seed: int, rounds: int) -> bool:
        vk, device, data = self._vk, self._context.device, pattern(seed)
        if seed not in self._patterns:
            self._patterns[seed] = self._allocate(data.nbytes, host_visible=True)
            _mapping(self._patterns[seed], data.nbytes)[:] = data.reshape(-1)
        fence = create(vk, "vkCreateFence", device, struct("VkFenceCreateInfo"), 0)
        self._fences.append(fence)
        self._submitter.submit([self._clear] * (rounds // _ROUNDS_PER_CLEAR))
        self._copy(self._patterns[seed], native, data, inward=True)
        call(vk, "vkQueueSubmit", self.device.native, 0, struct("VkSubmitInfo"), fence)
        return bool(vk.WaitForFences(device, 1, [fence], 1, 0))

    def finish(self) -> None:
        # Like the other APIs' calls, this returns at once if there is no work. An empty submission would not.
        if self._fences or not self._submitter.idle:
            self._submitter.submit([], host_waits=True)
        while self._fences:
            self._vk.DestroyFence(self._context.device, self._fences.pop(), 0)

    def _allocate(self, nbytes: int, *, host_visible: bool) -> Buffer:
        return allocate_buffer(self._context, buffer_layout(nbytes, "uint8"), host_visible=host_visible)

    def _staging_buffer(self, nbytes: int) -> Buffer:
        if nbytes not in self._staging:
            self._staging[nbytes] = self._allocate(nbytes, host_visible=True)
        return self._staging[nbytes]

    @cached_property
    def _clear(self) -> int:
        self._scratch = scratch = self._allocate(_SCRATCH_BYTES, host_visible=False)
        return scratch.between_barriers(
            lambda commands: self._vk.CmdFillBuffer(commands, scratch.handle, 0, c.WHOLE_SIZE, 0)
        )

    def _copy(self, buffer: Buffer, native: Any, like: Host, *, inward: bool) -> None:
        vk = self._vk

        def copy(commands: int) -> None:
            if isinstance(native, VulkanBuffer):
                ends = (buffer.handle, native.handle) if inward else (native.handle, buffer.handle)
                vk.CmdCopyBuffer(commands, *ends, 1, [(0, 0, like.nbytes)])
                return
            height, width, _ = like.shape
            region = [(0, 0, 0, (c.IMAGE_ASPECT_COLOR_BIT, 0, 0, 1), (0, 0, 0), (width, height, 1))]
            if inward:
                vk.CmdCopyBufferToImage(commands, buffer.handle, native.handle, native.layout, 1, region)
            else:
                vk.CmdCopyImageToBuffer(commands, native.handle, native.layout, buffer.handle, 1, region)

        commands = buffer.between_barriers(copy)
        self._submitter.submit([commands])
        self._submitter.discard(commands)

"""Records command buffers once, and submits them."""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from ..._core.external import Point
from ..._core.ffi import ffi
from ..._core.handles import COUNTER_KINDS
from ..._core.waiting import SLICE_NANOSECONDS, wait_until
from . import generated as c
from .binding import NULL, call, check, create, struct

if TYPE_CHECKING:
    from .context import VulkanContext

ALL_COMMANDS = c.PIPELINE_STAGE_ALL_COMMANDS_BIT
ANY_ACCESS = c.ACCESS_MEMORY_READ_BIT | c.ACCESS_MEMORY_WRITE_BIT
_MAX_DEFERRED = 64


class Submitter:
    """On a user's device its pool and fences exist only while crossbuf has memory there."""

    def __init__(self, context: "VulkanContext") -> None:
        self._context = context
        self._lock = threading.RLock()
        self._users = 0
        self._pool = 0
        self._barrier = 0
        self._fences: list[int] = []
        self._idle_fences: list[int] = []
        self._deferred: list[Callable[[], None]] = []
        # The semaphore to wait for and that to signal, and then their values.
        self._points = ffi.new("uint64_t[4]")
        self._values = struct(
            "VkTimelineSemaphoreSubmitInfo",
            pWaitSemaphoreValues=self._points + 2,
            pSignalSemaphoreValues=self._points + 3,
        )
        self._info = struct(
            "VkSubmitInfo",
            pWaitSemaphores=self._points,
            pSignalSemaphores=self._points + 1,
            pWaitDstStageMask=[ALL_COMMANDS],
        )

    def join(self) -> None:
        with self._lock:
            self._users += 1

    def leave(self) -> None:
        with self._lock:
            self._users -= 1
            if not (self._users or self._context.own):
                self.destroy()

    def destroy(self) -> None:
        context = self._context
        with self._lock:
            if not context.lost:
                vk = context.vk
                vk.DestroyCommandPool(context.device, self._pool, 0)
                for fence in self._fences:
                    vk.DestroyFence(context.device, fence, 0)
            self._pool = self._barrier = 0
            self._fences, self._idle_fences, self._deferred = [], [], []

    def record(self, commands: Callable[[int], None]) -> int:
        """A command buffer that can be submitted again and again, even while it is pending."""
        vk, device = self._context.vk, self._context.device
        with self._lock:
            if not self._pool:
                info = struct("VkCommandPoolCreateInfo", queueFamilyIndex=self._context.family)
                self._pool = create(vk, "vkCreateCommandPool", device, info, 0)
            info = struct("VkCommandBufferAllocateInfo", commandPool=self._pool, commandBufferCount=1)
            buffer = create(vk, "vkAllocateCommandBuffers", device, info)
            try:
                info = struct("VkCommandBufferBeginInfo", flags=c.COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT)
                call(vk, "vkBeginCommandBuffer", buffer, info)
                commands(buffer)
                call(vk, "vkEndCommandBuffer", buffer)
            except BaseException:
                self.free([buffer])
                raise
        return buffer

    def free(self, buffers: Sequence[int]) -> None:
        """Free command buffers that are not pending."""
        context = self._context
        with self._lock:
            if buffers and not context.lost:
                context.vk.FreeCommandBuffers(context.device, self._pool, len(buffers), list(buffers))

    def defer(self, free: Callable[[], None]) -> None:
        """Free something that submitted work may still use, after the next host wait."""
        with self._lock:
            self._deferred.append(free)

    def discard(self, buffer: int) -> None:
        self.defer(partial(self.free, [buffer]))
        if len(self._deferred) > _MAX_DEFERRED:
            self.submit([], host_waits=True)

    def record_barrier(self, buffer: int) -> None:
        """Everything before, and its writes, comes before everything after, the host included."""
        vk = self._context.vk
        access = ANY_ACCESS | c.ACCESS_HOST_READ_BIT | c.ACCESS_HOST_WRITE_BIT
        barrier = struct("VkMemoryBarrier", srcAccessMask=c.ACCESS_MEMORY_WRITE_BIT, dstAccessMask=access)
        vk.CmdPipelineBarrier(
            buffer, ALL_COMMANDS, ALL_COMMANDS | c.PIPELINE_STAGE_HOST_BIT, 0, 1, barrier, 0, NULL, 0, NULL
        )

    def barrier(self) -> int:
        with self._lock:
            self._barrier = self._barrier or self.record(self.record_barrier)
        return self._barrier

    def submit(
        self,
        buffers: list[int],
        wait: Point | None = None,
        signal: Point | None = None,
        *,
        host_waits: bool = False,
        submitted: Callable[[], None] | None = None,
    ) -> None:
        """One batch. `submitted` is called once the queue has it, since the host's wait may yet fail."""
        context, info = self._context, self._info
        vk = context.vk
        # The user's lock comes first: they may hold it when they call us.
        with context.lock, self._lock:
            fence = self._fence() if host_waits else 0
            array = info.pCommandBuffers = ffi.new("uint64_t[]", buffers)
            info.commandBufferCount = len(array)
            self._set_points(info, wait, signal)
            code = vk.QueueSubmit(context.handles[1], 1 if buffers or wait or signal else 0, info, fence)
            if code:
                self._idle_fences += [fence] if fence else []
                check("vkQueueSubmit", code)
            if host_waits:
                due, self._deferred = self._deferred, []
        if submitted:
            submitted()
        if host_waits:
            try:
                self._await(fence)
            except BaseException:
                with self._lock:
                    self._deferred += [partial(self._recycle, fence), *due]
                raise
            self._recycle(fence)
            for free in due:
                free()

    def _set_points(self, info: Any, wait: Point | None, signal: Point | None) -> None:
        counted = False
        for index, point in enumerate((wait, signal)):
            if point:
                self._points[index], self._points[index + 2] = point.semaphore.value, point.value
                counted |= point.semaphore.kind in COUNTER_KINDS
        info.waitSemaphoreCount = self._values.waitSemaphoreValueCount = wait is not None
        info.signalSemaphoreCount = self._values.signalSemaphoreValueCount = signal is not None
        info.pNext = self._values if counted else NULL

    def _fence(self) -> int:
        if not self._idle_fences:
            self._fences.append(
                create(
                    self._context.vk, "vkCreateFence", self._context.device, struct("VkFenceCreateInfo"), 0
                )
            )
            return self._fences[-1]
        return self._idle_fences.pop()

    def _await(self, fence: int) -> None:
        vk, device, fences = self._context.vk, self._context.device, ffi.new("uint64_t *", fence)

        def passed() -> bool:
            code = vk.WaitForFences(device, 1, fences, 1, SLICE_NANOSECONDS)
            check("vkWaitForFences", code)
            return not code

        if not passed():
            wait_until(passed, self._context)

    def _recycle(self, fence: int) -> None:
        call(self._context.vk, "vkResetFences", self._context.device, 1, [fence])
        self._idle_fences.append(fence)

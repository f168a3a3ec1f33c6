"""Records command buffers once, and submits them."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from ..._core.errors import DriverError
from ..._core.external import Point
from ..._core.ffi import ffi
from ..._core.handles import COUNTER_KINDS
from ..._core.waiting import SLICE_NANOSECONDS, wait_until
from . import generated as c
from .binding import NULL, call, calling_threads, check, create, struct

if TYPE_CHECKING:
    from .context import VulkanContext

ALL_COMMANDS = c.PIPELINE_STAGE_ALL_COMMANDS_BIT
ANY_ACCESS = c.ACCESS_MEMORY_READ_BIT | c.ACCESS_MEMORY_WRITE_BIT
_MAX_DEFERRED = 64
_MAX_BATCHES = 1024
# A semaphore's kind, a pointer to its handle, and a pointer to its value.
Pointers = tuple[str, Any, Any]


class Submitter:
    """On a user's device its pool and fences exist only while crossbuf has memory there."""

    def __init__(self, context: "VulkanContext") -> None:
        self._context = context
        self._lock = threading.RLock()
        self._users = 0
        self._pool = 0
        self._barrier = 0
        # Each is an array of one, as the calls take it.
        self._idle_fences: list[Any] = []
        # What destroys the pool and each fence.
        self._destructors: list[Callable[[], None]] = []
        # Each with the submission that has to finish first.
        self._deferred: deque[tuple[int, Callable[[], None]]] = deque()
        # The semaphore to wait for and that to signal, and then their values.
        self._points = ffi.new("uint64_t[4]")
        # By command buffers and semaphores' kinds. They hold only numbers, so none goes out of date.
        self._batches: dict[tuple[Any, ...], Callable[[int], int]] = {}
        # Submissions are numbered: the last one, and the last that the host has seen finish.
        self._sent = self._done = 0
        # The last whose wait was given up, and its fence.
        self._abandoned: tuple[int, Any] = 0, None

    @property
    def idle(self) -> bool:
        return self._done == self._sent

    @property
    def unsettled(self) -> bool:
        """Whether work that was given up on may still use what is about to be freed."""
        return self._abandoned[0] > self._done

    def join(self) -> None:
        with self._lock:
            self._users += 1

    def leave(self) -> None:
        with self._lock:
            self._users -= 1
            if not (self._users or self._context.own):
                self.destroy()

    def destroy(self) -> None:
        with self._lock:
            if not self._context.lost:
                for destroy in self._destructors:
                    destroy()
            self._pool = self._barrier = 0
            self._destructors, self._idle_fences, self._done = [], [], self._sent
            self._deferred.clear()

    def record(self, commands: Callable[[int], None]) -> int:
        """A command buffer that can be submitted again and again, even while it is pending."""
        vk, device = self._context.vk, self._context.device
        with self._lock:
            if not self._pool:
                info = struct("VkCommandPoolCreateInfo", queueFamilyIndex=self._context.family)
                self._pool = create(vk, "vkCreateCommandPool", device, info, 0)
                self._destructors.append(self._context.track(vk.DestroyCommandPool, self._pool))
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
            self._deferred.append((self._sent, free))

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
        if not self._barrier:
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
        send: Callable[[int], int] | None = None,
    ) -> None:
        """One batch. `submitted` is called once the queue has it, since the host's wait may yet fail.

        `send`, from `prepare`, takes the place of the command buffers and the semaphores.
        """
        context, fence = self._context, None
        vk = context.vk
        calling_threads.add(threading.get_ident())
        # The user's lock comes first: they may hold it when they call us.
        with context.lock, self._lock:
            send = send or self._batch(buffers, wait, signal)
            if host_waits:
                fence = self._idle_fences.pop() if self._idle_fences else self._new_fence()
            number = self._sent = self._sent + 1
            if code := send(fence[0] if fence else 0):
                self._idle_fences += [fence] if fence else []
                check("vkQueueSubmit", code)
        try:
            if submitted:
                submitted()
            if not fence:
                return
            if code := vk.WaitForFences(context.device, 1, fence, 1, SLICE_NANOSECONDS):
                check("vkWaitForFences", code)
                wait_until(partial(self._passed, fence, SLICE_NANOSECONDS), context)
        except BaseException as error:
            if fence:
                self._give_up(number, fence, error)
            raise
        self._done = max(self._done, number)
        self._recycle(fence)
        if self._deferred:
            self._free_what_is_due()

    def signal(self, fence: int) -> None:
        """Have the queue signal the caller's fence, once all earlier work is done."""
        context = self._context
        with context.lock, self._lock:
            call(context.vk, "vkQueueSubmit", context.handles[1], 0, NULL, fence)

    def _give_up(self, number: int, fence: Any, error: BaseException) -> None:
        self._abandoned = number, fence
        self.defer(partial(self._recycle, fence))
        if isinstance(error, DriverError):
            # Unlike a timeout, this says nothing of the queue. A lost device's work counts as done.
            with suppress(DriverError):
                wait_until(partial(self._passed, fence, SLICE_NANOSECONDS), self._context)
            self._done = max(self._done, number)
        elif self._catch_up not in self._context.overdue:
            self._context.overdue.append(self._catch_up)

    def _catch_up(self) -> None:
        """See, without waiting, whether the work that was given up on has finished."""
        with self._lock:
            number, fence = self._abandoned
            if self.unsettled and not self._context.lost:
                if not self._passed(fence, 0):
                    self._context.overdue.append(self._catch_up)
                    return
                self._done = max(self._done, number)
                self._free_what_is_due()

    def _free_what_is_due(self) -> None:
        with self._lock:
            while self._deferred and self._deferred[0][0] <= self._done:
                self._deferred.popleft()[1]()

    def _batch(self, buffers: list[int], wait: Point | None, signal: Point | None) -> Callable[[int], int]:
        """What sends them, until the lock is released."""
        points = self._points
        if wait:
            points[0], points[2] = wait.semaphore.value, wait.value
        if signal:
            points[1], points[3] = signal.semaphore.value, signal.value
        key = (wait and wait.semaphore.kind, signal and signal.semaphore.kind, *buffers)
        if (send := self._batches.get(key)) is None:
            if len(self._batches) >= _MAX_BATCHES:
                self._batches.clear()
            send = self._batches[key] = self.prepare(
                buffers,
                (wait.semaphore.kind, points, points + 2) if wait else None,
                (signal.semaphore.kind, points + 1, points + 3) if signal else None,
            )
        return send

    def prepare(
        self, buffers: list[int], wait: Pointers | None, signal: Pointers | None
    ) -> Callable[[int], int]:
        """`vkQueueSubmit` with all its arguments but the fence."""
        waits, signals = wait or ("", NULL, NULL), signal or ("", NULL, NULL)
        values = None
        if waits[0] in COUNTER_KINDS or signals[0] in COUNTER_KINDS:
            values = struct(
                "VkTimelineSemaphoreSubmitInfo",
                waitSemaphoreValueCount=bool(wait),
                pWaitSemaphoreValues=waits[2],
                signalSemaphoreValueCount=bool(signal),
                pSignalSemaphoreValues=signals[2],
            )
        info = struct(
            "VkSubmitInfo",
            values,
            waitSemaphoreCount=bool(wait),
            pWaitSemaphores=waits[1],
            pWaitDstStageMask=[ALL_COMMANDS],
            commandBufferCount=len(buffers),
            pCommandBuffers=list(buffers),
            signalSemaphoreCount=bool(signal),
            pSignalSemaphores=signals[1],
        )
        context = self._context
        return partial(context.vk.QueueSubmit, context.handles[1], int(bool(buffers or wait or signal)), info)

    def _new_fence(self) -> Any:
        context, vk = self._context, self._context.vk
        handle = create(vk, "vkCreateFence", context.device, struct("VkFenceCreateInfo"), 0)
        self._destructors.append(context.track(vk.DestroyFence, handle))
        return ffi.new("uint64_t[]", [handle])

    def _passed(self, fence: Any, patience: int) -> bool:
        code = self._context.vk.WaitForFences(self._context.device, 1, fence, 1, patience)
        check("vkWaitForFences", code)
        return not code

    def _recycle(self, fence: Any) -> None:
        if code := self._context.vk.ResetFences(self._context.device, 1, fence):
            check("vkResetFences", code)
        self._idle_fences.append(fence)

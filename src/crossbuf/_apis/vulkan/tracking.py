"""Fences, which any thread can ask about."""

from collections import deque
from collections.abc import Sequence
from threading import get_ident

from ..._core.context import Queue
from ..._core.lease import Lease
from ..._core.memory import Memory
from ..tracking import Tracker
from .binding import call, calling_threads, check, create, struct
from .context import VulkanContext


class FenceTracker(Tracker):
    context: VulkanContext

    def __init__(self, context: VulkanContext) -> None:
        super().__init__(context)
        # Oldest first. A fence can be neither reset nor destroyed until the queue has reached it.
        self._submitted: deque[tuple[int, Lease]] = deque()

    def release(self, memories: Sequence[Memory], queue: Queue) -> None:
        self.context.external.enqueue_release(memories)

    def to_host(self, memories: Sequence[Memory], queue: Queue) -> None:
        submitter = self.context.submitter
        submitter.submit([submitter.barrier()])

    def mark(self, queue: Queue) -> None:
        context, vk = self.context, self.context.vk
        if self._submitted and self._reached(self._submitted[0][0], 0):
            fence, lease = self._submitted.popleft()
            call(vk, "vkResetFences", context.device, 1, [fence])
        else:
            fence = create(vk, "vkCreateFence", context.device, struct("VkFenceCreateInfo"), 0)
            lease = context.lease("fence", vk.DestroyFence, fence)
        context.submitter.signal(fence)
        self._submitted.append((fence, lease))

    def _reached(self, fence: int, seconds: float) -> bool:
        calling_threads.add(get_ident())
        code = self.context.vk.WaitForFences(self.context.device, 1, [fence], 1, int(seconds * 1e9))
        check("vkWaitForFences", code)
        return not code

    def passed(self) -> bool:
        return self.wait(0)

    def wait(self, seconds: float) -> bool:
        return self._reached(self._submitted[-1][0], seconds)

    def close(self) -> None:
        while self._submitted:
            lease = self._submitted.pop()[1]
            if self.context.submitter.unsettled:
                self.context.submitter.defer(lease.release)
            else:
                lease.release()


new_tracker = FenceTracker

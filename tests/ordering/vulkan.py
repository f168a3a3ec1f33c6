"""Vulkan's rules, across submissions, where the validation layer does not look.

- Between two accesses to one object, one of them crossbuf's, comes a barrier that covers both, or a fence.
- The host reads only after a barrier to the host stage, and then a fence.
- Memory goes to another API by a barrier that releases it, and then a fence or a semaphore.
- Unless the host has waited, the batch that acquires it waits for a semaphore.
"""

from collections import defaultdict
from functools import partial

from .watcher import Watcher

_TRANSFER_STAGE, _HOST_STAGE, _ALL_STAGES = 0x1000, 0x4000, 0x10000
_TRANSFER_READ, _TRANSFER_WRITE, _HOST_READ = 0x800, 0x1000, 0x2000
_MEMORY_READ, _MEMORY_WRITE = 0x8000, 0x10000
_OUTSIDE_FAMILIES = (0xFFFFFFFE, 0xFFFFFFFD)
APPLICATION, TRANSFER, HOST = "the application", "a transfer", "the host"
# The stages that include each one's, and the masks that include its reads and its writes.
_SCOPES = {
    APPLICATION: (_ALL_STAGES, _MEMORY_READ, _MEMORY_WRITE),
    TRANSFER: (_ALL_STAGES | _TRANSFER_STAGE, _MEMORY_READ | _TRANSFER_READ, _MEMORY_WRITE | _TRANSFER_WRITE),
    HOST: (_HOST_STAGE, _HOST_READ, _HOST_READ),
}
# By command, the places of its source, if any, and its target among the arguments.
_TRANSFERS = {
    "CmdFillBuffer": (1,),
    "CmdClearColorImage": (1,),
    "CmdCopyBuffer": (1, 2),
    "CmdCopyBufferToImage": (1, 2),
    "CmdCopyImageToBuffer": (1, 3),
    "CmdCopyImage": (1, 3),
    "CmdBlitImage": (1, 3),
}


class VulkanWatcher(Watcher):
    """Watches the queues that the application has used."""

    prefix = "vk"

    def __init__(self):
        super().__init__()
        self._recorded = defaultdict(list)
        # By queue, the objects whose last access is not yet ordered before everyone's: whose that was,
        # and who must not follow.
        self._accesses: dict[int, dict[int, tuple[str, set[str]]]] = defaultdict(dict)
        # By queue: what was written last, and the fence that follows all its work, or `None` if none does.
        self._newest: dict[int, int] = {}
        self._busy: dict[int, int | None] = {}
        self._signalled: set[int] = set()
        # The objects that were last acquired with no semaphore, and whether the batch at hand has one.
        self._taken_unordered: set[int] = set()
        self._batch_waits = False

    def see(self, call, arguments, result):
        if call == "BeginCommandBuffer":
            self._recorded[arguments[0]].clear()
        elif call in _TRANSFERS:
            handles = [arguments[place] for place in _TRANSFERS[call]]
            self._recorded[arguments[0]].append(partial(self._access, TRANSFER, handles))
        elif call == "CmdPipelineBarrier":
            commands, before, after, _, *lists = arguments
            for count, barriers, member in zip(lists[::2], lists[1::2], ("", "buffer", "image"), strict=True):
                for barrier in (barriers[index] for index in range(count)):
                    released = bool(member) and barrier.dstQueueFamilyIndex in _OUTSIDE_FAMILIES
                    if member and barrier.srcQueueFamilyIndex in _OUTSIDE_FAMILIES:
                        self._recorded[commands].append(partial(self._acquire, getattr(barrier, member)))
                    scopes = (before, barrier.srcAccessMask), (after, barrier.dstAccessMask)
                    only = getattr(barrier, member, None)
                    self._recorded[commands].append(partial(self._barrier, *scopes, only, released))
        elif call == "QueueSubmit":
            self._submit(*arguments)
        elif call == "WaitForFences" and not result:
            fences = {arguments[2][index] for index in range(arguments[1])}
            for queue in [queue for queue, fence in self._busy.items() if fence in fences]:
                del self._busy[queue]
                for _, barred in self._accesses[queue].values():
                    barred &= {HOST}

    def _submit(self, queue, count, batches, fence):
        self._busy[queue] = fence
        for batch in (batches[index] for index in range(count)):
            self._batch_waits = bool(batch.waitSemaphoreCount)
            for index in range(batch.commandBufferCount):
                for command in self._recorded[batch.pCommandBuffers[index]]:
                    command(queue)
            if batch.signalSemaphoreCount:
                self._signalled.add(queue)

    def _acquire(self, handle, queue):
        (self._taken_unordered.discard if self._batch_waits else self._taken_unordered.add)(handle)

    def _access(self, who, handles, queue):
        accesses = self._accesses[queue]
        for handle in handles:
            last, barred = accesses.get(handle, ("", ()))
            self.require(who not in barred, f"no barrier lies between {last} and {who}")
            # The application orders its own work.
            accesses[handle] = who, {TRANSFER, HOST} | ({APPLICATION} - {who})
        self._newest[queue] = handles[-1]
        self._signalled.discard(queue)

    def _barrier(self, before, after, only, released, queue):
        accesses = self._accesses[queue]
        for handle, (last, barred) in list(accesses.items()):
            stages, _, writes = _SCOPES[last]
            if only not in (None, handle) or not (before[0] & stages and before[1] & writes):
                continue
            if released:
                del accesses[handle]
            for who, (stages, reads, writes) in _SCOPES.items():
                if after[0] & stages and after[1] & reads and after[1] & writes:
                    barred.discard(who)

    def use(self, party, native):
        self._access(APPLICATION, [native.handle], party.spec.queue)
        self._busy[party.spec.queue] = None

    def give_away(self, party, native, route):
        queue = party.spec.queue
        if route.name == "mapped":
            self._check_host(queue, native.handle)
        elif route.name == "external":
            self.require(native.handle not in self._accesses[queue], "no barrier releases the memory")
            ordered = queue not in self._busy if route.blocks else queue in self._signalled
            self.require(ordered, "no fence or semaphore follows Vulkan's work")
            waited = route.blocks or native.handle not in self._taken_unordered
            self.require(waited, "no fence or semaphore comes before Vulkan's work")

    def read_on_host(self, party):
        self._check_host(party.spec.queue, self._newest[party.spec.queue])

    def _check_host(self, queue, handle):
        last, barred = self._accesses[queue][handle]
        self.require(HOST not in barred, f"no barrier lies between {last} and the host")
        self.require(queue not in self._busy, "no fence lies between Vulkan's work and the host")

    def free(self, party):
        self.require(party.spec.queue not in self._busy, "Vulkan's work may still be running")

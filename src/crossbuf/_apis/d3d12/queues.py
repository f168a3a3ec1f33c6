"""Records command lists once, submits them, and waits for fences."""

import threading
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING

from ..._core.errors import null_handle
from ..._core.ffi import Functions, open_library, symbols_of
from ..._core.lease import Lease
from ..._core.waiting import SLICE_NANOSECONDS, wait_until
from .binding import Com, check

if TYPE_CHECKING:
    from .context import D3D12Context

KERNEL32_SIGNATURES = {
    "CreateEventW": "uintptr_t(uintptr_t, int, int, uintptr_t)",
    "WaitForSingleObject": "unsigned(uintptr_t, unsigned)",
}
# Every fence of a removed device reads as this.
_REMOVED = (1 << 64) - 1
_MAX_IN_FLIGHT = 8
# Never closed, since a fence that was given up on may still set one.
_idle_events: deque[int] = deque()


@cache
def _kernel32() -> Functions:
    return Functions("", KERNEL32_SIGNATURES, symbols_of(open_library(("kernel32.dll",), "")))


def reached(device: Com, fence: Com, value: int) -> bool:
    completed: int = fence.GetCompletedValue()
    if completed == _REMOVED:
        check("ID3D12Fence::GetCompletedValue", device.GetDeviceRemovedReason())
    return completed >= value


class Watch:
    """One value of a fence, to be waited for a little at a time."""

    _event = 0

    def __init__(self, device: Com, fence: Com, value: int) -> None:
        self._device, self._fence, self._value = device, fence, value
        self._idle_events = _idle_events

    def reached(self, milliseconds: int) -> bool:
        if (done := reached(self._device, self._fence, self._value)) or not milliseconds:
            return done
        if not self._event:
            try:
                event = self._idle_events.pop()
            except IndexError:
                event = _kernel32().CreateEventW(0, 0, 0, 0)
            if not event:
                raise null_handle("d3d12", "CreateEventW")
            self._event = event
            self._fence.call("SetEventOnCompletion", self._value, event)
        _kernel32().WaitForSingleObject(self._event, milliseconds)
        return reached(self._device, self._fence, self._value)

    def __del__(self) -> None:
        if self._event:
            self._idle_events.append(self._event)


def wait_for(device: Com, fence: Com, value: int, who: object) -> None:
    if not reached(device, fence, value):
        wait_until(partial(Watch(device, fence, value).reached, SLICE_NANOSECONDS // 1_000_000), who)


class Submitter:
    """Counts the queue's progress in ticks of a fence of its own."""

    def __init__(self, context: "D3D12Context") -> None:
        self._context = context
        self._lock = threading.Lock()
        self._tick = 0
        self._deferred: list[tuple[int, Callable[[], None]]] = []

    @cached_property
    def _fence(self) -> Com:
        return self._context.device.create("CreateFence", "ID3D12Fence", 0, 0).released_with(self)

    @cached_property
    def list_type(self) -> int:
        return int(self._context.queue.described("D3D12_COMMAND_QUEUE_DESC").Type)

    def submit(self, commands: Com | None = None) -> int:
        """The tick by which `commands`, and all earlier work, will be done."""
        queue = self._context.queue
        with self._lock:
            fence = self._fence
            if commands:
                queue.ExecuteCommandLists(1, [commands.pointer])
            self._tick += 1
            queue.call("Signal", fence.pointer, self._tick)
            return self._tick

    def watch(self) -> Watch:
        """The end of all work so far."""
        return Watch(self._context.device, self._fence, self.submit())

    def passed(self, tick: int) -> bool:
        return not tick or bool(self._fence.GetCompletedValue() >= tick)

    def wait(self, tick: int | None = None) -> None:
        """Wait on the host for a tick, or for all work so far."""
        if tick := self.submit() if tick is None else tick:
            wait_for(self._context.device, self._fence, tick, self._context)
        if self._deferred:
            with self._lock:
                deferred, self._deferred = self._deferred, []
            for later in deferred:
                self.after(*later)

    def after(self, tick: int, free: Callable[[], None]) -> None:
        """Call `free` now, or at the first host wait that finds the tick passed."""
        if self.passed(tick):
            free()
        else:
            with self._lock:
                self._deferred.append((tick, free))


class Recording:
    """Commands to run again and again. A list cannot be submitted while it runs, so there may be a few."""

    def __init__(self, context: "D3D12Context", record: Callable[[Com], None]) -> None:
        self._context = context
        self._record = record
        self._references = ExitStack()
        self._lease = Lease(context, "d3d12 command list", self._references.close)
        # Oldest first, each with the tick at which it is free.
        self._lists: deque[tuple[Com, int]] = deque()

    def _new_list(self) -> Com:
        device, kind = self._context.device, self._context.submitter.list_type
        with ExitStack() as made:
            allocator = made.enter_context(
                device.create("CreateCommandAllocator", "ID3D12CommandAllocator", kind)
            )
            commands = made.enter_context(
                device.create("CreateCommandList", "ID3D12GraphicsCommandList", 0, kind, allocator.pointer, 0)
            )
            self._record(commands)
            commands.call("Close")
            self._references.push(made.pop_all())
        return commands

    def run(self) -> int:
        submitter, lists = self._context.submitter, self._lists
        if len(lists) == _MAX_IN_FLIGHT:
            submitter.wait(lists[0][1])
        commands = lists.popleft()[0] if lists and submitter.passed(lists[0][1]) else self._new_list()
        tick = submitter.submit(commands)
        lists.append((commands, tick))
        return tick

    def close(self) -> None:
        self._context.submitter.after(self._lists[-1][1] if self._lists else 0, self._lease.release)
        del self._record

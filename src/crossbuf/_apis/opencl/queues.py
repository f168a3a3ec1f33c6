"""A command queue, and waiting for it."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any
from weakref import ref

import pyopencl as cl

from ..._core.cdata import new_handle, new_integer
from ..._core.errors import null_handle
from ..._core.ffi import ffi
from ..._core.hostmem import address_of
from ..._core.layout import Bytes
from ..._core.waiting import wait_until
from .binding import CL_EVENT_COMMAND_EXECUTION_STATUS, calls, check, failure

if TYPE_CHECKING:
    from .context import CLContext

NULL = ffi.NULL
# Host memory of copies that were given up and may yet run, until their queue is next seen to be idle.
_abandoned: dict[int, list[Bytes]] = {}


class Queue:
    """Commands enqueued through this run in order, even on an out-of-order queue.

    `wrap_queue` makes one for each handle, so they compare by identity.
    """

    __slots__ = ("__weakref__", "context", "handle", "native", "unordered")

    def __init__(self, native: Any, context: "CLContext") -> None:
        self.context = ref(context)
        self.native = native
        self.handle: int = native.int_ptr
        self.unordered = bool(native.properties & cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE)

    def keep_order(self) -> None:
        """Goes before and after each command."""
        if self.unordered:
            self.barrier([])

    def barrier(self, events: list[int]) -> None:
        code = calls.EnqueueBarrierWithWaitList(self.handle, len(events), events or NULL, NULL)
        check("EnqueueBarrierWithWaitList", code)

    def enqueue(self, call: str, *arguments: object, table: Any = calls) -> None:
        self.keep_order()
        check(call, getattr(table, call)(self.handle, *arguments, 0, NULL, NULL))
        self.keep_order()

    def transfer(self, call: str, memory: int, host: Bytes, device: object, *arguments: object) -> None:
        """Copy to or from `host`, and wait. A blocking call would neither time out nor see Ctrl-C."""
        event = new_handle()
        self.keep_order()
        enqueue = getattr(calls, call)
        try:
            check(call, enqueue(self.handle, memory, 0, *arguments, address_of(host), 0, NULL, event))
            self.wait(device, event[0])
        except BaseException:
            if event[0]:
                _abandoned.setdefault(self.handle, []).append(host)
            raise

    def pass_objects(self, call: str, memories: Sequence[Any], acquired: bool, table: Any = calls) -> None:
        """Acquire or release those of another API's objects that are not so already."""
        if due := [memory for memory in memories if memory.acquired != acquired]:
            self.enqueue(call, len(due), [memory.handle for memory in due], table=table)
            for memory in due:
                memory.acquired = acquired

    def flush(self) -> None:
        if code := calls.Flush(self.handle):
            raise failure("clFlush", code)

    def marker(self) -> int:
        """An event, to be released, that follows all earlier commands."""
        event = new_handle()
        if code := calls.EnqueueMarkerWithWaitList(self.handle, 0, NULL, event):
            raise failure("clEnqueueMarkerWithWaitList", code)
        if not event[0]:
            raise null_handle("opencl", "clEnqueueMarkerWithWaitList")
        return int(event[0])

    def wait(self, device: object, event: int = 0) -> None:
        """Wait for `event`, and release it; by default, for the whole queue."""
        earlier = _abandoned.pop(self.handle, None) if _abandoned and not event else None
        try:
            event = event or self.marker()
            self.flush()
            wait_until(partial(_is_complete, event, new_integer()), device)
        except BaseException:
            if earlier:
                _abandoned.setdefault(self.handle, []).extend(earlier)
            raise
        finally:
            if event:
                calls.ReleaseEvent(event)


def _is_complete(event: int, status: Any) -> bool:
    if code := calls.GetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, 4, status, NULL):
        raise failure("clGetEventInfo", code)
    if (state := status[0]) < 0:
        raise failure("An OpenCL command", state)
    return not state

"""One device, as the array libraries use it."""

from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Sized
from contextlib import suppress
from functools import partial

from ..._core.cdata import address
from ..._core.cleanup import Step
from ..._core.context import Context
from ..._core.errors import DriverError
from ..._core.ffi import ffi
from ..._core.hostmem import array_at
from ..._core.layout import Box, Bytes, Layout
from ..._core.lease import Lease
from ..._core.memory import Memory
from ..._core.operations import (
    Call,
    Cell,
    OnWrongAnswer,
    Operation,
    expect_in_cell,
    expect_return,
    new_cell,
    pointer_to,
    python_operation,
)
from ..._core.program import execute
from ..._core.waiting import wait_until
from .capture import Capturing, Relaxed, capturing, relaxing
from .convert import KernelConverter
from .driver import HOST_PORTABLE, NOT_READY, Driver, Opaque
from .host import PinnedSharing
from .memory import DeviceMemory, allocate_array, allocate_linear, box_copy, emit_whole_copy
from .streams import Events, as_stream

# Users' work on any stream may still use these. Not every call that frees one waits for it.
_SEEN_BY_USERS = ("memory", "pinned memory", "host registration", "array")


class _Current:
    __slots__ = ("_context", "_restore")

    def __init__(self, context: "StreamedContext") -> None:
        self._context = context

    def __enter__(self) -> None:
        self._restore = self._context.make_current()

    def __exit__(self, *_: object) -> None:
        if self._restore:
            self._restore()


class StreamedContext(Context):
    converter: KernelConverter
    host_sharing: PinnedSharing
    # Whether the driver tells the truth about the type of an array's elements.
    reports_elements = True

    def __init__(self, calls: Driver, ordinal: int) -> None:
        super().__init__()
        self.calls = calls
        self.ordinal = ordinal
        self.default_queue = calls.default_stream
        self.events = Events(self)
        # Frees that have to wait for the end of a graph capture.
        self._postponed: deque[Callable[[], None]] = deque()
        self.converter = KernelConverter(self)
        self.host_sharing = PinnedSharing(self)

    @abstractmethod
    def make_current(self, _: object = None) -> Step | None:
        """Make it current unless it is, and return what gives the thread back the context that it had."""

    @abstractmethod
    def _asking_if_current(self, cell: Cell, otherwise: OnWrongAnswer) -> Call: ...

    def current(self) -> _Current:
        """Current for a `with` block, after which the thread has what it had."""
        return _Current(self)

    def operation(self, text: str, *calls: Call, keeps: object = None) -> Operation:
        """Driver calls, for which the context is made current until the program stops."""
        # Threads run their programs at the same time, so no two programs may share the query's cell.
        scope = self._asking_if_current(new_cell(), self.make_current)
        return Operation(self, text, calls, make_current=scope, keeps=keeps)

    def _name(self, queue: int) -> str:
        return "the default stream" if queue == self.default_queue else f"stream {queue:#x}"

    def _asking_if_capturing(self, queue: int) -> Call:
        status = new_cell()
        query = (self.calls.functions.StreamIsCapturing, queue, pointer_to(status))
        return expect_in_cell(0, status, *query, otherwise=lambda _: self.refuse_capture(queue))

    def emit_checks(self) -> list[Operation]:
        return [self._check, self.operation("", self.events.letting_go())]

    def _backlogs(self) -> list[Sized]:
        return [self.retired, self._postponed]

    def emit_queue_checks(self, queue: int) -> list[Operation]:
        text = f"check that {self._name(queue)} captures no graph"
        return [self.operation(text, self._asking_if_capturing(queue))]

    def emit_wait(self, queue: int) -> list[Operation]:
        calls = self.calls

        def wait_longer(code: int) -> None:
            if code != NOT_READY:
                raise calls.failure("StreamQuery", code)
            wait_until(partial(calls.stream_done, queue), self)

        query = expect_return(0, calls.functions.StreamQuery, queue, otherwise=wait_longer)
        return [self.operation("host wait", self._asking_if_capturing(queue), relaxing(calls), query)]

    def emit_copy(self, source: Memory, target: Memory, box: Box, queue: int) -> list[Operation]:
        assert isinstance(source, DeviceMemory) and isinstance(target, DeviceMemory)
        if box == source.layout.whole:
            return [emit_whole_copy(source, target, queue)]
        return super().emit_copy(source, target, box, queue)

    def emit_order(self, first: int, then: int) -> list[Operation]:
        text = f"order {self._name(then)} after {self._name(first)}"
        return [] if first == then else [python_operation(self, text, self.order, first, then)]

    def relaxed(self) -> Relaxed:
        """For calls that a graph capture on any other stream would otherwise forbid."""
        return Relaxed(self.calls)

    def devices_of(self, *pointers: int) -> list[int | None]:
        """The number of the device that has each address, or None if the driver does not know it."""
        restore = self.make_current()
        try:
            return self.calls.devices_of(pointers)
        finally:
            if restore:
                restore()

    def refuse_capture(self, queue: int) -> None:
        with self.current():
            if self.calls.is_capturing(queue):
                raise capturing(self.calls.title, f"crossbuf cannot use stream {queue:#x} of {self}")

    @abstractmethod
    def total_memory(self) -> int: ...

    @abstractmethod
    def uses_host_memory(self) -> bool: ...

    @abstractmethod
    def load_kernel(self, source: str, name: str) -> Opaque:
        """A function, whose module stays loaded until exit."""

    def launch(self, kernel: Opaque, groups: int, group_size: int, stream: int, *arguments: object) -> None:
        """Queue a kernel of one dimension. Each argument is a cffi pointer to its value."""
        pointers = ffi.new("void *[]", arguments)
        call = self.calls.launching(int(kernel), (groups, 1), (group_size, 1), stream, address(pointers))
        execute([self.operation("launch", call)])

    def dlpack_stream(self, queue: int) -> int:
        """The stream to name to a DLPack producer whose array `queue` will use."""
        return queue

    def lease(
        self,
        kind: str,
        destroy: Callable[[Opaque], object],
        handle: Opaque,
        *needs: object,
        owner: Context | None = None,
    ) -> Lease:
        # Ctrl-C in the wait has the free repeated, which must not destroy the object twice.
        undestroyed = [handle]

        def free() -> None:
            with self.current(), self.relaxed():
                if kind in _SEEN_BY_USERS:
                    self._wait_for_all_streams()
                if undestroyed:
                    destroy(undestroyed.pop())

        return Lease(owner or self, f"{self.api} {kind}", free, *needs, waits=True)

    def _wait_for_all_streams(self) -> None:
        """Synchronising the device would spoil any graph capture on it. A free waits too, and spoils none."""
        try:
            scrap = self.calls.allocate(1)
        except DriverError:
            # Memory has run out, so freeing matters more than a capture that may not exist.
            self.calls.synchronize_device()
        else:
            self.calls.free(scrap)

    def queue_for(self, stream: object) -> int:
        return as_stream(stream, self.calls)

    def allocate(self, layout: Layout, queue: int, *, image: bool, host_visible: bool = False) -> Memory:
        if image:
            return allocate_array(self, layout)
        if host_visible and self.host_sharing.obstacle() is None:
            return self.host_sharing.allocate(layout, queue)
        return allocate_linear(self, layout, queue)

    def allocate_staging(self, nbytes: int) -> Bytes:
        size = max(nbytes, 1)
        with self.current(), self.relaxed():
            pinned = self.calls.allocate_host(size, HOST_PORTABLE)
        return array_at(pinned, (size,), owner=self.lease("pinned memory", self.calls.free_host, pinned))

    def copy(self, source: Memory, target: Memory, box: Box, queue: int) -> None:
        assert isinstance(source, DeviceMemory) and isinstance(target, DeviceMemory)
        with self.current():
            box_copy(self.calls, source.place(box), target.place(box), source.layout, box)(queue)

    def wait(self, queue: int) -> None:
        self.refuse_capture(queue)
        with self.current():
            self.wait_while_current(queue)

    def wait_while_current(self, queue: int) -> None:
        """The caller has seen that the stream is not capturing."""
        with self.relaxed():
            wait_until(partial(self.calls.stream_done, queue), self)

    def order(self, first: int, then: int) -> None:
        if first != then:
            self.refuse_capture(first)
            self.refuse_capture(then)
            self.events.order(first, then)

    def copies_to_images(self, image: Memory) -> bool:
        return True

    def check(self) -> None:
        if self.events.in_flight:
            self.events.let_go()
        if self.lost or self.retired:
            super().check()
        elif self._postponed:
            self.collect()

    def retire(self, free: Callable[[], None]) -> None:
        super().retire(lambda: self._free_or_postpone(free))

    def _free_or_postpone(self, free: Callable[[], None]) -> None:
        try:
            free()
        except Capturing:
            self._postponed.append(free)

    def collect(self) -> None:
        self.events.let_go()
        with suppress(IndexError):
            for _ in range(len(self._postponed)):
                self.retire(self._postponed.popleft())
        super().collect()

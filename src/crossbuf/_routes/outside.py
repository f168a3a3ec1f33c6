"""Takes turns with the parties that share a resource by its handle."""

from collections.abc import Iterator
from weakref import WeakKeyDictionary

from .. import _apis
from .._core import handles
from .._core.errors import Unsupported
from .._core.external import Point, Semaphore
from .._core.handles import Handle
from .._core.protocol import Context, Memory, Queue
from .importing import gpu_of

Timepoint = tuple[Handle, int]
_MAX_SEMAPHORES = 8


class Outside:
    """The memory is outside except between `enter` and `leave`."""

    def __init__(self, memory: Memory, queue: Queue) -> None:
        assert memory.exporter is not None
        memory.held_by_others = True
        self._memory = memory
        self._queue = queue
        self._context = memory.context
        self._through_host = memory.exporter.kinds == (handles.HOST,)
        # Each with the context that has it: the memory's own, or one that lets the host use it.
        self._semaphores: dict[Handle, tuple[Context, Semaphore]] = {}
        # What `leave` releases.
        self._leaving = [memory]
        self._signalled: WeakKeyDictionary[Handle, int] = WeakKeyDictionary()

    def _point(self, timepoint: Timepoint | None) -> tuple[Context | None, Point | None]:
        if timepoint is None:
            return None, None
        handle, value = timepoint
        found = self._semaphores.pop(handle, None) or self._import(handle)
        self._semaphores[handle] = found
        if len(self._semaphores) > _MAX_SEMAPHORES:
            self._context.wait(self._queue)
            self._semaphores.pop(next(iter(self._semaphores)))[1].close()
        return found[0], Point(found[1], value)

    def _import(self, handle: Handle) -> tuple[Context, Semaphore]:
        handles.check_open(handle)
        for context in self._semaphore_importers(handle):
            if handle.kind in context.external.semaphore_imports:
                return context, context.external.import_semaphore(handle)
        raise Unsupported(
            f"Neither {self._context} nor another API on its GPU can import a {handle.kind} semaphore."
        )

    def _semaphore_importers(self, handle: Handle) -> Iterator[Context]:
        if not self._through_host:
            yield self._context
        yield from _apis.brokers(gpu_of(handle, self._context))

    def enter(
        self, wait: Timepoint | None, signal: Timepoint | None, leader: "Outside | None" = None
    ) -> None:
        """In a batch, `leader` enters first and leaves last, and its signal stands for all."""
        # A signal that cannot be given is refused before anything is done.
        if signal:
            waited = wait[1] if wait and wait[0] is signal[0] else 0
            if signal[1] <= (reached := max(waited, self._signalled.get(signal[0], 0))):
                raise ValueError(
                    f"A timeline only rises: signal= needs a value above {reached}, not {signal[1]}."
                )
        self._point(signal)
        owner, point = self._point(wait)
        if owner and point and owner is not self._context:
            owner.external.wait_on_host(point)
            point = None
        if self._through_host:
            assert self._context.host_sharing is not None
            self._context.host_sharing.to_device([self._memory], self._queue)
        else:
            self._context.external.acquire([self._memory], self._queue, point)
        self._leaving = [self._memory]
        if leader and leader._shares_queue_with(self):
            leader._leaving.append(self._leaving.pop())

    def _shares_queue_with(self, other: "Outside") -> bool:
        same = (self._context, self._queue) == (other._context, other._queue)
        return same and not (self._through_host or other._through_host)

    def leave(self, signal: Timepoint | None) -> None:
        leaving, self._leaving = self._leaving, [self._memory]
        if not leaving:
            return
        owner, point = self._point(signal)
        if self._through_host:
            assert self._context.host_sharing is not None
            self._context.host_sharing.to_host([self._memory], self._queue)
        else:
            self._context.external.release(leaving, self._queue, point if owner is self._context else None)
        if owner and point and owner is not self._context:
            owner.external.signal_on_host(point)
        if signal:
            self._signalled[signal[0]] = signal[1]

    def close(self) -> None:
        while self._semaphores:
            self._semaphores.popitem()[1][1].close()

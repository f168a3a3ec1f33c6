"""Takes turns with the other parties that share a resource by its handle."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

from .. import _apis
from .._core import handles
from .._core.cleanup import Step
from .._core.context import Context, Queue
from .._core.errors import Unsupported
from .._core.external import Point, Semaphore
from .._core.handles import COUNTER_KINDS, Handle
from .._core.memory import Memory
from .._core.operations import HandOver, python_operation, undone_by_exit
from .._core.program import compile_operations
from .importing import gpu_of

Timepoint = tuple[Handle, int]
_MAX_SEMAPHORES = 8


class HandleSharing:
    """The other parties have the memory, except between `acquire` and `release`."""

    def __init__(self, memory: Memory, queue: Queue, *, acquired: bool) -> None:
        assert memory.exporter is not None
        memory.held_by_others = True
        self._memory = memory
        self._queue = queue
        self._context = memory.context
        self._acquired = acquired
        # Whether the parties share host memory, and not a device's.
        self.through_host = memory.exporter.kinds == (handles.HOST,)
        self._wait: Timepoint | None = None
        self._signal: Timepoint | None = None
        # Each imported semaphore, with the context that imported it. If that is not the memory's own
        # context, the host waits and signals.
        self._semaphores: dict[Handle, tuple[Context, Semaphore]] = {}
        self._signalled: WeakKeyDictionary[Handle, int] = WeakKeyDictionary()
        # What `release` gives up: in a batch, the first member releases the others' memory with its own.
        self._releasing = [memory]
        # A feed sets this, and then tells the other parties itself when the device has finished.
        self.release_without_wait: Callable[[Sequence[Memory], Queue], None] | None = None

    def set_wait_and_signal(self, wait: Any, signal: Any) -> None:
        """Check a call's `wait=` and `signal=`, and keep them for the next `acquire` and `release`."""
        signal, wait = _timepoint(signal, "signal"), _timepoint(wait, "wait")
        if signal:
            waited = wait[1] if wait and wait[0] is signal[0] else 0
            if signal[1] <= (reached := max(waited, self._signalled.get(signal[0], 0))):
                raise ValueError(
                    f"A timeline only rises: signal= needs a value above {reached}, not {signal[1]}."
                )
        self._wait, self._signal = wait, signal

    def emit(self, first: "HandleSharing | None" = None) -> HandOver:
        """In a batch, the `first` member acquires first and releases last, and its signal stands for all."""
        return undone_by_exit(
            [
                python_operation(
                    self._context, f"acquire {self._memory} from other parties", self.acquire, first
                )
            ],
            [python_operation(self._context, f"release {self._memory} to other parties", self.release)],
        )

    def acquire(self, first: "HandleSharing | None") -> None:
        # A signal that cannot be imported is refused before anything is done.
        self._point(self._signal)
        importer, point = self._point(self._wait)
        if importer and point and importer is not self._context:
            importer.external.wait_on_host(point)
            point = None
        if self.through_host:
            self._host_hand_over[0]()
        else:
            self._context.external.acquire([self._memory], self._queue, point)
        self._releasing, self._acquired = [self._memory], True
        if first and first._shares_queue_with(self):
            first._releasing.append(self._releasing.pop())

    def release(self) -> None:
        if not self._acquired:
            return
        # It is marked as released first, so that a repeat does nothing and no value is signalled twice.
        releasing, self._releasing, self._acquired = self._releasing, [self._memory], False
        if not releasing:
            return
        importer, point = self._point(self._signal)
        if self.release_without_wait and not point:
            self.release_without_wait(releasing, self._queue)
        elif self.through_host:
            self._host_hand_over[1]()
        else:
            self._context.external.release(
                releasing, self._queue, point if importer is self._context else None
            )
        if importer and point and importer is not self._context:
            importer.external.signal_on_host(point)
        if self._signal:
            self._signalled[self._signal[0]] = self._signal[1]
        self._wait = self._signal = None

    @cached_property
    def _host_hand_over(self) -> tuple[Step, Step]:
        """What takes shared host memory to the device, and what gives it back."""
        sharing = self._context.host_sharing
        assert sharing is not None
        return (
            compile_operations(sharing.emit_to_device([self._memory], self._queue)),
            compile_operations(sharing.emit_to_host([self._memory], self._queue)),
        )

    def _shares_queue_with(self, other: "HandleSharing") -> bool:
        same = (self._context, self._queue) == (other._context, other._queue)
        return same and not (self.through_host or other.through_host)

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
        if not self.through_host:
            yield self._context
        yield from _apis.brokers(gpu_of(handle, self._context))

    def close(self) -> None:
        vars(self).pop("_host_hand_over", None)
        while self._semaphores:
            self._semaphores.popitem()[1][1].close()


def _timepoint(given: Any, name: str) -> Timepoint | None:
    match given:
        case None:
            return None
        case (Handle() as handle, value) if hasattr(value, "__index__"):
            if handle.kind not in COUNTER_KINDS:
                raise ValueError(
                    f"{name}= takes a handle of kind {', '.join(COUNTER_KINDS)}; not {handle.kind}."
                )
            if not 0 <= value < 1 << 64:
                raise ValueError(f"{name}= cannot have the value {value}.")
            return handle, int(value)
    raise TypeError(f"{name}= is a pair (Handle, value), not {given!r}.")

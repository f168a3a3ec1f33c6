"""Takes turns with the parties that share a resource by its handle."""

from collections.abc import Iterator
from weakref import WeakKeyDictionary

from .. import _apis
from .._core import handles
from .._core.errors import DriverError, Unsupported
from .._core.external import KeptHandle, Point, Semaphore
from .._core.handles import Handle
from .._core.identity import Identity
from .._core.layout import Layout
from .._core.protocol import Context, Memory, Queue, closed_on_failure
from .exportable import sharing_of

Timepoint = tuple[Handle, int]
_MAX_SEMAPHORES = 8


def _gpu(handle: Handle, context: Context) -> Identity:
    gpu = handles.identity_of(handle)
    return gpu if gpu.known else context.identity


class Outside:
    """The memory is outside except between `enter` and `leave`."""

    def __init__(self, memory: Memory, queue: Queue) -> None:
        assert memory.exporter is not None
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
            if handle.kind in sharing_of(context).semaphore_imports:
                return context, sharing_of(context).import_semaphore(handle)
        raise Unsupported(
            f"Neither {self._context} nor Vulkan on its GPU can import a {handle.kind} semaphore."
        )

    def _semaphore_importers(self, handle: Handle) -> Iterator[Context]:
        if not self._through_host:
            yield self._context
        yield from _apis.brokers(_gpu(handle, self._context))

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
            sharing_of(owner).wait_on_host(point)
            point = None
        if self._through_host:
            assert self._context.host_sharing is not None
            self._context.host_sharing.to_device([self._memory], self._queue)
        else:
            sharing_of(self._context).acquire([self._memory], self._queue, point)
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
            sharing_of(self._context).release(leaving, self._queue, point if owner is self._context else None)
        if owner and point and owner is not self._context:
            sharing_of(owner).signal_on_host(point)
        if signal:
            self._signalled[signal[0]] = signal[1]

    def close(self) -> None:
        while self._semaphores:
            self._semaphores.popitem()[1][1].close()


def _mismatch(handle: Handle, context: Context) -> str | None:
    sharing = sharing_of(context)
    if handle.kind not in sharing.memory_imports:
        return f"it takes no {handle.kind} handles" if sharing.memory_imports else sharing.lack
    if handle.tiling == "packed" and context.gl_handles:
        return "it takes an image as a texture, and this one is packed like an array"
    if handle.kind in (handles.HOST, handles.DMA_BUF):
        return None
    if (gpu := handles.identity_of(handle)).known and not gpu.matches(context.identity):
        return "the handle is from another device"
    if context.driver_uuid and handle.driver_uuid not in (None, context.driver_uuid):
        return "the handle is from another driver"
    return None


def _importers(handle: Handle, home: Context) -> Iterator[Context]:
    yield home
    if handle.kind == handles.HOST:
        yield from [] if home.is_host else [_apis.load("cpu").choose(None)]
    else:
        brokers = _apis.brokers(_gpu(handle, home)) or _apis.brokers(Identity())
        yield from (broker for broker in brokers if broker is not home)


def import_handle(handle: Handle, layout: Layout, home: Context, queue: Queue) -> Memory:
    """Memory of `home` if it can import the handle, else of a context that can and will serve `home`."""
    reasons = []
    for context in _importers(handle, home):
        reason = _mismatch(handle, context)
        try:
            if reason is None:
                context.check()
                memory = sharing_of(context).import_memory(
                    handle, layout, queue if context is home else context.default_queue
                )
                with closed_on_failure(memory):
                    memory.exporter = KeptHandle(
                        handles.duplicate(handle, shape=layout.shape, dtype=layout.dtype)
                    )
                return memory
        except (Unsupported, DriverError) as error:
            reason = str(error).rstrip(".")
        context.collect()
        reasons.append(f"\n  not by {context}: {reason}")
    raise Unsupported(f"This {handle.kind} handle cannot be imported.{''.join(reasons)}")

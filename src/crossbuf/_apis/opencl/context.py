"""One device of an OpenCL context."""

import threading
from collections import deque
from collections.abc import Sized
from functools import cached_property
from typing import Any
from weakref import WeakValueDictionary

import pyopencl as cl

from ..._core.context import Context
from ..._core.errors import Unsupported
from ..._core.ffi import ffi
from ..._core.hostmem import zeroed_pages
from ..._core.layout import Box, Layout
from ..._core.memory import Memory, closed_on_failure
from ..._core.operations import Operation, python_operation
from ..._core.program import execute
from .binding import CL_DEVICE_UUID_KHR, calls, pyopencl_errors
from .convert import CLConverter
from .external import CLExternalSharing
from .faults import FAULTS
from .host import CLHostSharing
from .memory import Buffer, Image, allocate_buffer, allocate_image, check_size
from .queues import Queue
from .registration import CLRegistrar

_known: WeakValueDictionary[tuple[int, int], "CLContext"] = WeakValueDictionary()
_queues: WeakValueDictionary[int, Queue] = WeakValueDictionary()
# Keeps compiled kernels from one short-lived resource to the next, without keeping every context.
_recent: deque["CLContext"] = deque(maxlen=4)
# Held while a context or a queue is first wrapped, so that threads which race get the same one.
first_use = threading.RLock()


def device_uuid(device: Any) -> bytes | None:
    uuid = ffi.new("unsigned char[16]")
    if "cl_khr_device_uuid" not in device.extensions.split():
        return None
    return (
        None if calls.GetDeviceInfo(device.int_ptr, CL_DEVICE_UUID_KHR, 16, uuid, ffi.NULL) else bytes(uuid)
    )


class CLContext(Context):
    api = "opencl"
    known_faults = FAULTS
    converter: CLConverter
    host_sharing: CLHostSharing

    def __init__(self, context: Any, device: Any) -> None:
        super().__init__()
        self.cl_context = context
        self.cl_device = device
        self.name = device.name.strip()
        self.driver = f"{device.platform.name} {device.driver_version}, {device.version}".strip()
        self.extensions = set(device.extensions.split())
        self.is_cpu = bool(device.type & cl.device_type.CPU)
        # rusticl can call itself a GPU while it runs on one of these, and then acts as one.
        self.software = self.is_cpu or any(name in self.name for name in ("llvmpipe", "SwiftShader"))
        self.uuid = device_uuid(device)
        self.external = CLExternalSharing(self)
        self.converter = CLConverter(self)
        self.host_sharing = CLHostSharing(self)
        self.registrar = CLRegistrar(self)
        self._default_queue: Queue | None = None

    @cached_property
    def default_queue(self) -> Queue:
        # From Python 3.12 on, each thread that finds no cached value runs this.
        with first_use, pyopencl_errors():
            if self._default_queue is None:
                self._default_queue = self.wrap_queue(cl.CommandQueue(self.cl_context, self.cl_device))
            return self._default_queue

    def wrap_queue(self, native: Any) -> Queue:
        with first_use:
            queue = _queues.get(native.int_ptr)
            if queue is None or queue.context() is not self:
                queue = _queues[native.int_ptr] = Queue(native, self)
        return queue

    def queue_for(self, stream: object) -> Queue:
        if not isinstance(stream, cl.CommandQueue):
            raise TypeError(f"On OpenCL, stream= is a pyopencl.CommandQueue, not {type(stream).__name__}.")
        context, queue = find_queue(stream)
        if context is not self:
            raise ValueError("stream= is a queue of another OpenCL context or device.")
        return queue

    def native(self, queue: Queue) -> Any:
        return queue.native

    def allocate(self, layout: Layout, queue: Queue, *, image: bool, host_visible: bool = False) -> Memory:
        check_size(self, layout.nbytes)
        if image:
            return allocate_image(self, layout)
        if (host_visible or self.is_cpu) and self.host_sharing.obstacle() is None:
            pages = zeroed_pages(layout.nbytes)
            try:
                memory = self.host_sharing.import_host(pages, layout, queue, stable=True)
            except Unsupported:
                return allocate_buffer(self, layout, queue)
            with closed_on_failure(memory):
                execute(self.host_sharing.emit_to_device([memory], queue))
                self.wait(queue)
            return memory
        return allocate_buffer(self, layout, queue)

    def copy(self, source: Memory, target: Memory, box: Box, queue: Queue) -> None:
        if isinstance(source, Image):
            assert isinstance(target, Buffer)
            source.exchange(target, box, queue, fill=False)
        elif isinstance(target, Image):
            assert isinstance(source, Buffer)
            target.exchange(source, box, queue, fill=True)
        else:
            assert isinstance(source, Buffer) and isinstance(target, Buffer)
            target.copy_from(source, box, queue)

    def wait(self, queue: Queue) -> None:
        queue.wait(self)

    def order(self, first: Queue, then: Queue) -> None:
        if first is then:
            return then.keep_order()
        event = first.marker()
        try:
            first.flush()
            return then.barrier([event])
        finally:
            calls.ReleaseEvent(event)

    def emit_order(self, first: Queue, then: Queue) -> list[Operation]:
        if first is then:
            return [python_operation(self, "barrier", self.order, first, then)] if then.unordered else []
        text = f"order queue {then.handle:#x} after queue {first.handle:#x}"
        return [python_operation(self, text, self.order, first, then)]

    def _backlogs(self) -> list[Sized]:
        return [self.retired, self.converter.in_flight]

    def check(self) -> None:
        if self.lost or self.retired:
            super().check()
        self.converter.let_go()

    def collect(self) -> None:
        if not self.lost:
            self.converter.let_go()
        super().collect()


def context_of(context: Any, device: Any) -> CLContext:
    key = (context.int_ptr, device.int_ptr)
    found = _known.get(key)
    if found is None:
        with first_use:
            if (found := _known.get(key)) is None:
                found = _known[key] = CLContext(context, device)
                _recent.append(found)
    return found


def context_of_queue(queue: Any) -> CLContext:
    return context_of(queue.context, queue.device)


def find_queue(native: Any) -> tuple[CLContext, Queue]:
    """A wrapped queue keeps its `native` alive, so the driver cannot have given the handle to another."""
    if (queue := _queues.get(native.int_ptr)) and (context := queue.context()):
        return context, queue
    context = context_of_queue(native)
    return context, context.wrap_queue(native)

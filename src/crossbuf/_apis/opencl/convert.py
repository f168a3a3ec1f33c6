"""Runs the conversion kernel on OpenCL arrays."""

import threading
from collections import deque
from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyopencl as cl
import pyopencl.array

from ..._arrays.kernel import Dialect, Macros, source_code
from ..._arrays.passes import Pass, conversion_text
from ..._arrays.sample_kernel import array_offsets, choose_launch
from ..._arrays.strided import Operand, Strided
from ..._core.capabilities import Converter
from ..._core.errors import Unsupported
from ..._core.layout import Layout
from ..._core.memory import Memory
from ..._core.operations import Operation, python_operation
from .binding import pyopencl_errors, translated
from .memory import Buffer, check_size, empty_buffer, join_events
from .queues import Queue

if TYPE_CHECKING:
    from .context import CLContext

_STATUS = cl.event_info.COMMAND_EXECUTION_STATUS


def note_parent(array: Strided) -> None:
    """A sub-buffer overlaps a resource only as a part of its parent."""
    if isinstance(array.data, cl.MemoryObjectHolder) and (parent := array.data.associated_memobject):
        array.parent = parent, array.data.offset


class _Borrowed(Buffer):
    """Whichever array is the operand at the time."""

    label = "the array"

    def __init__(self, context: "CLContext", layout: Layout, operand: Operand) -> None:
        Memory.__init__(self, context, layout)
        self._operand = operand

    data = property(lambda self: self._operand.array.data)
    offset = property(lambda self: self._operand.array.offset)
    handle = property(lambda self: self._operand.array.data.int_ptr)


class CLConverter(Converter):
    def __init__(self, context: "CLContext") -> None:
        self._context = context
        self._dialect = Dialect(True, context.is_cpu, context.cl_device.max_work_group_size)
        self._kernels: dict[Macros, Any] = {}
        self.in_flight: deque[tuple[Any, object]] = deque()
        # A kernel object holds its arguments until it is enqueued.
        self._lock = threading.RLock()

    def can_address(self, image: Memory) -> bool:
        layout = image.layout
        # Kernels see a signed normalised image as floats, in which its two lowest levels are one.
        if layout.volume or (layout.normalized and layout.dtype.kind == "i"):
            return False
        return image.data.format in self._kernel_formats

    @cached_property
    def _kernel_formats(self) -> list[Any]:
        """A driver can share and copy images of more formats than these."""
        query = partial(cl.get_supported_image_formats, self._context.cl_context)
        with pyopencl_errors():
            readable = query(cl.mem_flags.READ_ONLY, cl.mem_object_type.IMAGE2D)
            writable = query(cl.mem_flags.WRITE_ONLY, cl.mem_object_type.IMAGE2D)
        return [format for format in readable if format in writable]

    def borrow(self, operand: Operand, layout: Layout) -> Memory | None:
        return (
            _Borrowed(self._context, layout, operand)
            if isinstance(operand.array.data, cl.MemoryObjectHolder)
            else None
        )

    def empty(self, layout: Layout, queue: Queue) -> Any:
        check_size(self._context, layout.nbytes)
        data = empty_buffer(self._context, layout.nbytes) if layout.nbytes else None
        return pyopencl.array.Array(queue.native, layout.shape, layout.dtype, data=data)

    def emit_pass(self, step: Pass, operand: Operand, memory: Memory, queue: Queue) -> list[Operation]:
        launch = self.launcher(step, operand.array, memory, queue)
        return [python_operation(self._context, conversion_text(step, memory), lambda: launch(operand.array))]

    def launcher(
        self, step: Pass, like: Strided | Buffer, memory: Memory, queue: Queue
    ) -> Callable[[Strided | Buffer], None]:
        """What enqueues the kernel for any array that is aligned as `like` is."""
        name, launch = choose_launch(step, self._dialect, like, memory)
        array_offset, *chroma_offsets = array_offsets(step)
        items = tuple(groups * size for groups, size in zip(launch.groups, launch.group_size, strict=True))
        with self._lock, pyopencl_errors():
            kernel = self._kernels.get(launch.macros) or self._compile(name, launch.macros)

        def enqueue(array: Strided | Buffer) -> None:
            theirs = (array.data, np.int64(array.offset + array_offset))
            ours = (memory.data, np.int64(memory.offset + step.resource.offset))
            arguments = [*(theirs + ours if step.writing else ours + theirs), launch.parameters]
            if isinstance(array, Strided) and array.yuv:
                for plane, offset in zip(array.yuv.chroma, chroma_offsets, strict=True):
                    arguments += plane.data, np.int64(plane.offset + offset)
            try:
                with self._lock:
                    for index, argument in enumerate(arguments):
                        kernel.set_arg(index, argument)
                    if queue.unordered:
                        queue.barrier([])
                    cl.enqueue_nd_range_kernel(queue.native, kernel, items, launch.group_size)
                    if queue.unordered:
                        queue.barrier([])
            except cl.Error as error:
                raise translated(error) from error

        return enqueue

    def _compile(self, name: str, macros: Macros) -> Any:
        context = self._context
        if dict(macros)["DOUBLES"] and "cl_khr_fp64" not in context.extensions:
            raise Unsupported(f"{context} cannot compute with float64. Use float32.")
        exact = context.cl_device.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT
        options = ["-w", "-cl-fp32-correctly-rounded-divide-sqrt"] if exact else ["-w"]
        program = cl.Program(context.cl_context, source_code(macros, f"{name}.c"))
        kernel = self._kernels[macros] = cl.Kernel(program.build(options, [context.cl_device]), name)
        return kernel

    def emit_before(self, operand: Operand, queue: Queue) -> list[Operation]:
        def join() -> None:
            for plane in operand.array.planes:
                if getattr(plane.owner, "events", None):
                    try:
                        join_events(plane.owner, queue)
                    except cl.Error as error:
                        raise translated(error) from error

        sources = dict.fromkeys(plane.queue for plane in operand.array.planes if plane.queue is not queue)
        order = [step for source in sources for step in self._context.emit_order(source, queue)]
        return [*order, python_operation(self._context, "join the array's events", join)]

    def emit_after(self, operand: Operand, memory: Memory, queue: Queue) -> list[Operation]:
        def hold() -> None:
            event = cl.Event.from_int_ptr(queue.marker(), False)
            for plane in operand.array.planes:
                if hasattr(plane.owner, "add_event"):
                    plane.owner.add_event(event)
            self.in_flight.append((event, operand.array.owner))

        return [python_operation(self._context, "keep the array until the work is done", hold)]

    def let_go(self) -> None:
        """Stop holding the arrays whose work is done."""
        with self._lock:
            while self.in_flight and self.in_flight[0][0].get_info(_STATUS) <= 0:
                self.in_flight.popleft()

    def adopt_pointer(self, array: Strided) -> None:
        with pyopencl_errors():
            array.data, array.offset = cl.Buffer.from_int_ptr(array.offset, True), 0
            if array.data.context != self._context.cl_context:
                raise ValueError("The cl_mem belongs to another OpenCL context than the device's.")
            note_parent(array)
            low, high = array.extent()
            if low < 0 or high > array.data.size:
                raise ValueError(f"The array reaches bytes {low} to {high} of a cl_mem of {array.data.size}.")

"""Runs the conversion kernel on device arrays."""

import threading
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._arrays.kernel import Dialect, Macros, source_code
from ..._arrays.passes import Pass, conversion_text
from ..._arrays.sample_kernel import array_offsets, choose_launch
from ..._arrays.strided import Operand, Strided
from ..._core.capabilities import Converter
from ..._core.hostmem import address_of
from ..._core.layout import Layout
from ..._core.memory import Memory
from ..._core.operations import Cell, Operation
from .memory import Array, DeviceMemory, Linear, allocate_linear

if TYPE_CHECKING:
    from .context import StreamedContext

_DIALECT = Dialect(opencl=False)


def out_of_reach(pointer: int, context: "StreamedContext") -> ValueError:
    return ValueError(f"The array reaches 0x{pointer:x}, which is not memory of {context}.")


class KernelConverter(Converter):
    def __init__(self, context: "StreamedContext") -> None:
        self._context = context
        self._kernels: dict[Macros, int] = {}
        self._compiling = threading.Lock()

    def _emit_surface(self, image: Array) -> tuple[Cell, list[Operation]]:
        """The handle by which a kernel reaches an image that it `can_address`, and what makes that handle."""
        raise NotImplementedError

    def borrow(self, operand: Operand, layout: Layout) -> Memory:
        memory = Linear(self._context, layout, 0, None)
        memory.cell, memory.label = operand.address, "the array"
        return memory

    def empty(self, layout: Layout, queue: int) -> Any:
        return allocate_linear(self._context, layout, queue, zeroed=False).native(queue)

    def emit_pass(self, step: Pass, operand: Operand, memory: Memory, queue: int) -> list[Operation]:
        assert isinstance(memory, DeviceMemory)
        context = self._context
        # A later map may give another address, but the buffer keeps its place within a page.
        name, launch = choose_launch(step, _DIALECT, operand.array, memory)
        handle, preparation = self._emit_surface(memory) if isinstance(memory, Array) else (memory.cell, [])
        theirs, *chroma = (
            (address, np.array(offset, np.int64))
            for address, offset in zip((operand.address, *operand.chroma), array_offsets(step), strict=True)
        )
        ours = handle, np.array(step.resource.offset, np.int64)
        # The driver takes a pointer to each argument, so it finds what the cells hold at the launch.
        arguments = (
            *(theirs + ours if step.writing else ours + theirs),
            np.frombuffer(launch.parameters, np.uint8),
            *chain(*chroma),
        )
        pointers = np.array([address_of(argument) for argument in arguments], np.uint64)
        call = context.calls.launching(
            self._kernel(name, launch.macros), launch.groups, launch.group_size, queue, address_of(pointers)
        )
        text = conversion_text(step, memory)
        return [*preparation, context.operation(text, call, keeps=(arguments, pointers))]

    def _kernel(self, name: str, macros: Macros) -> int:
        with self._compiling:
            if macros not in self._kernels:
                self._kernels[macros] = int(self._context.load_kernel(source_code(macros, f"{name}.c"), name))
        return self._kernels[macros]

    def adopt_pointer(self, array: Strided) -> None:
        low, high = array.extent()
        ends = (low, high - 1) if high > low else ()
        for pointer, ordinal in zip(ends, self._context.devices_of(*ends), strict=True):
            if ordinal != self._context.ordinal:
                raise out_of_reach(pointer, self._context)

    def emit_before(self, operand: Operand, queue: int) -> list[Operation]:
        sources = dict.fromkeys(plane.queue for plane in operand.array.planes)
        return [step for source in sources for step in self._context.emit_order(source, queue)]

    def emit_after(self, operand: Operand, memory: Memory, queue: int) -> list[Operation]:
        surfaces = memory.spent_surfaces if isinstance(memory, Array) else []
        return [self._context.events.emit_hold(operand, surfaces, queue)]

"""Runs the conversion kernel on device arrays."""

from typing import TYPE_CHECKING, Any

from ..._arrays.kernel import Dialect, Macros, source_code, specialise
from ..._arrays.passes import Pass
from ..._arrays.strided import Strided
from ..._core.ffi import address, ffi
from ..._core.layout import Layout
from ..._core.lease import Lease
from ..._core.protocol import Converter, Memory
from .memory import Array, Linear, allocate_linear

if TYPE_CHECKING:
    from .context import StreamedContext

_DIALECT = Dialect(opencl=False)


class KernelConverter(Converter):
    def __init__(self, context: "StreamedContext") -> None:
        self._context = context
        self._kernels: dict[Macros, Any] = {}

    def _surface(self, image: Array) -> tuple[int, Lease]:
        """The handle by which a kernel reaches an image that it `addresses`, and what keeps that alive."""
        raise NotImplementedError

    def borrow(self, array: Strided, layout: Layout) -> Memory:
        return Linear(self._context, layout, array.offset, None)

    def empty(self, layout: Layout, queue: int) -> Any:
        return allocate_linear(self._context, layout, queue, zeroed=False).native(queue)

    def run(self, step: Pass, array: Strided, memory: Memory, queue: int) -> None:
        image = memory.layout if memory.image else None
        launch = specialise(step, _DIALECT, array.offset % 16, memory.offset % 16, image)
        kernel = self._kernels.get(launch.macros) or self._compile(launch.macros)
        with self._context.current():
            handle, surface = self._surface(memory) if isinstance(memory, Array) else (memory.offset, None)
            theirs, ours = [array.offset, step.array.offset], [handle, step.resource.offset]
            values = ffi.new("int64_t[4]", theirs + ours if step.writing else ours + theirs)
            parameters = ffi.from_buffer(launch.parameters)
            arguments = ffi.new("void *[5]", [values, values + 1, values + 2, values + 3, parameters])
            self._context.calls.launch(kernel, launch.groups, launch.group_size, queue, address(arguments))
        if surface is not None:
            array.owner = (array.owner, surface)

    def _compile(self, macros: Macros) -> Any:
        kernel = self._kernels[macros] = self._context.load_kernel(source_code(macros), "convert")
        return kernel

    def adopt_pointer(self, array: Strided) -> None:
        low, high = array.extent()
        with self._context.current():
            for pointer in (low, high - 1) if high > low else ():
                found = self._context.calls.device_of_pointer(pointer) if 0 < pointer < 1 << 63 else None
                if found != self._context.ordinal:
                    raise ValueError(
                        f"The array reaches 0x{pointer:x}, which is not memory of {self._context}."
                    )

    def begin(self, array: Strided, queue: int) -> None:
        self._context.events.let_go()
        super().begin(array, queue)

    def finish(self, array: Strided, queue: int) -> None:
        self._context.events.hold(array.owner, queue)

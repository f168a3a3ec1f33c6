"""Runs the conversion kernel on device arrays."""

import threading
from array import array as array_of
from collections.abc import Callable
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._arrays.kernel import Dialect, Macros, source_code, specialise
from ..._arrays.passes import Pass
from ..._arrays.strided import Strided
from ..._core.capabilities import Converter
from ..._core.hostmem import address_of
from ..._core.layout import Bytes, Layout
from ..._core.lease import Lease
from ..._core.protocol import Memory
from .memory import Array, Linear, allocate_linear

if TYPE_CHECKING:
    from .context import StreamedContext

_DIALECT = Dialect(opencl=False)
_FIVE = (0,) * 5


class KernelConverter(Converter):
    def __init__(self, context: "StreamedContext") -> None:
        self._context = context
        self._kernels: dict[Macros, Any] = {}
        self._compiling = threading.Lock()
        self._prepared = lru_cache(maxsize=512)(self._prepare)

    def _surface(self, image: Array) -> tuple[int, Lease]:
        """The handle by which a kernel reaches an image that it `addresses`, and what keeps that alive."""
        raise NotImplementedError

    def borrow(self, array: Strided, layout: Layout) -> Memory:
        return Linear(self._context, layout, array.offset, None)

    def empty(self, layout: Layout, queue: int) -> Any:
        return allocate_linear(self._context, layout, queue, zeroed=False).native(queue)

    def run(self, step: Pass, array: Strided, memory: Any, queue: int) -> None:
        image = memory.layout if memory.image else None
        launch, parameters = self._prepared(step, array.offset % 16, memory.offset % 16, image)
        with self._context.current():
            handle, surface = self._surface(memory) if image else (memory.offset, None)
            theirs, ours = (array.offset, step.array.offset), (handle, step.resource.offset)
            # Four arguments, and then the pointers to all five.
            words = array_of("q", theirs + ours + _FIVE if step.writing else ours + theirs + _FIVE)
            at = words[4] = words.buffer_info()[0]
            words[5], words[6], words[7], words[8] = at + 8, at + 16, at + 24, address_of(parameters)
            launch(queue, at + 32)
        if surface is not None:
            array.owner = (array.owner, surface)

    def _prepare(
        self, step: Pass, array_start: int, resource_start: int, image: Layout | None
    ) -> tuple[Callable[[int, int], None], Bytes]:
        context, launch = self._context, specialise(step, _DIALECT, array_start, resource_start, image)
        if launch.macros not in self._kernels:
            with self._compiling:
                if launch.macros not in self._kernels:
                    self._kernels[launch.macros] = context.load_kernel(source_code(launch.macros), "convert")
        start = partial(context.calls.launch, self._kernels[launch.macros], launch.groups, launch.group_size)
        return start, np.frombuffer(launch.parameters, np.uint8)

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
        if array.queue == queue:
            self._context.refuse_capture(queue)
        else:
            self._context.order(array.queue, queue)

    def finish(self, array: Strided, queue: int) -> None:
        self._context.events.hold(array.owner, queue)

"""The host's context and capabilities."""

import platform
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._arrays.passes import Pass, conversion_text
from ..._arrays.strided import Operand, Strided
from ..._core.capabilities import Converter, HostSharing
from ..._core.context import Context, Queue
from ..._core.hostmem import check_mapped, zeroed_pages
from ..._core.layout import Box, Bytes, Layout
from ..._core.memory import Memory
from ..._core.operations import Operation, in_python, python_operation
from .external import HostExternalSharing
from .memory import HostMemory


class _Sharing(HostSharing):
    def import_host(self, host: Bytes, layout: Layout, queue: Queue, *, stable: bool) -> Memory:
        memory = HostMemory(HOST, layout, host)
        memory.stable = stable
        return memory

    def emit_to_host(self, memories: Sequence[Memory], queue: Queue) -> list[Operation]:
        return []


class _Converter(Converter):
    def empty(self, layout: Layout, queue: Queue) -> Any:
        return np.empty(layout.shape, layout.dtype)

    def emit_pass(self, step: Pass, operand: Operand, memory: Memory, queue: Queue) -> list[Operation]:
        # These load on first use, to keep crossbuf's import short.
        from ..._arrays import native_convert, native_sample, numpy_convert, numpy_sample

        assert isinstance(memory, HostMemory)
        if step.sampling:
            cells = memory.cell, operand.address, *operand.chroma
            sample = native_sample.sampling(step, *cells) or in_python(numpy_sample.Sampler(step), *cells)
            return [Operation(HOST, conversion_text(step, memory), [sample])]
        if call := native_convert.converting(step, operand.address, memory.cell):
            return [Operation(HOST, conversion_text(step, memory), [call])]

        def convert() -> None:
            numpy_convert.convert(step, int(operand.address), memory.offset)

        return [python_operation(HOST, conversion_text(step, memory), convert)]

    def adopt_pointer(self, array: Strided) -> None:
        check_mapped(*array.extent())


class HostContext(Context):
    api = "cpu"
    name = f"{platform.machine()} host"
    software = True
    is_host = True
    converter = _Converter()
    host_sharing = _Sharing()

    def __init__(self) -> None:
        super().__init__()
        self.external = HostExternalSharing(self)

    def allocate(self, layout: Layout, queue: Queue, *, image: bool, host_visible: bool = False) -> Memory:
        return HostMemory(self, layout, zeroed_pages(layout.nbytes))

    def copy(self, source: Memory, target: Memory, box: Box, queue: Queue) -> None:
        assert source.host is not None
        target.upload(source.layout.rows(source.host, box), box, queue)

    def wait(self, queue: Queue) -> None:
        pass

    def emit_checks(self) -> list[Operation]:
        return []

    def emit_wait(self, queue: Queue) -> list[Operation]:
        return []


HOST = HostContext()

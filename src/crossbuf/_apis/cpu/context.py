"""The host's context and capabilities."""

import platform
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._arrays import numpy_convert
from ..._arrays.passes import Pass
from ..._arrays.strided import Strided
from ..._core.capabilities import Converter, HostSharing
from ..._core.hostmem import check_mapped, zeroed_pages
from ..._core.layout import Box, Bytes, Layout
from ..._core.protocol import Context, Memory, Queue, Step
from .external import HostExternalSharing
from .memory import HostMemory


class _Sharing(HostSharing):
    def import_host(self, host: Bytes, layout: Layout, queue: Queue, *, stable: bool) -> Memory:
        memory = HostMemory(HOST, layout, host)
        memory.stable = stable
        return memory

    def to_host(self, memories: Sequence[Memory], queue: Queue) -> None:
        pass

    def steps(self, memory: Memory, queue: Queue) -> tuple[list[Step], list[Step]]:
        return [], []


class _Converter(Converter):
    def empty(self, layout: Layout, queue: Queue) -> Any:
        return np.empty(layout.shape, layout.dtype)

    def run(self, step: Pass, array: Strided, memory: Memory, queue: Queue) -> None:
        numpy_convert.convert(step, array.offset, memory.offset)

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


HOST = HostContext()

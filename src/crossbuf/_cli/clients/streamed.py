"""What the clients of CUDA and HIP have in common."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import crossbuf

from ..._apis.streamed.context import StreamedContext
from ..._apis.streamed.driver import LEGACY_STREAM
from ..._core.cdata import address
from ..._core.ffi import ffi
from .base import HEIGHT, SLOW_WORD, WIDTH, BaseClient, Host

_SOURCE = f"""
typedef unsigned int uint;
extern "C" __global__ void fill(uint *words, uint seed, uint rounds) {{
    uint index = blockIdx.x * blockDim.x + threadIdx.x;
    {SLOW_WORD}
    words[index] = word;
}}
"""


class StreamedClient(BaseClient):
    """A subclass makes the driver's calls on `_stream`. The device is current during each."""

    def __init__(self, device: crossbuf.Device) -> None:
        super().__init__(device)
        assert isinstance(device._context, StreamedContext)
        self._context = device._context
        self._stream = device.native

    @abstractmethod
    def _allocate(self, nbytes: int) -> int: ...

    @abstractmethod
    def _free(self, pointer: int) -> None: ...

    @abstractmethod
    def _copy(self, target: int, source: int, nbytes: int, *, to_device: bool) -> None: ...

    @abstractmethod
    def _launch(self, kernel: Any, blocks: int, threads: int, arguments: int) -> None: ...

    @abstractmethod
    def _busy(self) -> bool: ...

    @abstractmethod
    def _synchronize(self) -> None: ...

    @cached_property
    def _fill(self) -> Any:
        return self._context.load_kernel(_SOURCE, "fill")

    def upload(self, native: Any, data: Host) -> None:
        with self._context.current():
            self._copy(native.ptr, data.ctypes.data, data.nbytes, to_device=True)
            self._synchronize()

    def download(self, native: Any, out: Host) -> None:
        with self._context.current():
            self._copy(out.ctypes.data, native.ptr, out.nbytes, to_device=False)
            self._synchronize()

    def start_fill(self, native: Any, seed: int, rounds: int) -> bool:
        pointer, numbers = ffi.new("uintptr_t *", native.ptr), ffi.new("unsigned[2]", (seed, rounds))
        kernel, arguments = self._fill, ffi.new("void *[]", (pointer, numbers, numbers + 1))
        with self._context.current():
            self._launch(kernel, HEIGHT, WIDTH, address(arguments))
            return self._busy()

    def finish(self) -> None:
        with self._context.current():
            self._synchronize()

    @contextmanager
    def array(self, data: Host) -> Iterator[Any]:
        with self._context.current():
            pointer = self._allocate(data.nbytes)
            try:
                interface = {
                    "version": 3,
                    "shape": data.shape,
                    "typestr": data.dtype.str,
                    "data": (pointer, False),
                    "stream": self._stream or LEGACY_STREAM,
                }
                array = SimpleNamespace(ptr=pointer, __cuda_array_interface__=interface)
                self.upload(array, data)
                yield array
            finally:
                self._synchronize()
                self._free(pointer)

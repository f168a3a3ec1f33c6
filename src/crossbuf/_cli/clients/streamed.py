"""CUDA and HIP, on their thin bindings."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import crossbuf

from ..._apis.streamed.context import StreamedContext
from ..._apis.streamed.driver import LEGACY_STREAM, Place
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


class Client(BaseClient):
    def __init__(self, device: crossbuf.Device) -> None:
        super().__init__(device)
        assert isinstance(device._context, StreamedContext)
        self._context = device._context
        self._calls = device._context.calls
        self._stream = device._queue

    @cached_property
    def _fill(self) -> Any:
        return self._context.load_kernel(_SOURCE, "fill")

    def _copy(self, source: Place, target: Place, size: int) -> None:
        with self._context.current():
            self._calls.copy_bytes(source, target, size, self._stream)
            self._calls.synchronize(self._stream)

    def upload(self, native: Any, data: Host) -> None:
        self._copy(Place("Host", data.ctypes.data), Place("Device", native.ptr), data.nbytes)

    def download(self, native: Any, out: Host) -> None:
        self._copy(Place("Device", native.ptr), Place("Host", out.ctypes.data), out.nbytes)

    def start_fill(self, native: Any, seed: int, rounds: int) -> bool:
        pointer, numbers = ffi.new("uintptr_t *", native.ptr), ffi.new("unsigned[2]", (seed, rounds))
        self._context.launch(self._fill, HEIGHT, WIDTH, self._stream, pointer, numbers, numbers + 1)
        with self._context.current():
            return not self._calls.stream_done(self._stream)

    def finish(self) -> None:
        with self._context.current():
            self._calls.synchronize(self._stream)

    @contextmanager
    def array(self, data: Host) -> Iterator[Any]:
        with self._context.current():
            pointer = self._calls.allocate(data.nbytes)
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
                self.finish()
                self._calls.free(pointer)

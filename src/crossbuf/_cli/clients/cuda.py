"""CUDA's driver API."""

from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import c_uint, c_void_p
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import crossbuf

from ..._apis.cuda.binding import call, create, cu, is_done
from ..._apis.cuda.compiler import load_kernel
from ..._apis.cuda.context import CudaContext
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
        assert isinstance(device._context, CudaContext)
        self._context = device._context
        self._stream = device.native

    @cached_property
    def _fill(self) -> Any:
        return load_kernel(self._context, _SOURCE, "fill")

    def _complete(self, function: Any, *arguments: object) -> None:
        with self._context.current():
            call(function, *arguments, self._stream)
            call(cu.cuStreamSynchronize, self._stream)

    def upload(self, native: Any, data: Host) -> None:
        self._complete(cu.cuMemcpyHtoDAsync, native.ptr, data.ctypes.data, data.nbytes)

    def download(self, native: Any, out: Host) -> None:
        self._complete(cu.cuMemcpyDtoHAsync, out.ctypes.data, native.ptr, out.nbytes)

    def start_fill(self, native: Any, seed: int, rounds: int) -> bool:
        arguments = (native.ptr, seed, rounds), (c_void_p, c_uint, c_uint)
        with self._context.current():
            call(cu.cuLaunchKernel, self._fill, HEIGHT, 1, 1, WIDTH, 1, 1, 0, self._stream, arguments, 0)
            return not is_done(cu.cuStreamQuery, self._stream)

    def finish(self) -> None:
        with self._context.current():
            call(cu.cuStreamSynchronize, self._stream)

    @contextmanager
    def array(self, data: Host) -> Iterator[Any]:
        with self._context.current():
            pointer = int(create(cu.cuMemAlloc, data.nbytes))
            try:
                interface = {
                    "version": 3,
                    "shape": data.shape,
                    "typestr": data.dtype.str,
                    "data": (pointer, False),
                    "stream": self._stream,
                }
                array = SimpleNamespace(ptr=pointer, __cuda_array_interface__=interface)
                self.upload(array, data)
                yield array
            finally:
                self.finish()
                call(cu.cuMemFree, pointer)

"""CUDA's driver API, through `cuda-bindings`."""

from typing import Any

from cuda.bindings import driver as cu

import crossbuf

from .streamed import StreamedClient


def _call(function: Any, *arguments: object) -> Any:
    code, *results = function(*arguments)
    if code:
        raise crossbuf.DriverError("cuda", function.__name__, int(code), code.name)
    return results[0] if results else None


class Client(StreamedClient):
    def _allocate(self, nbytes: int) -> int:
        return int(_call(cu.cuMemAlloc, nbytes))

    def _free(self, pointer: int) -> None:
        _call(cu.cuMemFree, pointer)

    def _copy(self, target: int, source: int, nbytes: int, *, to_device: bool) -> None:
        copy = cu.cuMemcpyHtoDAsync if to_device else cu.cuMemcpyDtoHAsync
        _call(copy, target, source, nbytes, self._stream)

    def _launch(self, kernel: Any, blocks: int, threads: int, arguments: int) -> None:
        _call(cu.cuLaunchKernel, kernel, blocks, 1, 1, threads, 1, 1, 0, self._stream, arguments, 0)

    def _busy(self) -> bool:
        return bool(cu.cuStreamQuery(self._stream)[0] == cu.CUresult.CUDA_ERROR_NOT_READY)

    def _synchronize(self) -> None:
        _call(cu.cuStreamSynchronize, self._stream)

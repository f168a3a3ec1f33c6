"""HIP's runtime."""

from typing import Any

import crossbuf

from ..._apis.hip import declarations as c
from ..._apis.hip.driver import load
from ..._apis.streamed.driver import NOT_READY
from ..._core.ffi import Functions, ffi, symbols_of
from .streamed import StreamedClient


class Client(StreamedClient):
    def __init__(self, device: crossbuf.Device) -> None:
        super().__init__(device)
        runtime = load()
        self._hip = Functions("hip", c.signatures(runtime.major), symbols_of(runtime.library))

    def _call(self, name: str, *arguments: object) -> None:
        if code := getattr(self._hip, name)(*arguments):
            raise crossbuf.DriverError("hip", f"hip{name}", code)

    def _allocate(self, nbytes: int) -> int:
        pointer = ffi.new("uintptr_t *")
        self._call("Malloc", pointer, nbytes)
        return int(pointer[0])

    def _free(self, pointer: int) -> None:
        self._call("Free", pointer)

    def _copy(self, target: int, source: int, nbytes: int, *, to_device: bool) -> None:
        self._call("MemcpyAsync", target, source, nbytes, c.hipMemcpyDefault, self._stream)

    def _launch(self, kernel: Any, blocks: int, threads: int, arguments: int) -> None:
        self._call("ModuleLaunchKernel", kernel, blocks, 1, 1, threads, 1, 1, 0, self._stream, arguments, 0)

    def _busy(self) -> bool:
        return bool(self._hip.StreamQuery(self._stream) == NOT_READY)

    def _synchronize(self) -> None:
        self._call("StreamSynchronize", self._stream)

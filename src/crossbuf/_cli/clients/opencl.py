"""pyopencl."""

from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array

from .base import HEIGHT, SLOW_WORD, WIDTH, BaseClient, Host

_SOURCE = f"""
__kernel void fill(__global uint *words, uint first, uint seed, uint rounds) {{
    uint index = get_global_id(0);
    {SLOW_WORD}
    words[first + index] = word;
}}
"""


class Client(BaseClient):
    @cached_property
    def _fill(self) -> Any:
        return cl.Kernel(cl.Program(self.device.native.context, _SOURCE).build(), "fill")

    def upload(self, native: Any, data: Host) -> None:
        cl.enqueue_copy(self.device.native, native.base_data, data, dst_offset=native.offset)

    def download(self, native: Any, out: Host) -> None:
        cl.enqueue_copy(self.device.native, out, native.base_data, src_offset=native.offset)

    def start_fill(self, native: Any, seed: int, rounds: int) -> bool:
        numbers = map(np.uint32, (native.offset // 4, seed, rounds))
        event = self._fill(self.device.native, (HEIGHT * WIDTH,), None, native.base_data, *numbers)
        return bool(event.command_execution_status != cl.command_execution_status.COMPLETE)

    def finish(self) -> None:
        self.device.native.finish()

    def array(self, data: Host) -> AbstractContextManager[Any]:
        return nullcontext(cl_array.to_device(self.device.native, data))

"""Buffers that wgpu allocated."""

from typing import Any

import numpy as np

from ..._core.context import Queue
from ..._core.errors import Unsupported
from ..._core.hostmem import round_up
from ..._core.layout import Box, Bytes
from .memory import WgpuMemory

# Buffers are copied in whole words.
WORD = 4
USAGE = "COPY_SRC|COPY_DST|INDEX|VERTEX|UNIFORM|STORAGE|INDIRECT"


def whole_words(box: Box) -> Box:
    start = box.x // WORD * WORD
    return box._replace(x=start, width=round_up(box.x + box.width, WORD) - start)


def new_buffer(gpu_device: Any, nbytes: int, usage: str = USAGE) -> Any:
    if nbytes > (limit := gpu_device.limits["max-buffer-size"]):
        raise Unsupported(f"The buffer takes {nbytes:,} bytes, past the wgpu device's limit of {limit:,}.")
    return gpu_device.create_buffer(size=round_up(nbytes or 1, WORD), usage=usage)


class Buffer(WgpuMemory):
    copy_source, copy_target = 0x4, 0x8

    def fetch(self, box: Box) -> Bytes:
        words = whole_words(box)
        data = np.frombuffer(self.queue.read_buffer(self.resource, words.x, words.width), np.uint8)
        return data[box.x - words.x :][: box.width].reshape(1, 1, -1)

    def upload(self, rows: Bytes, box: Box, queue: Queue) -> None:
        words, data = whole_words(box), rows.reshape(-1)
        if words != box:
            self.check_readable("Writing part of a 4-byte word")
            data = self.fetch(words).flatten()
            data[box.x - words.x :][: box.width] = rows
        self.queue.write_buffer(self.resource, words.x, data)

    def download(self, rows: Bytes, box: Box, queue: Queue) -> None:
        self.check_readable()
        rows[...] = self.fetch(box)

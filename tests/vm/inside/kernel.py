"""Makes and maps dma-bufs with the kernel's own calls, and no graphics driver."""

import fcntl
import mmap
import os
import struct
from contextlib import contextmanager
from pathlib import Path

import numpy as np

UDMABUF_CREATE, DMA_HEAP_IOCTL_ALLOC, DMA_BUF_IOCTL_SYNC = 0x40187542, 0xC0184800, 0x40086200
UDMABUF_FLAGS_CLOEXEC = 1
DMA_BUF_SYNC_RW, DMA_BUF_SYNC_END = 3, 4


def from_udmabuf(size: int) -> int:
    with open(os.memfd_create("pages", os.MFD_ALLOW_SEALING), "wb") as pages, open("/dev/udmabuf") as device:
        pages.truncate(size)
        fcntl.fcntl(pages, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK)
        request = bytearray(struct.pack("IIQQ", pages.fileno(), UDMABUF_FLAGS_CLOEXEC, 0, size))
        return fcntl.ioctl(device, UDMABUF_CREATE, request)


def from_heap(size: int) -> int:
    request = bytearray(struct.pack("QIIQ", size, 0, os.O_RDWR | os.O_CLOEXEC, 0))
    with open("/dev/dma_heap/system") as heap:
        fcntl.ioctl(heap, DMA_HEAP_IOCTL_ALLOC, request)
    return struct.unpack("QIIQ", request)[1]


def open_dma_bufs() -> int:
    """How many of this process's descriptors are dma-bufs."""
    return sum(
        path.exists() and "exp_name" in path.read_text() for path in Path("/proc/self/fdinfo").iterdir()
    )


@contextmanager
def _texels(descriptor, shape, dtype, offset, row_pitch):
    """The kernel refuses the sync call on anything but a dma-buf."""
    pages = mmap.mmap(descriptor, os.lseek(descriptor, 0, os.SEEK_END))
    strides = np.empty(shape, dtype).strides
    fcntl.ioctl(descriptor, DMA_BUF_IOCTL_SYNC, struct.pack("Q", DMA_BUF_SYNC_RW))
    yield np.ndarray(shape, dtype, pages, offset, (row_pitch or strides[0], *strides[1:]))
    fcntl.ioctl(descriptor, DMA_BUF_IOCTL_SYNC, struct.pack("Q", DMA_BUF_SYNC_RW | DMA_BUF_SYNC_END))


class Mapping:
    """A witness that reads and writes a handle's bytes through `mmap`."""

    def __init__(self, handle, shape, dtype):
        self._place = handle.value, shape, dtype, handle.offset, handle.row_pitch

    def read(self):
        with _texels(*self._place) as texels:
            return texels.copy()

    def write(self, data):
        with _texels(*self._place) as texels:
            texels[...] = data

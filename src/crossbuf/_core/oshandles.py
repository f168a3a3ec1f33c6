"""File descriptors and Win32 handles, and host memory that is shared through them."""

import ctypes
import mmap
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from .errors import Unsupported

__all__ = [
    "check",
    "close",
    "duplicate",
    "for_sending",
    "given_away",
    "keep_from_children",
    "map_shared_memory",
    "new_shared_memory",
]

if sys.platform == "win32":
    from .win32 import check, close, duplicate, for_sending, map_shared_memory, new_shared_memory

else:
    close = os.close
    duplicate = os.dup
    # A Python that was built against an old C library, as conda-forge's is, has no `os.memfd_create` and
    # none of these names. The numbers are the kernel's, and the same on every processor.
    _MFD_CLOEXEC, _MFD_ALLOW_SEALING, _F_ADD_SEALS, _F_SEAL_SHRINK = 1, 2, 1033, 2
    _libc = ctypes.CDLL(None, use_errno=True)

    def memory_file(name: str, *, sealable: bool = False) -> int:
        """The descriptor of a new, empty file that has no path and lives in memory. Only Linux has these."""
        descriptor: int = _libc.memfd_create(name.encode(), _MFD_CLOEXEC | _MFD_ALLOW_SEALING * sealable)
        if descriptor < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        return descriptor

    def check(value: int, kind: str, size: int) -> None:
        try:
            status = os.fstat(value)
        except OSError:
            raise ValueError(f"Descriptor {value} is not open in this process.") from None
        target = os.path.realpath(f"/proc/self/fd/{value}")
        on_disk = stat.S_ISREG(status.st_mode) and status.st_nlink > 0 and os.path.isfile(target)
        stream = (
            stat.S_ISDIR(status.st_mode) or stat.S_ISFIFO(status.st_mode) or stat.S_ISSOCK(status.st_mode)
        )
        shared_memory = stat.S_ISREG(status.st_mode) and (not on_disk or target.startswith("/dev/shm/"))
        if stream or (not shared_memory if kind == "host" else on_disk):
            what = "an ordinary file" if on_disk else "a directory, pipe, socket or device"
            raise ValueError(f"Descriptor {value} is {what}, not a handle of kind {kind}.")
        if kind == "host" and "llvmpipe memory fd" in target:
            raise ValueError(
                f'Descriptor {value} is of the wrong kind: it is Mesa\'s "opaque-fd", not "host".'
            )
        # Only some kinds of descriptor know their size.
        if size > status.st_size and (status.st_size or kind == "host"):
            raise ValueError(f"The handle's size, {size} bytes, is past its allocation of {status.st_size}.")

    def for_sending(value: int) -> Any:
        from multiprocessing.reduction import DupFd

        return DupFd(value)

    def new_shared_memory(size: int) -> int:
        if sys.platform != "linux":
            raise Unsupported("Host memory cannot be exported on this operating system.")
        import fcntl

        descriptor = memory_file("crossbuf", sealable=True)
        try:
            # Linux lets such a file have any size, and kills a process once its pages run out. It does
            # refuse a private mapping that the host could never fill, so one is asked for first.
            mmap.mmap(-1, size, mmap.MAP_PRIVATE).close()
            os.ftruncate(descriptor, size)
            # Shrinking it would crash every process that has it mapped.
            fcntl.fcntl(descriptor, _F_ADD_SEALS, _F_SEAL_SHRINK)
        except OSError as error:
            os.close(descriptor)
            raise Unsupported(f"The host cannot allocate {size:,} shared bytes: {error.strerror}.") from None
        return descriptor

    def map_shared_memory(value: int, size: int) -> Any:
        """An object with the buffer protocol, mapped for as long as it lives."""
        try:
            return mmap.mmap(value, size)
        except OSError as error:
            raise Unsupported(
                f"The handle's memory cannot be mapped for writing: {error.strerror}."
            ) from None


def keep_from_children(descriptor: int) -> None:
    """Mesa's exported descriptors lack close-on-exec."""
    os.set_inheritable(descriptor, False)


@contextmanager
def given_away(descriptor: int) -> Iterator[int]:
    """A duplicate that is the driver's if the block succeeds."""
    position = None
    with suppress(OSError):
        position = os.lseek(descriptor, 0, os.SEEK_CUR)
    copy = os.dup(descriptor)
    try:
        yield copy
    except Exception:
        # After Ctrl-C the driver may have it. A failed import should leave it with us, but
        # lavapipe up to 25.0 closes it.
        with suppress(OSError):
            if os.path.sameopenfile(copy, descriptor):
                os.close(copy)
        raise
    finally:
        # Importers move the file position, which duplicates share.
        if position is not None:
            os.lseek(descriptor, position, os.SEEK_SET)

"""File descriptors and Win32 handles, and host memory that is shared through them."""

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

        descriptor = os.memfd_create("crossbuf", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
        try:
            os.ftruncate(descriptor, size)
            # Shrinking it would crash every process that has it mapped.
            fcntl.fcntl(descriptor, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK)
        except OSError:
            os.close(descriptor)
            raise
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

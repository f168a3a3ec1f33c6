"""Unix sockets, and locks that belong to an open file."""

import errno
import fcntl
import os
import select
import socket
import stat
import struct
import sys
import tempfile
import termios
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self

import crossbuf

from .._core import oshandles
from . import wire
from .errors import Malformed
from .forking import close_in_children

assert sys.platform != "win32"

# Python has this name only if it was built against glibc 2.20 or newer.
_F_OFD_SETLK = 37
_LOCK = struct.Struct("hhqqi4x")
_CREDENTIALS = struct.Struct("iII")
_DESCRIPTOR = struct.Struct("i")
# The kernel charges about 1 KiB for a short message.
_FEW_MESSAGES = 8192


def private_directory() -> Path:
    if sys.platform != "linux":
        raise crossbuf.Unsupported("Feeds work on Linux and Windows.")
    runtime, user = os.environ.get("XDG_RUNTIME_DIR"), os.geteuid()
    path = Path(runtime, "crossbuf") if runtime else Path(tempfile.gettempdir(), f"crossbuf-{user}")
    with suppress(FileExistsError):
        path.mkdir(0o700)
    status = path.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != user or status.st_mode & 0o077:
        raise PermissionError(f"{path} is not a directory that only you can enter")
    return path


class SharedFile:
    """An open file with locks of its own, on single bytes. They end with it, or with its process."""

    def __init__(self, descriptor: int) -> None:
        self._file = open(descriptor, "rb", buffering=0)  # noqa: SIM115
        close_in_children(self._file)
        self.close = self._file.close
        self.handle = self._file.fileno

    @classmethod
    def of_handle(cls, handle: int) -> Self:
        return cls(handle)

    @classmethod
    def at(cls, path: Path) -> Self:
        return cls(os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600))

    @classmethod
    def nameless(cls) -> Self:
        return cls(oshandles.memory_file("crossbuf-board"))

    def reopen(self) -> "SharedFile":
        """The same file, for reading, with locks apart from this one's."""
        return SharedFile(os.open(f"/proc/self/fd/{self.handle()}", os.O_RDONLY))

    def read(self, size: int) -> bytes:
        return os.pread(self.handle(), size, 0)

    def write(self, data: bytes) -> None:
        os.pwrite(self.handle(), data, 0)

    def _set(self, kind: int, byte: int) -> None:
        fcntl.fcntl(self.handle(), _F_OFD_SETLK, _LOCK.pack(kind, os.SEEK_SET, byte, 1, 0))

    def try_lock(self, byte: int, *, exclusive: bool) -> bool:
        try:
            self._set(fcntl.F_WRLCK if exclusive else fcntl.F_RDLCK, byte)
        except BlockingIOError:
            return False
        return True

    def unlock(self, byte: int) -> None:
        self._set(fcntl.F_UNLCK, byte)

    def removed(self) -> bool:
        return os.fstat(self.handle()).st_nlink == 0

    def remove(self, path: Path) -> None:
        """Delete the file, which is at `path`, and close it."""
        with self._file:
            path.unlink(missing_ok=True)


class Channel:
    """Whole messages, each with a descriptor or none. One thread receives, and any may send."""

    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        close_in_children(connection)
        connection.setblocking(True)
        self._readable = select.poll()
        self._readable.register(connection, select.POLLIN)
        self.close = connection.close
        self.fileno = connection.fileno

    def same_user(self) -> bool:
        credentials = self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)  # type: ignore[attr-defined, unused-ignore]
        return bool(_CREDENTIALS.unpack(credentials)[1] == os.geteuid())

    def send(self, data: bytes, handle: int | None = None, *, wait: bool = False) -> None:
        """A message that finds no room, or no reader, is lost. `handle` stays the caller's."""
        rights = [] if handle is None else [(socket.SOL_SOCKET, socket.SCM_RIGHTS, _DESCRIPTOR.pack(handle))]
        with suppress(BlockingIOError, ConnectionError):
            self._socket.sendmsg([data], rights, socket.MSG_NOSIGNAL | (0 if wait else socket.MSG_DONTWAIT))

    def _unread(self) -> int:
        return int.from_bytes(fcntl.ioctl(self._socket, termios.TIOCOUTQ, bytes(4)), sys.byteorder)

    def backed_up(self) -> bool:
        """Whether the other end has left so much unread that it must get no more descriptors.

        Those in flight count against one limit for all of a user's connections.
        """
        return self._unread() > _FEW_MESSAGES

    def ring(self) -> None:
        """Send a bell, unless the other end has something left to read."""
        if not self._unread():
            self.send(wire.BELL)

    def receive(self, timeout: float | None) -> tuple[bytes, int | None] | None:
        """A message and its descriptor, which is the caller's; `None` if none came; `EOFError` at the end."""
        if not self._readable.poll(None if timeout is None else timeout * 1000):
            return None
        room = socket.CMSG_LEN(_DESCRIPTOR.size)
        try:
            data, extras, flags, _ = self._socket.recvmsg(wire.MAX_BYTES + 1, room, socket.MSG_CMSG_CLOEXEC)  # type: ignore[attr-defined, unused-ignore]
        except ConnectionResetError:
            # It left messages of ours unread. Its own last ones follow.
            return self.receive(timeout)
        handle = _DESCRIPTOR.unpack(extras[0][2])[0] if extras and extras[0][2] else None
        if data and not flags & socket.MSG_CTRUNC:
            return data, handle
        if handle is not None:
            os.close(handle)
        if data and handle is None:
            # The kernel drops a descriptor that this process has no room for.
            raise OSError(errno.EMFILE, os.strerror(errno.EMFILE))
        if data:
            raise Malformed("it sent more than one descriptor")
        raise EOFError

    async def wait_readable(self, timeout: float) -> None:
        import asyncio

        loop, readable, descriptor = asyncio.get_running_loop(), asyncio.Event(), self.fileno()
        timer = loop.call_later(timeout, readable.set)
        try:
            loop.add_reader(descriptor, readable.set)
            await readable.wait()
        finally:
            timer.cancel()
            loop.remove_reader(descriptor)

    def hung_up(self) -> bool:
        """Whether the other end has gone. It may have left messages."""
        # Another thread may be waiting in this channel's own poll object, which takes one at a time.
        hang_up = select.poll()
        hang_up.register(self._socket, select.POLLHUP)
        return bool(hang_up.poll(0))

    def interrupt(self) -> None:
        """End every wait, now and later. The other end can still read what was sent."""
        self._socket.shutdown(socket.SHUT_RDWR)


@contextmanager
def _short_path(directory: Path, address: str) -> Iterator[str]:
    """A socket's path is limited to 107 bytes, and the directory's is not."""
    descriptor = os.open(directory, os.O_PATH | os.O_DIRECTORY)  # type: ignore[attr-defined, unused-ignore]
    try:
        yield f"/proc/self/fd/{descriptor}/{address}"
    finally:
        os.close(descriptor)


class Listener:
    def __init__(self, directory: Path, stem: str) -> None:
        self.address = f"{stem}.sock"
        with _short_path(directory, self.address) as path, ExitStack() as undo:
            self._socket = undo.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
            close_in_children(self._socket)
            self._socket.setblocking(True)
            self._socket.bind(path)
            self._socket.listen()
            self.close = undo.pop_all().close

    def accept(self) -> Channel:
        return Channel(self._socket.accept()[0])

    def interrupt(self) -> None:
        """Make `accept` raise `OSError`, now and later."""
        self._socket.shutdown(socket.SHUT_RDWR)


def connect(directory: Path, address: str) -> Channel | None:
    """`None` if nothing takes connections there now."""
    with _short_path(directory, address) as path, ExitStack() as undo:
        connection = undo.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
        connection.setblocking(False)
        try:
            connection.connect(path)
        except (FileNotFoundError, ConnectionError, BlockingIOError):
            return None
        undo.pop_all()
    return Channel(connection)

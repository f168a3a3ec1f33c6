"""Named pipes and file locks, in the shape of linux.py, which says what each call means."""

import _winapi
import math
import msvcrt
import os
import secrets
import struct
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

from . import win32, wire
from .errors import Malformed

assert sys.platform == "win32"

# Before each message: its handle, and in the publisher's first the event that allows a bell.
_PREFIX = struct.Struct("<QQ")
_PROCESS_QUERY_LIMITED_INFORMATION = 0x1000
# The other end may learn who we are, but not act as us.
_SECURITY_IDENTIFICATION = 0x110000
_DUPLICATE_CLOSE_SOURCE = 0x1
_POLL_SECONDS = 0.002


def private_directory() -> Path:
    """The temporary directory is the user's own."""
    path = Path(os.environ.get("XDG_RUNTIME_DIR") or tempfile.gettempdir(), "crossbuf")
    path.mkdir(0o700, exist_ok=True)
    return path


class SharedFile:
    def __init__(self, descriptor: int) -> None:
        self._file = open(descriptor, "r+b", buffering=0)  # noqa: SIM115
        self.close = self._file.close

    @classmethod
    def of_handle(cls, handle: int) -> Self:
        return cls(msvcrt.open_osfhandle(handle, os.O_NOINHERIT))

    @classmethod
    def at(cls, path: Path, flags: int = 0) -> Self:
        return cls(os.open(path, os.O_RDWR | os.O_CREAT | os.O_BINARY | flags))

    @classmethod
    def nameless(cls) -> Self:
        """The system deletes it when its last handle closes."""
        path = private_directory() / f"{secrets.token_hex(16)}.board"
        return cls.at(path, os.O_EXCL | os.O_TEMPORARY | os.O_SHORT_LIVED)

    def handle(self) -> int:
        return msvcrt.get_osfhandle(self._file.fileno())

    def reopen(self) -> "SharedFile":
        return self.of_handle(win32.reopen_for_reading(self.handle()))

    def read(self, size: int) -> bytes:
        self._file.seek(0)
        return self._file.read(size)

    def write(self, data: bytes) -> None:
        self._file.seek(0)
        self._file.write(data)

    def try_lock(self, byte: int, *, exclusive: bool) -> bool:
        return win32.try_lock(self.handle(), byte, exclusive=exclusive)

    def unlock(self, byte: int) -> None:
        with suppress(OSError):
            win32.unlock(self.handle(), byte)

    def removed(self) -> bool:
        """An open file cannot be."""
        return False

    def remove(self, path: Path) -> None:
        self.close()
        # If another process has it open, that one is claiming it, or the next sweep will delete it.
        with suppress(PermissionError):
            path.unlink(missing_ok=True)


def _is_set(event: int) -> bool:
    return _winapi.WaitForSingleObject(event, 0) == _winapi.WAIT_OBJECT_0


def _finish(operation: Any, interrupted: int, timeout: float | None) -> int:
    """Wait for an overlapped operation, or cancel it, and give its error code."""
    try:
        milliseconds = _winapi.INFINITE if timeout is None else math.ceil(timeout * 1000)
        _winapi.WaitForMultipleObjects([operation.event, interrupted], False, milliseconds)
    finally:
        operation.cancel()
        code: int = operation.GetOverlappedResult(True)[1]
    return code


class Channel:
    def __init__(self, pipe: int, *, serving: bool) -> None:
        self._pipe = pipe
        self._serving = serving
        # Set by the subscriber when it has read a bell, and reset by the publisher when it sends one.
        self._bell_allowed = 0
        self._handles = ExitStack()
        with self._handles:
            self._own(pipe)
            rights = _PROCESS_QUERY_LIMITED_INFORMATION | _winapi.PROCESS_DUP_HANDLE * serving
            other = win32.other_process_id(pipe, serving=serving)
            self._process = self._own(_winapi.OpenProcess(rights, False, other))
            self._interrupted = self._own(win32.new_event(manual=True, set=False))
            self._handles = self._handles.pop_all()

    def _own(self, handle: int) -> int:
        self._handles.callback(_winapi.CloseHandle, handle)
        return handle

    def fileno(self) -> int:
        return self._pipe

    def same_user(self) -> bool:
        return win32.user_of(self._process) == win32.user_of(_winapi.GetCurrentProcess())

    def _give(self, handle: int) -> int:
        here = _winapi.GetCurrentProcess()
        return _winapi.DuplicateHandle(here, handle, self._process, 0, False, _winapi.DUPLICATE_SAME_ACCESS)

    def send(self, data: bytes, handle: int | None = None, *, wait: bool = False) -> None:
        event = given = 0
        with suppress(OSError):
            if self._serving and handle is not None and not self._bell_allowed:
                self._bell_allowed = self._own(win32.new_event(manual=False, set=True))
                event = self._give(self._bell_allowed)
            given = 0 if handle is None else self._give(handle)
            operation, _ = _winapi.WriteFile(self._pipe, _PREFIX.pack(given, event) + data, overlapped=True)
            if not _finish(operation, self._interrupted, None if wait else 0):
                return
        for lost in filter(None, (given, event)):
            with suppress(OSError):
                here = _winapi.GetCurrentProcess()
                options = _DUPLICATE_CLOSE_SOURCE | _winapi.DUPLICATE_SAME_ACCESS
                _winapi.CloseHandle(_winapi.DuplicateHandle(self._process, lost, here, 0, False, options))

    def backed_up(self) -> bool:
        """An unread handle is in the other process already, at no cost to the rest."""
        return False

    def ring(self) -> None:
        if _is_set(self._bell_allowed):
            self.send(wire.BELL)

    def receive(self, timeout: float | None) -> tuple[bytes, int | None] | None:
        # A read that finds a message waiting never looks at the event.
        return None if _is_set(self._interrupted) else self._read(timeout)

    def _read(self, timeout: float | None) -> tuple[bytes, int | None] | None:
        try:
            if timeout == 0 and not _winapi.PeekNamedPipe(self._pipe)[0]:
                return None
            operation, _ = _winapi.ReadFile(self._pipe, _PREFIX.size + wire.MAX_BYTES, overlapped=True)
            code = _finish(operation, self._interrupted, timeout)
        except InterruptedError:
            raise
        except OSError:
            raise EOFError from None
        if code == _winapi.ERROR_OPERATION_ABORTED:
            return None
        data = operation.getbuffer() or b""
        if code or len(data) < _PREFIX.size:
            raise Malformed("it sent a message of the wrong size")
        (handle, event), data = _PREFIX.unpack_from(data), data[_PREFIX.size :]
        if self._serving and (handle or event):
            raise Malformed("it sent a handle")
        if event:
            self._bell_allowed = self._own(event)
        if data == wire.BELL and not self._serving and self._bell_allowed:
            win32.set_event(self._bell_allowed)
        return data, handle or None

    async def wait_readable(self, timeout: float) -> None:
        """asyncio cannot watch a pipe without reading from it, so the caller looks again soon."""
        import asyncio

        await asyncio.sleep(min(timeout, _POLL_SECONDS))

    def hung_up(self) -> bool:
        """A peek would succeed for as long as a message is unread."""
        return win32.pipe_is_closing(self._pipe)

    def interrupt(self) -> None:
        win32.set_event(self._interrupted)

    def close(self) -> None:
        with self._handles, suppress(EOFError, Malformed):
            # Handles in unread messages are in this process already.
            while not self._serving and self._pipe and (unread := self._read(0)):
                if unread[1]:
                    _winapi.CloseHandle(unread[1])
        self._pipe = 0


def _pipe_path(address: str) -> str:
    return rf"\\.\pipe\{address}"


class Listener:
    """Its name is random: an old one lasts while a subscriber has it open, and anyone could take it."""

    def __init__(self, directory: Path, stem: str) -> None:
        self.address = f"crossbuf-{secrets.token_hex(16)}"
        self._pipe = win32.private_pipe(_pipe_path(self.address), first=True)
        self._interrupted = win32.new_event(manual=True, set=False)

    def accept(self) -> Channel:
        # A client that has come and gone is an error here, and its instance is spent all the same.
        with suppress(OSError):
            _finish(_winapi.ConnectNamedPipe(self._pipe, overlapped=True), self._interrupted, None)
        if _is_set(self._interrupted):
            raise ConnectionAbortedError
        pipe, self._pipe = self._pipe, win32.private_pipe(_pipe_path(self.address), first=False)
        return Channel(pipe, serving=True)

    def interrupt(self) -> None:
        win32.set_event(self._interrupted)

    def close(self) -> None:
        _winapi.CloseHandle(self._pipe)
        _winapi.CloseHandle(self._interrupted)


def connect(directory: Path, address: str) -> Channel | None:
    path, access = _pipe_path(address), _winapi.GENERIC_READ | _winapi.GENERIC_WRITE
    flags = _winapi.FILE_FLAG_OVERLAPPED | _SECURITY_IDENTIFICATION
    while True:
        try:
            pipe = _winapi.CreateFile(
                path, access, 0, _winapi.NULL, _winapi.OPEN_EXISTING, flags, _winapi.NULL
            )
            channel = Channel(pipe, serving=False)
        except OSError as error:
            if error.winerror == _winapi.ERROR_PIPE_BUSY:
                with suppress(OSError):
                    _winapi.WaitNamedPipe(path, 1000)
                    continue
            return None
        _winapi.SetNamedPipeHandleState(pipe, _winapi.PIPE_READMODE_MESSAGE, None, None)
        return channel

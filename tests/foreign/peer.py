"""The same application in a process of its own: a C program with no Python in it."""

import enum
import functools
import hashlib
import os
import socket
import struct
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from tests.foreign.binding import SOURCES, Created, Description, Recipe, Transfer, check
from tests.foreign.user_vulkan import Application

_MESSAGE = struct.Struct("qQ3Q")
_Command = enum.IntEnum(
    "_Command",
    "DESCRIBE CREATE DESTROY EXPORT SUBMIT FINISH CREATE_SEMAPHORE DESTROY_SEMAPHORE IMPORT_SEMAPHORE"
    " EXPORT_SEMAPHORE SIGNAL WAIT VALUE",
    start=0,
)


class PeerError(Exception):
    """The program died, or wrote to its standard output or error."""


class _Reply(NamedTuple):
    word: int
    data: bytes
    fd: int


@functools.cache
def program() -> Path:
    sources = [SOURCES / "peer.c", SOURCES / "application.c"]
    text = b"".join(path.read_bytes() for path in [*sources, SOURCES / "application.h"])
    path = SOURCES.parents[1] / "build" / "foreign" / f"peer-{hashlib.sha256(text).hexdigest()[:16]}"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}")
        command = ["gcc", "-O1", "-g", "-Wall", "-Werror", "-o", partial, *sources, "-lvulkan"]
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode:
            raise RuntimeError(f"Cannot build the peer:\n{result.stderr}")
        partial.replace(path)
    return path


class RemoteCalls:
    """`binding.LocalCalls`, over a socket."""

    def __init__(self, arguments: list[str], environment: Mapping[str, str]) -> None:
        command = [program(), *arguments]
        self._socket, theirs = socket.socketpair()
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        with theirs:
            self._process = subprocess.Popen(
                command, stdin=theirs, stdout=self._output, stderr=self._output, env=os.environ | environment
            )

    @classmethod
    def open(
        cls, api_version: int, name: str, extensions: str, features: str, environment: Mapping | None = None
    ) -> "RemoteCalls":
        calls = cls([str(api_version), name, extensions, features], environment or {})
        try:
            calls._receive()
        except BaseException:
            calls._stop()
            raise
        return calls

    def close(self) -> None:
        output = self._stop()
        if output or self._process.returncode:
            raise PeerError(f"The peer ended with status {self._process.returncode}:\n{output}")

    def describe(self) -> Description:
        return Description.from_buffer_copy(self._ask(_Command.DESCRIBE).data)

    def create(self, recipe: Recipe) -> Created:
        return Created.from_buffer_copy(self._ask(_Command.CREATE, data=bytes(recipe), fd=recipe.fd).data)

    def destroy(self, created: Created) -> None:
        self._ask(_Command.DESTROY, data=bytes(created))

    def export(self, memory: int, handle_type: int) -> int:
        return self._ask(_Command.EXPORT, memory, handle_type).fd

    def submit(self, transfer: Transfer, data: bytes) -> int:
        return self._ask(_Command.SUBMIT, data=bytes(transfer) + data).word

    def finish(self, job: int, timeout_ns: int, nbytes: int) -> bytes:
        return self._ask(_Command.FINISH, job, timeout_ns, nbytes).data

    def create_semaphore(self, timeline: bool, initial: int, exportable: bool) -> int:
        return self._ask(_Command.CREATE_SEMAPHORE, timeline, initial, exportable).word

    def destroy_semaphore(self, semaphore: int) -> None:
        self._ask(_Command.DESTROY_SEMAPHORE, semaphore)

    def import_semaphore(self, semaphore: int, fd: int) -> None:
        self._ask(_Command.IMPORT_SEMAPHORE, semaphore, fd=fd)

    def export_semaphore(self, semaphore: int) -> int:
        return self._ask(_Command.EXPORT_SEMAPHORE, semaphore).fd

    def signal(self, semaphore: int, value: int) -> None:
        self._ask(_Command.SIGNAL, semaphore, value)

    def wait(self, semaphore: int, value: int, timeout_ns: int) -> None:
        self._ask(_Command.WAIT, semaphore, value, timeout_ns)

    def value(self, semaphore: int) -> int:
        return self._ask(_Command.VALUE, semaphore).word

    def _ask(self, command: int, *words: int, data: bytes = b"", fd: int = -1) -> _Reply:
        message = _MESSAGE.pack(command, len(data), *(*words, 0, 0, 0)[:3])
        try:
            socket.send_fds(self._socket, [message], [fd] if fd >= 0 else [])
            if data:
                self._socket.sendall(data)
        except ConnectionError:
            raise self._died() from None
        return self._receive()

    def _receive(self) -> _Reply:
        message, fds, _, _ = socket.recv_fds(self._socket, _MESSAGE.size, 1)
        if len(message) < _MESSAGE.size:
            raise self._died()
        code, length, word, _, _ = _MESSAGE.unpack(message)
        for fd in fds:
            os.set_inheritable(fd, False)
        data = bytearray()
        while len(data) < length:
            if not (part := self._socket.recv(length - len(data))):
                raise self._died()
            data += part
        check(code)
        return _Reply(word, bytes(data), fds[0] if fds else -1)

    def _died(self) -> PeerError:
        output = self._stop()
        return PeerError(f"The peer died with status {self._process.returncode}:\n{output}")

    def _stop(self) -> str:
        self._socket.close()
        try:
            self._process.wait(10)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        if self._output.closed:
            return ""
        with self._output:
            self._output.seek(0)
            return self._output.read().decode(errors="replace")


class Peer(Application):
    """An `Application` in another process, whose variables `environment=` adds to.

    A descriptor given to it stays the caller's, since the socket carries a duplicate. `close` raises
    `PeerError` if the program printed anything, such as a validation message.
    """

    _calls_type = RemoteCalls

    def close(self) -> None:
        try:
            super().close()
        except BaseException:
            self.closed = True
            self.calls._stop()
            raise

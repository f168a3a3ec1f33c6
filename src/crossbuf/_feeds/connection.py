"""A subscriber's connection to a publisher."""

import math
import numbers
import time
from contextlib import ExitStack, suppress

import crossbuf

from .._core import oshandles
from . import names, wire
from .board import Board
from .errors import Disconnected, Malformed
from .system import SharedFile
from .wire import Message, Type

# How long a publisher that is there may take to answer a newcomer.
HANDSHAKE_SECONDS = 10.0
_LONGEST_WAIT = 3600.0


class Deadline:
    def __init__(self, seconds: float | None) -> None:
        if seconds is not None and not isinstance(seconds, numbers.Real):
            raise TypeError(f"timeout is a number of seconds, or None; not {seconds!r}.")
        if seconds is not None and not seconds >= 0:
            raise ValueError(f"timeout cannot be {seconds}.")
        self.seconds, self._extended = seconds, False
        self._end = math.inf if seconds is None else time.monotonic() + seconds

    def allow(self, seconds: float) -> None:
        self._end = max(self._end, time.monotonic() + seconds)

    def allow_once(self, seconds: float) -> None:
        if not self._extended:
            self._extended = True
            self.allow(seconds)

    def left(self) -> float:
        """0 once it has passed; never more than a system call can wait."""
        return min(max(self._end - time.monotonic(), 0), _LONGEST_WAIT)


class Connection:
    def __init__(self, name: str, deadline: Deadline, patience: float = HANDSHAKE_SECONDS) -> None:
        """Wait until `deadline` for the feed to appear, and then at least `patience` for its welcome."""
        self.name = name
        while (channel := names.dial(name)) is None:
            if not deadline.left():
                others = ", ".join(map(repr, names.published()))
                raise Disconnected(f"There is no feed named {name!r}." + (others and f" There is {others}."))
            time.sleep(min(deadline.left(), 0.02))
        self.channel = channel
        deadline.allow(patience)
        with ExitStack() as undo:
            undo.callback(channel.close)
            if not channel.same_user():
                raise Disconnected(f"The feed {name!r} is another user's.")
            try:
                self.welcome, handle = self._first_message(deadline)
                self.board = Board(SharedFile.of_handle(handle))
            except (EOFError, Malformed) as error:
                raise self.loss(error) from None
            undo.pop_all()

    def _first_message(self, deadline: Deadline) -> tuple[Message, int]:
        while (received := self.receive(deadline.left())) is None:
            if not deadline.left():
                raise self.silence()
        message, handle = received
        if message.type != Type.WELCOME or handle is None:
            discard(handle)
            raise Malformed(f"it began with a {message.type.name} message")
        return message, handle

    def receive(self, timeout: float) -> tuple[Message, int | None] | None:
        """A message and, if its type has one, a handle, which is the caller's."""
        if (received := self.channel.receive(timeout)) is None:
            return None
        data, handle = received
        try:
            message = wire.decode(data)
            if (handle is not None) != (message.type in wire.WITH_HANDLE):
                raise Malformed(f"its {message.type.name} message has the wrong number of handles")
            if message.type == Type.REFUSAL:
                reason = message.body.get("reason")
                raise crossbuf.Unsupported(f"The publisher of {self.name!r} refused: {reason}")
        except BaseException:
            discard(handle)
            raise
        return message, handle

    def loss(self, cause: Exception) -> Disconnected:
        how = "died" if isinstance(cause, EOFError) else f"was dropped: {cause}"
        return Disconnected(f"The publisher of {self.name!r} {how}.")

    def silence(self) -> crossbuf.WaitTimeout:
        return crossbuf.WaitTimeout(
            f"The publisher of {self.name!r} does not answer. Its process may be stopped."
        )

    def close(self) -> None:
        self.channel.close()
        self.board.file.close()


def discard(handle: int | None) -> None:
    if handle is not None:
        with suppress(OSError):
            oshandles.close(handle)

"""`subscribe`."""

import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NoReturn, Self

import crossbuf

from . import wire
from .board import MAX_SLOTS, Notice
from .connection import Connection, Deadline, discard
from .errors import Disconnected, Malformed
from .forking import Owner
from .frame import Frame, Hold
from .imports import Imports
from .wire import Message, Type

# How long a frame that is there may take to fetch, whatever the timeout.
_FETCH_SECONDS = 0.25
# Each subscriber past the second adds this much to the rest that all take between frames. Else a crowd
# that wakes for each frame of a very fast feed would take the processor from its publisher.
_REST_SECONDS, _LONGEST_REST = 0.001, 0.006
# More than a publisher leaves unread.
_MAX_DRAINED = 4 * MAX_SLOTS


class Subscriber:
    """The receiving end of a feed. Get one from `subscribe`."""

    def __init__(self, name: str, home: crossbuf.Device, deadline: Deadline) -> None:
        self._owner = Owner()
        self._home = home
        self._busy = threading.Lock()
        self._imports = Imports(home)
        self._holds: dict[int, tuple[Hold, weakref.ref[Frame]]] = {}
        self._seen = -1
        self._rest_ends = 0.0
        # The frame whose slot is locked and not yet handed out, and the request that awaits an answer.
        self._wanted: Notice | None = None
        self._asked: tuple[int, int] | None = None
        # Why no more messages will come, and whether that is because the publisher closed.
        self._loss: str | None = None
        self._finished = False
        self._connection = Connection(name, deadline)
        self._board = self._connection.board
        self._disconnect = weakref.finalize(self, self._connection.close)
        self._disconnect.atexit = False
        with ExitStack() as undo, self._turn():
            undo.callback(self._release)
            self._route = self._import_ring(deadline)
            self._stay_readable()
            undo.pop_all()

    @property
    def name(self) -> str:
        return self._connection.name

    @property
    def home(self) -> crossbuf.Device:
        return self._home

    @property
    def route(self) -> crossbuf.Route:
        """How frames arrive: `"external"` in GPU memory, `"mapped"` or `"staged"` in shared host memory."""
        return self._route

    @property
    def closed(self) -> bool:
        return not self._disconnect.alive

    def fileno(self) -> int:
        """Readable when `next` may have news. On Windows it is a pipe's handle."""
        self._check_open()
        return self._connection.channel.fileno()

    def next(self, timeout: float | None = None) -> Frame:
        """The newest frame that this subscriber has not had. Close it to let its memory be reused.

        Raises:
            WaitTimeout: None came in `timeout` seconds. It is a `TimeoutError`.
            Disconnected: The publisher closed or died, and no frame is left.
        """
        deadline = Deadline(timeout)
        with self._turn():
            self._end_dropped_holds()
            if (rest := min(self._rest_ends - time.monotonic(), deadline.left())) > 0:
                time.sleep(rest)
            wait, fetching = 0.0, self._wanted is not None
            while True:
                self._drain(wait)
                wanted = self._wanted = self._wanted or self._lock_latest()
                if wanted and self._imports.has(wanted.slot, wanted.frame):
                    return self._hand_out(wanted, fetching)
                if self._loss:
                    raise Disconnected(self._loss)
                if wanted and not self._asked:
                    self._ask(wanted.slot, wanted.frame)
                    if not fetching:
                        deadline.allow(_FETCH_SECONDS)
                    fetching = True
                if not (wait := deadline.left()):
                    raise crossbuf.WaitTimeout(f"The feed {self.name!r} had no new frame in {timeout:g} s.")

    def __iter__(self) -> Iterator[Frame]:
        """Frames until the publisher closes, each closed at the next. Its death is `Disconnected`."""
        while True:
            try:
                frame = self.next()
            except Disconnected:
                if self._finished:
                    return
                raise
            # A frame that the loop breaks on stays open.
            yield frame
            frame.close()

    def _check_open(self) -> None:
        self._owner.check()
        if self.closed:
            raise crossbuf.StateError("The feed is closed.")

    @contextmanager
    def _turn(self) -> Iterator[None]:
        self._check_open()
        if not self._busy.acquire(False):
            raise crossbuf.StateError("The feed is in use on another thread.")
        try:
            yield
        except Malformed as error:
            self._loss, self._seen = str(self._connection.loss(error)), wire.NO_FRAME
            raise Disconnected(self._loss) from None
        finally:
            self._busy.release()

    def _import_ring(self, deadline: Deadline) -> crossbuf.Route:
        while True:
            notice = self._board.read()
            for slot in notice.ring if notice else ():
                # The second request is for host memory, if the first gave what the home cannot use.
                for _ in range(2):
                    if slot not in self._imports.slots and not self._loss:
                        self._ask(slot, wire.NO_FRAME)
                        self._await_answer(deadline)
            if self._imports.slots:
                return self._imports.slots[max(self._imports.slots)].route
            self._await_answer(deadline)
            if self._loss:
                raise Disconnected(self._loss)

    def _await_answer(self, deadline: Deadline) -> None:
        while True:
            self._drain(deadline.left() if self._asked else 0)
            if self._loss or (not self._asked and deadline.left()):
                return
            if not deadline.left():
                raise self._connection.silence()

    def _ask(self, slot: int, frame: int) -> None:
        self._asked = slot, frame
        kind = Type.ASK_HOST if self._imports.why_host else Type.ASK
        self._connection.channel.send(Message(kind, slot, frame).encode())

    def _drain(self, wait: float) -> None:
        """Take in the messages that have come, after waiting so long for the first."""
        for _ in range(0 if self._loss else _MAX_DRAINED):
            try:
                if (received := self._connection.receive(wait)) is None:
                    return
            except EOFError as error:
                self._loss = str(self._connection.loss(error))
                return
            except crossbuf.Unsupported:
                self._asked = None
                raise
            wait = 0
            message, handle = received
            try:
                self._take_in(message, handle)
            finally:
                discard(handle)
            if self._loss:
                return

    def _take_in(self, message: Message, handle: int | None) -> None:
        if message.type in (Type.SLOT, Type.GONE):
            if self._asked == (message.slot, message.index):
                self._asked = None
            if handle is not None:
                self._imports.add(message, handle)
            elif self._wanted and self._wanted.slot == message.slot:
                self._give_up_wanted()
        elif message.type == Type.BYE:
            self._loss, self._finished = f"The publisher of {self.name!r} closed it.", True
            # No answer will come, but the last frame has.
            self._give_up_wanted()
        elif message.type != Type.BELL:
            raise Malformed(f"it sent a {message.type.name} message")

    def _give_up_wanted(self) -> None:
        if self._wanted:
            self._board.unlock(self._wanted.slot)
            self._wanted = None

    def _lock_latest(self) -> Notice | None:
        """The latest frame, locked, if it is new. Each retry means that the publisher has moved on."""
        for _ in range(1000):
            if (before := self._board.read()) is None:
                continue
            if not before.slot or before.frame <= self._seen:
                return None
            if before.slot in self._holds:
                raise Malformed("it reused a slot that is held")
            if self._board.try_lock(before.slot, writing=False):
                if (notice := self._board.read()) and notice.slot == before.slot:
                    return notice
                self._board.unlock(before.slot)
        return None

    def _hand_out(self, notice: Notice, fetched: bool) -> Frame:
        self._imports.keep_only({notice.slot, *notice.ring, *self._holds})
        imported = self._imports.slots[notice.slot]
        hold = Hold(imported.resource, partial(self._unlock, notice.slot))
        frame = Frame(hold, notice)
        self._holds[notice.slot] = hold, weakref.ref(frame)
        self._wanted, self._seen, self._route = None, notice.frame, imported.route
        self._rest_ends = time.monotonic() + min((notice.subscribers - 2) * _REST_SECONDS, _LONGEST_REST)
        if fetched:
            self._stay_readable()
        return frame

    def _stay_readable(self) -> None:
        """Waiting for an answer may have used up the bell of a newer frame, so ask for another."""
        notice = self._board.read()
        if notice is None or (notice.slot and notice.frame > self._seen):
            self._connection.channel.send(wire.BELL)

    def _unlock(self, slot: int) -> None:
        del self._holds[slot]
        self._board.unlock(slot)

    def _end_dropped_holds(self) -> None:
        for hold, frame in list(self._holds.values()):
            if frame() is None:
                hold.end()

    def _release(self) -> None:
        for hold, _ in list(self._holds.values()):
            hold.end()
        self._disconnect()
        self._imports.keep_only(())

    def close(self) -> None:
        """Close the frames that are still held, and leave the feed. Closing twice is harmless."""
        if self._owner.here and not self.closed:
            with self._turn():
                self._release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError("A feed cannot be copied or pickled. Send its name.")

    def __repr__(self) -> str:
        return f"<crossbuf.Subscriber {self.name!r}, {'closed' if self.closed else self._route.name}>"


def subscribe(name: str, *, home: Any = "cpu", timeout: float | None = 0) -> Subscriber:
    """Join a feed that one of this user's processes publishes.

    Args:
        name: The name given to `publish`.
        home: The device that frames are wanted on.
        timeout: How many seconds to wait for the feed to appear; `None` is for ever.

    Raises:
        Disconnected: There is no such feed.
    """
    return Subscriber(name, crossbuf.device(home), Deadline(timeout))

"""A subscriber's side of the protocol: it takes in messages, locks slots and asks for their memory."""

import time

import crossbuf

from . import wire
from .board import MAX_SLOTS, Notice
from .connection import Connection, Deadline, discard
from .errors import Disconnected, Malformed, raise_if_out_of_descriptors
from .holds import Hold, Holds
from .imports import Imports
from .wire import Message, Type

# Each subscriber past the second adds this much to the rest that all take between frames. Else a crowd
# that wakes for each frame of a very fast feed would take the processor from its publisher.
_REST_SECONDS, _LONGEST_REST = 0.001, 0.006
# More than a publisher leaves unread.
_MAX_DRAINED = 4 * MAX_SLOTS


class Reception:
    """One thread uses it at a time. Only `join` and `drain` ever wait.

    Attributes:
        seen: The index of the last frame that was handed out.
        wanted: The frame whose slot is locked, and whose memory has been asked for.
        loss: Why no more messages will come, once that is so.
        finished: Whether that is because the publisher closed.
    """

    route: crossbuf.Route

    def __init__(self, connection: Connection, home: crossbuf.Device) -> None:
        self.connection = connection
        self.board = connection.board
        self.imports = Imports(home)
        self.holds = Holds(self.board)
        self.seen = -1
        self.rest_ends = 0.0
        self.wanted: Notice | None = None
        self.loss: str | None = None
        self.finished = False
        self._trusted = True
        # The request that awaits an answer.
        self._asked: tuple[int, int] | None = None

    def join(self, deadline: Deadline) -> None:
        """Import the publisher's slots."""
        if self.connection.welcome.body.get("extensions"):
            self.connection.channel.send(Message(Type.KNOWS, wire.EXTENSIONS).encode())
        while not self.imports.slots:
            if self.loss:
                raise Disconnected(self.loss)
            notice = self.board.read()
            for slot in notice.ring if notice else ():
                # The second request is for host memory, if the first gave what the home cannot use.
                for _ in range(2):
                    if slot not in self.imports.slots and not self.loss:
                        self._ask(slot, wire.NO_FRAME)
                        self._await_answer(deadline)
            if not self.imports.slots:
                self._await_answer(deadline)
        self.route = self.imports.slots[max(self.imports.slots)].route
        self._stay_readable()

    def _await_answer(self, deadline: Deadline) -> None:
        while True:
            self.drain(deadline.left() if self._asked else 0)
            if self.loss or (not self._asked and deadline.left()):
                return
            if not deadline.left():
                raise self.connection.silence()

    def _ask(self, slot: int, frame: int) -> None:
        self._asked = slot, frame
        kind = Type.ASK_HOST if self.imports.why_host else Type.ASK
        self.connection.channel.send(Message(kind, slot, frame).encode())

    def drain(self, wait: float) -> None:
        """Take in the messages that have come, after waiting so long for the first."""
        for _ in range(0 if self.loss else _MAX_DRAINED):
            try:
                if (received := self.connection.receive(wait)) is None:
                    return
                message, handle = received
                try:
                    self._take_in(message, handle)
                finally:
                    discard(handle)
            except EOFError as error:
                self.loss = str(self.connection.loss(error))
            except (crossbuf.Unsupported, OSError) as error:
                # The answer is lost, so the request has to be made again.
                self._asked = None
                if isinstance(error, OSError):
                    raise_if_out_of_descriptors(error)
                raise
            if self.loss:
                return
            wait = 0

    def _take_in(self, message: Message, handle: int | None) -> None:
        if message.type in (Type.SLOT, Type.GONE):
            if self._asked == (message.slot, message.index):
                self._asked = None
            if handle is not None:
                self.imports.add(message, handle)
            elif self.wanted and self.wanted.slot == message.slot:
                self._give_up_wanted()
        elif message.type == Type.BYE:
            self.loss, self.finished = f"The publisher of {self.connection.name!r} closed it.", True
            # No answer will come, but the last frame has.
            self._give_up_wanted()
        elif message.type != Type.BELL:
            raise Malformed(f"it sent a {message.type.name} message")

    def _give_up_wanted(self) -> None:
        if self.wanted:
            self.board.unlock(self.wanted.slot)
            self.wanted = None

    def distrust(self, error: Malformed) -> None:
        """Take no more frames from this publisher."""
        self.loss, self._trusted = str(self.connection.loss(error)), False

    def take(self, after: int) -> Hold | None:
        """The hold of the newest frame past index `after` whose memory is here. Another's is asked for.

        It is the one that it was before, if that frame is still open. Call this under the holds' mutex.
        """
        if not self._trusted:
            return None
        fetched = self.wanted is not None
        if self.wanted:
            # The caller may have been away for long since this one was asked for, or no answer may come.
            newer = self.board.read()
            if newer and newer.frame > self.wanted.frame and self._has(newer):
                self._give_up_wanted()
        notice = self.wanted or self._lock_latest(after)
        if notice is None:
            return None
        if (earlier := self.holds.by_slot.get(notice.slot)) and not earlier.ended:
            return earlier
        if not self._has(notice):
            self.wanted = notice
            if not self._asked and not self.loss:
                self._ask(notice.slot, notice.frame)
            return None
        imported = self.imports.slots[notice.slot]
        hold = Hold(imported, notice)
        self.holds.by_slot[notice.slot] = hold
        self.wanted, self.seen, self.route = None, notice.frame, imported.route
        self.rest_ends = time.monotonic() + min((notice.subscribers - 2) * _REST_SECONDS, _LONGEST_REST)
        if fetched:
            self._stay_readable()
        return hold

    def drop_retired(self, notice: Notice) -> None:
        """Free the memory of the slots that have left the ring, unless their frames are open."""
        if not self.imports.slots.keys() <= set(notice.ring):
            self.holds.forget_retired(notice.ring)
            # The slot that a closing publisher sends unasked may be newer than the notice.
            newer = [slot for slot in self.imports.slots if slot > max(notice.ring, default=0)]
            self.imports.keep_only({*notice.ring, *self.holds.by_slot, *newer})

    def _has(self, notice: Notice) -> bool:
        return self.imports.has(notice.slot, notice.frame)

    def _lock_latest(self, after: int) -> Notice | None:
        """The latest frame, locked, if it is new enough. Each retry means that the publisher has moved on."""
        for _ in range(1000):
            if (before := self.board.read()) is None:
                continue
            if not before.slot or before.frame <= after:
                return None
            if held := self.holds.by_slot.get(before.slot):
                if held.notice.frame != before.frame:
                    raise Malformed("it reused a slot that is held")
                return before
            if self.board.try_lock(before.slot, writing=False):
                if (notice := self.board.read()) and notice.slot == before.slot:
                    return notice
                self.board.unlock(before.slot)
        return None

    def _stay_readable(self) -> None:
        """Waiting for an answer may have used up the bell of a newer frame, so ask for another."""
        notice = self.board.read()
        if notice is None or (notice.slot and notice.frame > self.seen):
            self.connection.channel.send(wire.BELL)

    def release(self) -> None:
        """Wait for the device, and only then let the publisher have the slots. It can be repeated."""
        self.holds.leave_all()
        self.imports.close()
        self.connection.close()

"""`subscribe`."""

import threading
import time
import weakref
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, NoReturn, Self

import crossbuf

from .._resources.activation import made_current, resolve_home
from .connection import Connection, Deadline
from .errors import Closed, Disconnected, Malformed, needing_descriptors
from .frame import Frame
from .reception import Reception
from .session import Session

# How long a frame that is there may take to fetch, whatever the timeout.
_FETCH_SECONDS = 0.25


class Subscriber:
    """The receiving end of a feed. Get one from `subscribe`."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._reception = session.reception
        self._busy = threading.Lock()
        # What `latest` last gave, and whether that is to close it. It is not if `next` gave it first.
        self._latest: Frame | None = None
        self._owns_latest = False

    @property
    def name(self) -> str:
        return self._reception.connection.name

    @property
    def home(self) -> crossbuf.Device:
        return self._session.home

    @property
    def route(self) -> crossbuf.Route:
        """How frames arrive: `"external"` in GPU memory, `"mapped"` or `"staged"` in shared host memory."""
        return self._reception.route

    @property
    def closed(self) -> bool:
        return self._session.closed

    @property
    def connected(self) -> bool:
        """Whether both ends are still open. Once the publisher has ended, `latest` gives its last frame."""
        with suppress(Closed), self._session.use(current=False) as reception:
            return not (reception.loss or reception.connection.channel.hung_up())
        return False

    def fileno(self) -> int:
        """Readable when `next` may have news. On Windows it is a pipe's handle."""
        self._session.check_open()
        return self._reception.connection.channel.fileno()

    def latest(self) -> Frame | None:
        """The newest frame that can be had without waiting, which may be the one that it gave before.

        It stays open until a later call gives another. Before the first frame this is `None`, and after the
        publisher has ended it is the last one.
        """
        with self._session.use() as reception, self._turn():
            try:
                reception.holds.tidy()
                reception.drain(0)
                # The second turn asks for a frame that is newer still, so that the next call finds it here.
                _ = self._renew_latest() and self._renew_latest()
            except Malformed as error:
                reception.distrust(error)
            return None if self._latest is None or self._latest.closed else self._latest

    def _renew_latest(self) -> bool:
        old, owns_old = self._latest, self._owns_latest
        frame, new = self._take(-1 if old is None or old.closed else old.index)
        if frame is not None:
            self._latest, self._owns_latest = frame, new
            if old is not None and owns_old:
                old._close_when_free()
        return frame is not None

    def _take(self, after: int) -> tuple[Frame | None, bool]:
        """The newest frame past index `after` that needs no waiting, and whether it was not open before."""
        reception = self._reception
        with reception.holds.mutex:
            if (hold := reception.take(after)) is None:
                return None, False
            if frame := hold.frame():
                return frame, False
            frame = Frame(self._session, hold)
            hold.frame = weakref.ref(frame)
        reception.drop_retired(hold.notice)
        return frame, True

    def next(self, timeout: float | None = None) -> Frame:
        """The newest frame that this subscriber has not had. Close it to let its memory be reused.

        Raises:
            WaitTimeout: None came in `timeout` seconds. It is a `TimeoutError`.
            Disconnected: The publisher closed or died, and no frame is left; or this subscriber was closed.
        """
        deadline = Deadline(timeout)
        with self._session.use(), self._turn():
            if (rest := self._rest(deadline)) > 0:
                time.sleep(rest)
            wait = 0.0
            while (frame := self._look(wait, deadline)) is None:
                wait = deadline.left()
            return frame

    async def next_async(self, timeout: float | None = None) -> Frame:
        """`next`, for asyncio. If it is cancelled, no frame is lost."""
        import asyncio

        deadline = Deadline(timeout)
        with self._session.use(current=False) as reception, self._turn():
            # Other tasks get a turn even if a frame is always ready.
            await asyncio.sleep(self._rest(deadline))
            while True:
                with self._session.use():
                    if frame := self._look(0, deadline):
                        return frame
                await reception.connection.channel.wait_readable(deadline.left())

    def _rest(self, deadline: Deadline) -> float:
        return max(min(self._reception.rest_ends - time.monotonic(), deadline.left()), 0)

    def _look(self, wait: float, deadline: Deadline) -> Frame | None:
        """One step of `next`, which waits so long for a message. `None` means that it is to go on."""
        reception = self._reception
        fetching = reception.wanted is not None
        try:
            reception.holds.tidy()
            reception.drain(wait)
            self._session.check_open()
            frame, _ = self._take(reception.seen)
        except Malformed as error:
            reception.distrust(error)
            frame = None
        if frame is not None:
            return frame
        if reception.loss:
            raise Disconnected(reception.loss)
        if reception.wanted and not fetching:
            deadline.allow_once(_FETCH_SECONDS)
        if not deadline.left():
            raise crossbuf.WaitTimeout(f"The feed {self.name!r} had no new frame in {deadline.seconds:g} s.")
        return None

    def __iter__(self) -> Iterator[Frame]:
        """Frames until either end closes, each closed at the next. A publisher's death is `Disconnected`."""
        self._session.check_open()
        with self._until_closed():
            while True:
                # A frame that the loop breaks on stays open.
                yield (frame := self.next())
                frame.close()

    async def __aiter__(self) -> AsyncIterator[Frame]:
        """The same, for `async for`."""
        self._session.check_open()
        with self._until_closed():
            while True:
                yield (frame := await self.next_async())
                frame.close()

    @contextmanager
    def _until_closed(self) -> Iterator[None]:
        try:
            yield
        except Disconnected:
            if not (self._reception.finished or self.closed):
                raise

    @contextmanager
    def _turn(self) -> Iterator[None]:
        if not self._busy.acquire(False):
            raise crossbuf.StateError("The feed is in use on another thread, or by another task.")
        try:
            yield
        finally:
            self._busy.release()

    def close(self) -> None:
        """Close the frames that are still held, and leave the feed. Closing twice is harmless.

        Any thread or signal handler may call this. A `next` that is waiting then raises `Disconnected`.
        """
        self._session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError("A feed cannot be copied or pickled. Send its name.")

    def __repr__(self) -> str:
        return f"<crossbuf.Subscriber {self.name!r}, {'closed' if self.closed else self.route.name}>"


def subscribe(name: str, *, home: Any = "cpu", timeout: float | None = 0, context: Any = None) -> Subscriber:
    """Join a feed that one of this user's processes publishes, which may be this one.

    Args:
        name: The name given to `publish`.
        home: The device that frames are wanted on.
        timeout: How many seconds to wait for the feed to appear; `None` is for ever.
        context: As for `buffer`.

    Raises:
        Disconnected: There is no such feed.
    """
    with made_current(context) as activation, needing_descriptors(), ExitStack() as undo:
        device, deadline = resolve_home(home, activation), Deadline(timeout)
        reception = Reception(Connection(name, deadline), device)
        undo.callback(reception.release)
        try:
            reception.join(deadline)
        except Malformed as error:
            raise reception.connection.loss(error) from None
        subscriber = Subscriber(Session(reception, device, activation))
        undo.pop_all()
        return subscriber

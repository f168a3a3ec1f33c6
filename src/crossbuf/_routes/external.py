"""One allocation, exported by one API and imported by the other."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Self

from .. import _apis
from .._core import handles
from .._core.errors import DriverError, Unsupported
from .._core.external import ExternalSharing, Point
from .._core.layout import Layout
from .._core.protocol import Context, Memory, Queue, Step, closed_on_failure, free_all
from .exportable import Unexported, add_relay, allocate_exportable, common_kinds
from .share import Aliasing, Turn


def _semaphore_kinds(home: Context, guest: Context) -> list[str]:
    theirs = guest.external.semaphore_imports
    return [kind for kind in home.external.semaphore_imports if kind in theirs]


def semaphore_maker(home: Context, guest: Context) -> tuple[Context, str] | None:
    """Who can make a semaphore that both take, and its kind."""
    if kinds := _semaphore_kinds(home, guest):
        makers = [context for context in (home, guest) if context.external.semaphore_exports]
        for maker in makers or _apis.brokers(home.identity, home.driver_uuid or guest.driver_uuid):
            for kind in kinds:
                if kind in maker.external.semaphore_exports:
                    return maker, kind
    return None


class _Semaphores:
    """Orders hand-overs on the devices: a timeline, or a binary semaphore for each direction.

    Each resource has its own, since only one resource's turns are sure to be signalled in order.
    """

    def __init__(self, maker: Context, kind: str, home: Context, guest: Context) -> None:
        self._counts, self._value = kind in handles.COUNTER_KINDS, 0
        pairs: list[list[Point]] = []
        with ExitStack() as undo:
            for _ in range(1 if self._counts else 2):
                made, handle = maker.external.new_semaphore(kind)
                undo.callback(made.close)
                with handle:
                    ends = []
                    for context in (home, guest):
                        ends.append(made if context is maker else context.external.import_semaphore(handle))
                        undo.callback(ends[-1].close)
                pairs.append([Point(end, 0) for end in ends])
            self._points = {True: pairs[0], False: pairs[-1][::-1]}
            self.close = undo.pop_all().close

    def next(self, outward: bool) -> tuple[Point, Point]:
        """What the giver signals, and what the taker waits for."""
        giver, taker = self._points[outward]
        if self._counts:
            self._value += 1
            return Point(giver.semaphore, self._value), Point(taker.semaphore, self._value)
        return giver, taker


class External(Aliasing):
    name = "external"

    @staticmethod
    def obstacle(home: Context, guest: Context) -> str | None:
        for context in (guest, home):
            if context.is_host:
                return "the CPU maps memory, and imports none from a device"
            if not context.external.memory_imports:
                return context.external.lack
        if not home.identity.matches(guest.identity):
            return f"{home} and {guest} are different or unidentified devices; open both on one GPU"
        if home.driver_uuid and guest.driver_uuid and home.driver_uuid != guest.driver_uuid:
            return f"{home} and {guest} have different drivers; use one vendor's for both"
        return None if common_kinds(home, [guest]) else f"{home} and {guest} have no kind of handle in common"

    @staticmethod
    def would_block(home: Context, guest: Context) -> bool:
        return not _semaphore_kinds(home, guest)

    @classmethod
    def allocate(cls, home: Context, guest: Context, layout: Layout, queue: Queue, *, image: bool) -> Memory:
        return allocate_exportable(home, layout, queue, common_kinds(home, [guest]), image=image)

    def __init__(self, memory: Memory, guest: Context, turn: Turn) -> None:
        home = memory.context
        self.memory = memory
        self._home, self._guest = home.external, guest.external
        if memory.exporter is None:
            raise Unsupported(f"the {home.api} object cannot be exported as it is")
        if isinstance(memory.exporter, Unexported):
            raise Unsupported(memory.exporter.reason(guest))
        kinds = [kind for kind in memory.exporter.kinds if kind in self._guest.memory_imports]
        if not kinds:
            raise Unsupported(f"{guest} cannot import a {memory.exporter.kinds[0]} handle")
        with memory.exporter.export(kinds[0]) as handle:
            self.view = self._guest.import_memory(handle, memory.layout, turn.queue)

        self._semaphores: _Semaphores | None = None
        with closed_on_failure(self.view):
            with suppress(Unsupported, DriverError):
                if found := semaphore_maker(home, guest):
                    self._semaphores = _Semaphores(*found, home, guest)
            if self._semaphores is None:
                add_relay(self.view)
        self.blocks = self._semaphores is None

    def _pass(self, outward: bool, giver: "_Side", taker: "_Side") -> None:
        signal, wait = (None, None) if self.blocks or not self._semaphores else self._semaphores.next(outward)
        try:
            giver[0].release(giver[1], giver[2], signal)
            taker[0].acquire(taker[1], taker[2], wait)
        except BaseException:
            # A signal may now lack its wait, so the semaphores cannot be trusted again.
            self.blocks = True
            raise

    @classmethod
    def _sides(cls, shares: Sequence[Self], turn: Turn) -> tuple["_Side", "_Side"]:
        first = shares[0]
        home = first._home, [share.memory for share in shares], turn.home_queue
        return home, (first._guest, [share.view for share in shares], turn.queue)

    def steps(self, turn: Turn) -> tuple[list[Step], list[Step]]:
        if self._semaphores is None:
            from_home, to_home = self._home.steps(self.memory, turn.home_queue)
            from_guest, to_guest = self._guest.steps(self.view, turn.queue)
            return from_home + to_guest, from_guest + to_home
        home, guest = self._sides([self], turn)
        return [lambda: self._pass(True, home, guest)], [lambda: self._pass(False, guest, home)]

    @classmethod
    def lend(cls, shares: Sequence[Self], turn: Turn) -> None:
        home, guest = cls._sides(shares, turn)
        shares[0]._pass(True, home, guest)

    @classmethod
    def reclaim(cls, shares: Sequence[Self], turn: Turn) -> None:
        home, guest = cls._sides(shares, turn)
        shares[0]._pass(False, guest, home)

    def close(self) -> None:
        free_all([super().close, self._semaphores.close] if self._semaphores else [super().close])


_Side = tuple[ExternalSharing, list[Memory], Queue]

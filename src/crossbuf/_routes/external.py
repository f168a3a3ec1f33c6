"""One allocation, exported by one API and imported by the other."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Self

from .. import _apis
from .._core.errors import DriverError, Error, Unsupported
from .._core.external import ExternalSharing
from .._core.layout import Layout
from .._core.protocol import Context, Memory, Queue, Step, free_all
from .exportable import Unexported, add_relay, allocate_exportable, common_kinds
from .semaphores import Semaphores, common_semaphore_kinds
from .share import Aliasing, Turn

# One context's part in a hand-over: its capability, the memory that changes hands, and its queue.
_Side = tuple[ExternalSharing, list[Memory], Queue]


def _how_to_unite(home: Context, guest: Context) -> str:
    for graphics, other in ((home, guest), (guest, home)):
        if graphics.gl_handles and graphics.gl_handles.system == "egl":
            with suppress(Unsupported):
                index = _apis.load("opengl.egl_devices").index_of(other)
                return (
                    f"make the OpenGL context on EGL device {index} (moderngl's device_index={index}, or "
                    f"MUJOCO_EGL_DEVICE_ID={index}), which is what crossbuf.egl_index gives"
                )
    return "open both on one GPU"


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
            return f"{home} and {guest} are different or unidentified devices; {_how_to_unite(home, guest)}"
        if home.driver_uuid and guest.driver_uuid and home.driver_uuid != guest.driver_uuid:
            return f"{home} and {guest} have different drivers; use one vendor's for both"
        return None if common_kinds(home, [guest]) else f"{home} and {guest} have no kind of handle in common"

    @staticmethod
    def would_block(home: Context, guest: Context) -> bool:
        return not common_semaphore_kinds(home, guest)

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
        self._semaphores: Semaphores | None = None
        # The turn in which a hand-over with semaphores failed. A signal may then lack its wait, so the
        # semaphores are replaced before the next hand-over.
        self._failed_turn: Turn | None = None
        with memory.exporter.export(kinds[0]) as handle:
            self.view = self._guest.import_memory(handle, memory.layout, turn.queue)

        with ExitStack() as undo:
            undo.callback(self.close)
            undo.callback(self._drain, turn)
            self._make_semaphores(turn)
            if not memory.held_by_others:
                self._try_out(*self._sides([self], turn), turn)
            undo.pop_all()

    def _make_semaphores(self, turn: Turn) -> None:
        """If there are none, or a trial shows that they do not work, the host waits instead."""
        try:
            self._semaphores = Semaphores(self.memory.context, self.view.context)
            home: _Side = self._home, [], turn.home_queue
            guest: _Side = self._guest, [], turn.queue
            with self._home.raising_errors(), self._guest.raising_errors():
                self._failed_turn = turn
                self._signal_and_wait(True, home, guest)
                self._signal_and_wait(False, guest, home)
        except (Unsupported, DriverError) as error:
            self.blocks, self.wait_reason = True, str(error).rstrip(".")
            self._discard_semaphores(turn)
            add_relay(self.view)
        self._failed_turn = None

    def _discard_semaphores(self, turn: Turn) -> None:
        if self._semaphores:
            self._drain(turn)
            discarded, self._semaphores = self._semaphores, None
            discarded.close()

    def _drain(self, turn: Turn) -> None:
        self.view.context.drain(turn.queue)
        self.memory.context.drain(turn.home_queue)

    def _try_out(self, home: _Side, guest: _Side, turn: Turn) -> None:
        """Some drivers accept an import, and fail only when it is acquired."""
        try:
            with self._home.raising_errors(), self._guest.raising_errors():
                self._pass(True, home, guest, turn)
                self._pass(False, guest, home, turn)
            # A link that Ctrl-C drops half made is freed without a wait, so nothing may be left running.
            self.memory.context.wait(turn.home_queue)
        except BaseException:
            with suppress(Error):
                self._guest.release(guest[1], turn.queue, None)
            # The memory has to be home for the next route, whatever became of the guest.
            with suppress(Error):
                self._home.acquire(home[1], turn.home_queue, None)
            raise

    def _pass(self, outward: bool, giver: _Side, taker: _Side, turn: Turn) -> None:
        if self._failed_turn:
            self._discard_semaphores(self._failed_turn)
            self._make_semaphores(turn)
        if self._semaphores:
            self._failed_turn = turn
        self._signal_and_wait(outward, giver, taker)
        self._failed_turn = None

    def _signal_and_wait(self, outward: bool, giver: _Side, taker: _Side) -> None:
        signal, wait = self._semaphores.next(outward) if self._semaphores else (None, None)
        giver[0].release(giver[1], giver[2], signal)
        taker[0].acquire(taker[1], taker[2], wait)

    @classmethod
    def _sides(cls, shares: Sequence[Self], turn: Turn) -> tuple[_Side, _Side]:
        first = shares[0]
        home = first._home, [share.memory for share in shares], turn.home_queue
        return home, (first._guest, [share.view for share in shares], turn.queue)

    def steps(self, turn: Turn) -> tuple[list[Step], list[Step]]:
        if self.blocks:
            from_home, to_home = self._home.steps(self.memory, turn.home_queue)
            from_guest, to_guest = self._guest.steps(self.view, turn.queue)
            return from_home + to_guest, from_guest + to_home
        home, guest = self._sides([self], turn)
        return [lambda: self._pass(True, home, guest, turn)], [lambda: self._pass(False, guest, home, turn)]

    @classmethod
    def lend(cls, shares: Sequence[Self], turn: Turn) -> None:
        home, guest = cls._sides(shares, turn)
        shares[0]._pass(True, home, guest, turn)

    @classmethod
    def reclaim(cls, shares: Sequence[Self], turn: Turn) -> None:
        home, guest = cls._sides(shares, turn)
        shares[0]._pass(False, guest, home, turn)

    def close(self) -> None:
        free_all([super().close, self._semaphores.close] if self._semaphores else [super().close])

"""One allocation, exported by one API and imported by the other."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import lru_cache, partial
from operator import attrgetter
from typing import NamedTuple, Self

from .._core.cleanup import Step, free_all
from .._core.context import Context, Queue
from .._core.errors import DriverError, Error, Unsupported
from .._core.external import Semaphore
from .._core.layout import Layout
from .._core.memory import Memory, listing
from .._core.operations import (
    Call,
    Cell,
    HandOver,
    Operation,
    guarded,
    in_python,
    new_cell,
    set_attributes,
    undone_by_exit,
)
from .._core.program import compile_operations, try_out
from .exportable import Unexported, allocate_exportable, common_kinds
from .mechanism import Access, Aliasing
from .semaphores import Semaphores, common_semaphore_kinds


class _Side(NamedTuple):
    """One context's part in a hand-over."""

    context: Context
    memories: list[Memory]
    queue: Queue

    def release(self, semaphore: Semaphore | None, value: Cell) -> Sequence[Call]:
        return self.context.external.release_calls(self.memories, self.queue, semaphore, value)

    def acquire(self, semaphore: Semaphore | None, value: Cell) -> Sequence[Call]:
        return self.context.external.acquire_calls(self.memories, self.queue, semaphore, value)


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
            remedy = home.how_to_join(guest) or guest.how_to_join(home) or "open both on one GPU"
            return f"{home} and {guest} are different or unidentified devices; {remedy}"
        if home.driver_uuid and guest.driver_uuid and home.driver_uuid != guest.driver_uuid:
            return f"{home} and {guest} have different drivers; use one vendor's for both"
        return None if common_kinds(home, [guest]) else f"{home} and {guest} have no kind of handle in common"

    @staticmethod
    def would_block(home: Context, guest: Context) -> bool:
        return not common_semaphore_kinds(home, guest)

    @classmethod
    def allocate(cls, home: Context, guest: Context, layout: Layout, queue: Queue, *, image: bool) -> Memory:
        if image and not home.external.shares_images:
            return home.allocate(layout, queue, image=True)
        return allocate_exportable(home, layout, queue, common_kinds(home, [guest]), image=image)

    def __init__(self, memory: Memory, guest: Context, access: Access) -> None:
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
        # Set from a signal until its wait has been queued. If a hand-over finds it set, an earlier one was
        # cut short and left a signal without its wait, so the semaphores are replaced.
        self._unpaired: Access | None = None
        # Whether the last signal was made in full, and no wait for it has been begun.
        self._signalled = False
        self._last_to_guest = False
        with memory.exporter.export(kinds[0]) as handle:
            # A compute API sees a padded image as it is stored, and its kernel adds or drops the alpha.
            converter = guest.converter if memory.padded else None
            layout = memory.layout.padded() if converter else memory.layout
            self.view = self._guest.import_memory(handle, layout, access.queue)

        with ExitStack() as undo:
            undo.callback(self.close)
            if converter and not converter.can_address(self.view):
                raise Unsupported(f"{guest.api} cannot reach three channels of an image that stores four")
            undo.callback(self._drain, access)
            self._make_semaphores(access)
            if not memory.held_by_others:
                self._try_out(access)
            undo.pop_all()

    def _make_semaphores(self, access: Access) -> None:
        """If there are none, or a trial shows that they do not work, the host waits instead."""
        try:
            self._unpaired, self._last_to_guest = access, False
            self._semaphores = semaphores = Semaphores(self.memory.context, self.view.context)
            home, guest = (self._home, access.home_queue), (self._guest, access.queue)
            with self._home.raising_errors(), self._guest.raising_errors():
                for to_guest, (giver, first), (taker, then) in ((True, home, guest), (False, guest, home)):
                    giver.release([], first, semaphores.next_signal(to_guest))
                    taker.acquire([], then, semaphores.last_signal(to_guest))
        except (Unsupported, DriverError) as error:
            self.blocks, self.wait_reason = True, str(error).rstrip(".")
            self._discard_semaphores(access)
            self._guest.prepare_for_host_waits(self.view)
        self._unpaired = None

    def _discard_semaphores(self, access: Access) -> None:
        if self._semaphores:
            self._drain(access)
            discarded, self._semaphores = self._semaphores, None
            discarded.close()

    def _drain(self, access: Access) -> None:
        self.view.context.drain(access.queue)
        self.memory.context.drain(access.home_queue)

    def _try_out(self, access: Access) -> None:
        """Some drivers accept an import, and fail only when it is acquired."""
        try:
            with self._home.raising_errors(), self._guest.raising_errors():
                try_out((), self.emit([self], access))
            # A link that Ctrl-C drops half made is freed without a wait, so nothing may be left running.
            self.memory.context.wait(access.home_queue)
        except BaseException:
            # The memory has to be home for the next route, whatever became of the guest.
            with suppress(Error):
                self._home.acquire([self.memory], access.home_queue, None)
            raise

    def _signalling(self, to_guest: bool, giver: _Side, access: Access) -> list[Call]:
        signalled = set_attributes(self, _signalled=True)
        if not (semaphores := self._semaphores):
            return [*giver.release(None, new_cell()), signalled]
        begun = set_attributes(self, _unpaired=access, _last_to_guest=to_guest, _signalled=False)
        calls = giver.release(semaphores.ends[to_guest][0], semaphores.value)
        return [begun, *semaphores.counting, *calls, signalled]

    def _awaiting(self, to_guest: bool, taker: _Side) -> list[Call]:
        semaphores = self._semaphores
        wait = (semaphores.ends[to_guest][1], semaphores.value) if semaphores else (None, new_cell())
        calls = taker.acquire(*wait)
        return [set_attributes(self, _signalled=False), *calls, set_attributes(self, _unpaired=None)]

    def _repair(self, to_guest: bool, access: Access) -> None:
        """Make it safe to signal, after a hand-over that was cut short."""
        self._signalled = False
        if self._unpaired:
            self._discard_semaphores(self._unpaired)
            self._make_semaphores(access)
        if self._semaphores and self._last_to_guest == to_guest:
            # Only recovery goes the same way twice. The first wait may not have run yet, and a binary
            # semaphore that is signalled twice loses one signal.
            self._drain(access)

    def _emit_one_way(self, to_guest: bool, giver: _Side, taker: _Side, access: Access) -> list[Operation]:
        giving, taking = giver.context, taker.context
        release, acquire = f"release {listing(giver.memories)}", f"acquire {listing(taker.memories)}"
        if self.blocks:
            return [
                Operation(giving, f"{release}, host wait", giver.release(None, new_cell())),
                Operation(taking, acquire, taker.acquire(None, new_cell())),
            ]

        # A repair may replace the semaphores. These then emit their calls anew, and keep them until the next.
        @lru_cache(maxsize=1)
        def compiled_signal(_: Semaphores | None) -> Step:
            return compile_operations([giving.operation("", *self._signalling(to_guest, giver, access))])

        @lru_cache(maxsize=1)
        def compiled_wait(_: Semaphores | None) -> Step:
            return compile_operations([taking.operation("", *self._awaiting(to_guest, taker))])

        def repair_and_signal() -> None:
            self._repair(to_guest, access)
            compiled_signal(self._semaphores)()

        def repair_and_wait() -> None:
            if not self._signalled:
                # Recovery has come here, and the signal that an earlier try used up must be given again.
                repair_and_signal()
            compiled_wait(self._semaphores)()

        # There are no semaphores now if a repair was itself cut short.
        signal, wait = [in_python(repair_and_signal)], [in_python(repair_and_wait)]
        if self._semaphores:
            signal = guarded(
                partial(attrgetter("_semaphores", "_unpaired", "_last_to_guest"), self),
                (self._semaphores, None, not to_guest),
                self._signalling(to_guest, giver, access),
                instead=repair_and_signal,
            )
            wait = guarded(
                partial(attrgetter("_semaphores", "_signalled"), self),
                (self._semaphores, True),
                self._awaiting(to_guest, taker),
                instead=repair_and_wait,
            )
        return [
            giving.operation(f"{release}, semaphore signal", *signal),
            taking.operation(f"semaphore wait, {acquire}", *wait),
        ]

    @classmethod
    def emit(cls, members: Sequence[Self], access: Access) -> HandOver:
        first = members[0]
        home = _Side(first.memory.context, [member.memory for member in members], access.home_queue)
        guest = _Side(first.view.context, [member.view for member in members], access.queue)
        return undone_by_exit(
            first._emit_one_way(True, home, guest, access), first._emit_one_way(False, guest, home, access)
        )

    def close(self) -> None:
        free_all([super().close, self._semaphores.close] if self._semaphores else [super().close])

"""A compiled hand-over, and the one executor that runs blocks, batches, `write`, `read` and recovery."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from .errors import DriverError, Error
from .operations import HandOver, Operation

if TYPE_CHECKING:
    from .protocol import Context


class Section:
    """Checks and then operations, flattened into the calls that the executor makes in one go.

    Args:
        checks: They change nothing, so they have no position, and run again before any recovery.
        in_effect: The earlier operations that have an `undo` and have not been undone.
        committed: The position from which a stop is resumed. An earlier one is undone.
    """

    __slots__ = ("calls", "checks", "committed", "in_effect", "operations", "then")

    def __init__(
        self,
        checks: Sequence[Operation],
        operations: Sequence[Operation],
        in_effect: Sequence[Operation] = (),
        committed: int = 0,
    ) -> None:
        self.checks, self.operations = checks, operations
        self.in_effect, self.committed = in_effect, committed
        # Where the program stands after this section: `None` if everything is home.
        self.then: Stop | None = None
        # Each call's fields, and then the position to stop at if it fails, and if it is interrupted.
        self.calls: list[Any] = []
        current = None
        for position, operation in [*((None, check) for check in checks), *enumerate(operations)]:
            calls = [operation.scope] if operation.scope and operation.context is not current else []
            current = operation.context if operation.scope else current
            for call in [*calls, *operation.calls]:
                # Python sees Ctrl-C only after a C function has returned, so by then that has done its work.
                finishes = call.native and call is operation.calls[-1]
                self.calls.append((*call[:-1], position, None if position is None else position + finishes))


class Stop(NamedTuple):
    """Where a program stands while its resources are away: `position` operations into `section`."""

    section: Section
    position: int

    def in_effect(self) -> list[Operation]:
        found = list(self.section.in_effect)
        for operation in self.section.operations[: self.position]:
            if operation.undo:
                found.append(operation)
            elif operation.undoes in found:
                found.remove(operation.undoes)
        return found


class Program:
    """Everything that one kind of block or transfer does, with its arguments bound.

    A block runs `entry`, and later `exit`. A transfer's `entry` holds both, and it has no `exit`.

    Args:
        checks: What must hold before anything is done.
        recovery_checks: What must still hold before a hand-over that was cut short is finished or undone.
        exit_checks: What must still hold at the end of a block. `None` for a transfer.
    """

    def __init__(
        self,
        checks: Sequence[Operation],
        hand_over: HandOver,
        recovery_checks: Sequence[Operation],
        exit_checks: Sequence[Operation] | None,
    ) -> None:
        self.stop: Stop | None = None
        # Whether memory that it works on has been freed or replaced.
        self.stale = False
        self._recovery_checks = recovery_checks
        entry, exit = hand_over
        if exit_checks is None:
            self.entry, self.exit = Section(checks, entry + exit, committed=len(entry)), _NOTHING
        else:
            self.entry = Section(checks, entry, committed=len(entry) + 1)
            self.exit = Section(exit_checks, exit, Stop(self.entry, len(entry)).in_effect())
            self.entry.then = Stop(self.exit, 0)

    def run(self, section: Section) -> None:
        """The executor. Whether it returns or raises, `stop` says where the program stands."""
        position = None
        cleanups: tuple[Callable[[], object], ...] = ()
        try:
            for function, arguments, slot, preset, expected, equal, fallback, failed, after in section.calls:
                if preset is not None:
                    slot[()] = preset
                # The position moves in the same statement as the call, so Ctrl-C cannot come between them.
                _, returned = (position := after), function(*arguments)
                if fallback is None:
                    continue
                if preset is not None:
                    wrong = returned or (slot.item() == expected) is not equal
                else:
                    wrong = (returned == expected) is not equal
                    if slot is not None:
                        slot[()] = returned
                if wrong:
                    position = failed
                    if cleanup := fallback(returned):
                        cleanups = (cleanup, *cleanups)
                    position = after
            self.stop = section.then
        except BaseException:
            if position is not None:
                self.stop = Stop(section, position)
            raise
        finally:
            for cleanup in cleanups:
                cleanup()

    def resume(self) -> None:
        """Finish a hand-over that was cut short."""
        if self.stop:
            section, position = self.stop
            if position < section.committed:
                self._prepare_undo()
            elif position:
                rest = Section(self._recovery_checks, section.operations[position:], self.stop.in_effect())
                self.stop = Stop(rest, 0)
            self.run(self.stop.section)

    def abandon(self) -> None:
        """Bring the resources home and copy nothing back. If that fails, `resume` tries again."""
        self._prepare_undo()
        with suppress(Error):
            self.resume()

    def recover(self, error: BaseException) -> None:
        """Undo at once what `error` cut short, unless the guest's work should still come home."""
        if self.stop:
            section, position = self.stop
            expendable = position < len(section.operations) and section.operations[position].expendable
            if position < section.committed or (expendable and isinstance(error, DriverError)):
                self.abandon()

    def _prepare_undo(self) -> None:
        if self.stop:
            in_effect, undo = self.stop.in_effect(), []
            for operation in reversed(in_effect):
                undo += [*operation.undo, Operation(operation.context, "", undoes=operation)]
            self.stop = Stop(Section(self._recovery_checks if undo else (), undo, in_effect), 0)

    def involves(self, context: "Context") -> bool:
        """Whether what is left to do has work for `context`."""
        return self.stop is not None and any(step.context is context for step in self.stop.section.operations)

    def discard(self) -> None:
        """Let go of the memory. A hand-over that is under way can still be resumed."""
        self.stale, self.entry, self.exit = True, _NOTHING, _NOTHING

    def __str__(self) -> str:
        sections = {"enter": self.entry, "exit": self.exit}
        steps = {title: [*part.checks, *part.operations] for title, part in sections.items()}
        apis = Counter(context.api for context in {step.context for part in steps.values() for step in part})
        lines = []
        for title, part in steps.items():
            # If the program has two devices of one API, each line says which it means.
            texts = [
                f"{step.context.api:<7} {step.text}"
                + f" (on {step.context.name})" * (apis[step.context.api] > 1)
                for step in part
                if step.text
            ]
            lines += [f"{'' if index else title:<7}{text}" for index, text in enumerate(texts or ["nothing"])]
        return "\n".join(lines)


_NOTHING = Section((), ())


def compile_operations(operations: Iterable[Operation]) -> Callable[[], None]:
    """What runs operations that are no hand-over, and so need no recovery."""
    program = Program(list(operations), HandOver([], []), (), None)
    return partial(program.run, program.entry)


def execute(operations: Iterable[Operation]) -> None:
    compile_operations(operations)()


def try_out(checks: Sequence[Operation], hand_over: HandOver) -> None:
    """Run a hand-over once, to see whether the drivers take it. If they do not, it is undone."""
    program = Program(checks, hand_over, checks, None)
    try:
        program.run(program.entry)
    except BaseException:
        program.abandon()
        raise

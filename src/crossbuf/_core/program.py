"""A compiled hand-over, for a block, a batch, a `write` or a `read`, and its recovery."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from threading import RLock
from typing import Any, NamedTuple

from .errors import DriverError, Error
from .executor import Executor, PythonExecutor, compile_calls
from .operations import HandOver, Operation


class Section:
    """Checks and then operations, flattened into the calls that the executor makes in one go.

    Args:
        checks: They have no position, so a failed check leaves the program's `stop` as it was.
        in_effect: The operations of earlier sections that have an `undo`, and have not been undone.
        resume_from: A stop before this position is undone. One at or after it is resumed.
        compiled: Whether the extension's executor is to run it.
    """

    __slots__ = ("calls", "checks", "compiled", "in_effect", "operations", "resume_from", "stop_after")

    def __init__(
        self,
        checks: Sequence[Operation],
        operations: Sequence[Operation],
        in_effect: Sequence[Operation] = (),
        resume_from: int = 0,
        *,
        compiled: bool = True,
    ) -> None:
        self.checks, self.operations = checks, operations
        self.in_effect, self.resume_from = in_effect, resume_from
        # Where the program stands once this section has run: `None` if everything is home.
        self.stop_after: Stop | None = None
        # Each call's fields, then the position if its answer is wrong, and the position once it has returned.
        self.calls: list[Any] = []
        current = None
        for position, operation in [*((None, check) for check in checks), *enumerate(operations)]:
            if operation.make_current and operation.context is not current:
                current = operation.context
                self.calls.append((*operation.make_current, position, position))
            # Most operations can be repeated. A map or an unmap cannot, so it counts as done once it returns.
            after = (
                position + 1 if position is not None and (operation.undo or operation.undoes) else position
            )
            self.calls += [(*call, position, after) for call in operation.calls]
        self.compiled = compile_calls(self.calls) if compiled else None

    def stop_at(self, position: int) -> "Stop":
        return Stop(self, position)


class Stop(NamedTuple):
    """Where a program stands during a block, or after a failure: `position` operations into `section`."""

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


class Program(Executor):
    """Everything that one kind of block or transfer does, with its arguments bound.

    A block runs the section `entry`, and later `exit`. A transfer runs in one go, so its `entry` section has
    both halves of the hand-over.

    Args:
        checks: What must hold before anything is done.
        recovery_checks: Gives what must still hold before a hand-over that was cut short is finished.
        exit_checks: What must still hold at the end of a block. A transfer leaves this out.
    """

    def __init__(
        self,
        checks: Sequence[Operation],
        hand_over: HandOver,
        recovery_checks: Callable[[], Sequence[Operation]],
        *,
        exit_checks: Sequence[Operation] | None = None,
    ) -> None:
        self.stop: Stop | None = None
        # Whether it must not be started again, because memory that it works on has been freed or replaced.
        self.stale = False
        # Whether recovery failed for good. `stop` then stays set, so that each of its resources notices.
        self.given_up = False
        self._recovery_checks = recovery_checks
        # The members of a batch have one program, and a thread that claims any one of them may resume it.
        self._recovering = RLock()
        entry, exit = hand_over
        if exit_checks is None:
            self.entry, self.exit = Section(checks, entry + exit, resume_from=len(entry)), _NOTHING
        else:
            # A block's entry is always undone, even if it stopped at its very end.
            self.entry = Section(checks, entry, resume_from=len(entry) + 1)
            self.exit = Section(exit_checks, exit, Stop(self.entry, len(entry)).in_effect())
            self.entry.stop_after = Stop(self.exit, 0)

    def recover(self, error: BaseException) -> None:
        """Called after a failure. It brings the resources home now, or leaves that to their next call."""
        # If a block's exit failed in its checks, none of its operations has run, and they all still can.
        if not self.stop or self.stop is self.entry.stop_after:
            return
        section, position = self.stop
        on_error = section.operations[position].on_error if position < len(section.operations) else "retry"
        if position < section.resume_from or (on_error == "abandon" and isinstance(error, DriverError)):
            self.abandon()
        elif on_error == "skip" and isinstance(error, Exception):
            self.stop = Stop(section, position + 1)
            with suppress(Error):
                self.resume()

    def abandon(self) -> None:
        """Bring the resources home and copy nothing back. It raises none of crossbuf's errors."""
        if self.stop and not self.given_up:
            self._stop_for_undo(self.stop.in_effect())
            with suppress(Error):
                self.resume()

    def resume(self) -> None:
        """Finish or undo a hand-over that was cut short. If a driver fails again, the program is given up."""
        if self.stop and not self.given_up:
            # A check frees dropped resources, and closing one of those may finish this very program.
            execute(self._recovery_checks())
        with self._recovering:
            if self.stop and not self.given_up and self.stop.position < self.stop.section.resume_from:
                self._stop_for_undo(self.stop.in_effect())
            if self.stop and not self.given_up:
                rest = Section((), self.stop.section.operations[self.stop.position :], self.stop.in_effect())
                self.stop = Stop(rest, 0)
                try:
                    self.run(rest)
                except DriverError:
                    self.give_up(undo=True)
                    raise

    def give_up(self, *, undo: bool) -> None:
        """Stop recovering, and copy nothing more home. With `undo`, each undo gets one last try."""
        with self._recovering:
            for operation in reversed(self.stop.in_effect() if self.stop else []):
                if not (undo and _succeeds(operation.undo)) and operation.if_left_in_effect:
                    operation.if_left_in_effect()
            if self.stop:
                self.stop, self.given_up = Stop(_NOTHING, 0), True

    def _stop_for_undo(self, in_effect: Sequence[Operation]) -> None:
        undo = []
        for operation in reversed(in_effect):
            # An unmap carries `undoes` itself. Any other undo is followed by an empty operation that does.
            if operation.calls:
                undo.append(replace(operation.undo[0], undoes=operation))
            else:
                undo += [*operation.undo, Operation(operation.context, "", undoes=operation)]
        self.stop = Stop(Section((), undo, in_effect), 0) if undo else None

    def discard(self) -> None:
        """Drop the sections, so that they keep no memory alive. A `stop` can still be resumed."""
        self.stale, self.entry, self.exit = True, _NOTHING, _NOTHING

    def __str__(self) -> str:
        sections = {"enter": self.entry, "exit": self.exit}
        steps = {title: [*part.checks, *part.operations] for title, part in sections.items()}
        apis = Counter(context.api for context in {step.context for part in steps.values() for step in part})

        def text(step: Operation) -> str:
            # If the program has two devices of one API, each line says which it means.
            device = f" (on {step.context.name})" if apis[step.context.api] > 1 else ""
            return f"{step.context.api:<7} {step.text}{device}"

        lines = []
        for title, part in steps.items():
            texts = [text(step) for step in part if step.text] or ["nothing"]
            lines += [f"{'' if index else title:<7}{line}" for index, line in enumerate(texts)]
        return "\n".join(lines)


_NOTHING = Section((), ())


def compile_operations(operations: Sequence[Operation]) -> Callable[[], None]:
    """A function that runs `operations` as a section's checks, and so with no recovery."""
    return partial(Executor().run, Section(operations, ()))


def execute(operations: Sequence[Operation]) -> None:
    """Run `operations` once. That takes Python less time than it would to compile them for the extension."""
    if operations:
        PythonExecutor().run(Section(operations, (), compiled=False))


def _succeeds(operations: Sequence[Operation]) -> bool:
    try:
        execute(operations)
    except Error:
        return False
    return True


def try_out(checks: Sequence[Operation], hand_over: HandOver) -> None:
    """Run a hand-over once, to see whether the drivers take it. If they do not, it is undone."""
    program = Program(checks, hand_over, lambda: checks)
    try:
        program.run(program.entry)
    except BaseException:
        program.abandon()
        raise

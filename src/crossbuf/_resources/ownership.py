"""Who is using a resource, and what the last user left unfinished.

Ctrl-C can strike between any two lines, so a lock will not do: nobody could tell afterwards whether it
had been taken. A claim is instead a new list, compared by identity and recorded in one step. Releasing
does nothing unless that claim is the holder, so it is tried at the end of a `try` and again in its `except`.

Ctrl-C can also strike after `__exit__` has been called and before its first line. So a block's claim holds a
weak reference to the block, by which the next call can tell that the block will never end.
"""

import sys
from collections.abc import Callable, Sequence
from traceback import walk_tb
from typing import Any
from weakref import ref

from .._core.cleanup import Step
from .._core.context import Activation, Context
from .._core.errors import StateError
from .._core.program import Program

Claim = list[ref[Any]]


class Ownership:
    def __init__(self, home: Context, discard_programs: Step) -> None:
        self._home = home
        self._discard_programs = discard_programs
        self.closed = False
        # What makes an adopted object's context current for the length of a call, if anything does.
        self.activation: Activation | None = None
        # The last program that was started. If it has a `stop`, the resource is not home.
        self.program: Program | None = None
        # The claim is the one value of a dict, because `setdefault` tests and sets in one step.
        self.holder: dict[None, Claim] = {}
        self._deactivate: Callable[[], None] | None = None

    def claim(self, claim: Claim, closing: bool = False) -> None:
        """Start a call or a block, with the resource at home. `release` must follow, even if this raises."""
        if (holder := self.holder.setdefault(None, claim)) is not claim:
            # If the block ended on another thread just now, it is gone, but is no longer the holder either.
            if not _seize(holder) or self.holder.get(None) is not holder:
                raise StateError("The resource is inside an `access` block, or in use on another thread.")
            self.holder[None] = claim
        if self.closed and not closing:
            raise StateError("The resource is closed.")
        home, program = self._home, self.program
        if self.activation:
            self._deactivate = self.activation.enter(home)
        if (home.retired or home.lost or (program and program.stop)) and not closing:
            home.check()
            self.bring_home()

    def release(self, claim: Claim) -> None:
        if self.holder.get(None) is claim:
            try:
                if self._deactivate:
                    self._deactivate()
            finally:
                self._deactivate = None
                self.holder.clear()

    def once_per_claim(self, steps: Sequence[Step]) -> Step:
        """What runs `steps`, unless they have already run for the present call or block."""
        holder, done_for = self.holder, None

        def run() -> None:
            nonlocal done_for
            if done_for is not holder[None]:
                for step in steps:
                    step()
                done_for = holder[None]

        return run

    def bring_home(self) -> None:
        """Finish a hand-over that was cut short. If a driver fails it again, the guest's work is given up."""
        if program := self.program:
            program.resume()
            if program.given_up:
                # The cached programs count on the resource being home. New ones allow for what was left.
                self._discard_programs()
                self.program = None


def _seize(claim: Claim) -> bool:
    """Take over `claim` if its block will never exit. This returns true to one caller only."""
    try:
        block = claim[0]()
        return (block is None or _interrupted(block)) and bool(claim.pop())
    except IndexError:
        return False


def _interrupted(block: Any) -> bool:
    """Whether the block is alive only because a traceback holds the frame of its `__exit__`."""
    # The extension's own kind of block has no such frame.
    code = getattr(type(block).__exit__, "__code__", None)
    for error in (sys.exception(), getattr(sys, "last_value", None)):
        while error is not None:
            for frame, _ in walk_tb(error.__traceback__):
                if frame.f_code is code and frame.f_locals.get("self") is block:
                    return True
            error = error.__context__
    return False

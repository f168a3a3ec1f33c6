"""Calls and operations: the steps of a hand-over, as data. `executor.py` runs them.

An operation is one step that a person would name: a barrier, a copy, a map, a wait. It consists of calls.
A driver call is plain data: a C function, integer arguments, and the answer that is expected. Whatever cannot
be put that way is a call of a Python function.
"""

import ctypes
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .cdata import plain_ffi

if TYPE_CHECKING:
    from .context import Context

# Eight bytes for a value that is known only at run time, such as a mapped address. A cell is an array with no
# axes, so a call that has one among its arguments gets the integer that it holds at that moment.
Cell = NDArray[np.uint64]
# Gets what a driver call returned, when the answer was not the expected one. It raises, or puts things right
# so that the program can go on. It may return a function to call when the section ends or fails.
# That should be a C function, since a Ctrl-C that is pending would stop a Python one at its first line.
OnWrongAnswer = Callable[[Any], Callable[[], object] | None]


_memmove = plain_ffi.cast(
    "void (*)(void *, void *, size_t)", ctypes.cast(ctypes.memmove, ctypes.c_void_p).value
)


def new_cell(value: int = 0) -> Cell:
    return np.array(value, np.uint64)


def pointer_to(cell: Cell, c_type: str = "uintptr_t *") -> Any:
    """The argument for a function that answers through a pointer. It keeps the cell alive."""
    return plain_ffi.from_buffer(c_type, cell.reshape(1))


class Call(NamedTuple):
    """One call. Its *answer* is what it returns or, if there is a `preset`, what it writes into `cell`.

    With a `preset`, the function must also return `None` or 0.
    """

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    cell: Cell | None = None
    # Written into `cell` before the call. It is usually a wrong answer, so that a call that writes nothing is
    # caught. A function that exchanges a value with its caller takes it as its input.
    preset: int | None = None
    expected: object = 0
    # Whether the answer must equal `expected`, or must differ from it.
    equal: bool = True
    # `None` if any answer will do.
    otherwise: OnWrongAnswer | None = None
    # How many of the following calls are left out after a wrong answer, since `otherwise` does their work.
    skips: int = 0


def unchecked_call(function: Any, *arguments: Any) -> Call:
    """A driver call that has no answer."""
    return Call(function, arguments)


def expect_return(expected: int, function: Any, *arguments: Any, otherwise: OnWrongAnswer) -> Call:
    """A driver call that should return `expected`."""
    return Call(function, arguments, None, None, expected, True, otherwise)


def expect_in_cell(
    expected: int, cell: Cell, function: Any, *arguments: Any, otherwise: OnWrongAnswer | None
) -> Call:
    """A query that should write `expected` into `cell`, a pointer to which is among its arguments."""
    return Call(function, arguments, cell, expected ^ 1, expected, True, otherwise)


def expect_nonzero(
    cell: Cell, function: Any, *arguments: Any, otherwise: OnWrongAnswer, returned: bool = False
) -> Call:
    """A call that should write a handle or an address other than 0 into `cell`, or return one for it."""
    return Call(function, arguments, cell, None if returned else 0, 0, False, otherwise)


def copy_cell(target: Cell, source: Cell) -> Call:
    """Copy one cell to another, such as a field of a driver's structure."""
    return unchecked_call(_memmove, pointer_to(target), pointer_to(source), target.itemsize)


def expect_false(test: Callable[..., bool], *arguments: Any, otherwise: Callable[[Any], Any]) -> Call:
    """A look at crossbuf's own state by a built-in function, such as `getattr`, so with no Python frame."""
    return Call(test, arguments, expected=False, otherwise=otherwise)


def guarded(
    look: Callable[[], object], expected: object, calls: Sequence[Call], *, instead: Callable[[], None]
) -> list[Call]:
    """`calls` if the built-in function `look` gives `expected`, as it usually does, and else `instead`."""
    guard = Call(look, (), expected=expected, otherwise=lambda _: instead(), skips=len(calls))
    return [guard, *calls]


def set_attributes(target: object, **attributes: object) -> Call:
    """Set attributes of one of crossbuf's own objects, all in one step and with no Python frame."""
    return in_python(vars(target).update, attributes)


def in_python(function: Callable[..., object], *arguments: Any) -> Call:
    """A call of any Python callable. Recovery may repeat it, failed or not, so that must do no harm."""
    return Call(function, arguments)


@dataclass(eq=False, slots=True)
class Operation:
    """One named step. If one of its calls fails, a retry starts at its first.

    Attributes:
        context: Whose work it is.
        text: What `explain` prints for it. It is empty for one that is not shown.
        undo: What takes its effect back, if a hand-over is abandoned after it.
        undoes: The earlier operation whose effect this one takes back.
        if_left_in_effect: Called if `undo` fails for good, to make a note for later programs.
        on_error: What follows if it raises an error in an exit. `"retry"` leaves it to the resource's next
            use, as Ctrl-C always does. `"skip"` runs the rest of the exit at once. `"abandon"`, if the error
            is a driver's, undoes the hand-over at once.
        make_current: The call that makes its context current. It is left out if the last operation that had
            one was of the same context.
        keeps: What its calls point into, which must stay allocated.
    """

    context: "Context"
    text: str
    calls: Sequence[Call] = ()
    undo: Sequence["Operation"] = ()
    undoes: "Operation | None" = None
    if_left_in_effect: Callable[[], object] | None = None
    on_error: Literal["retry", "skip", "abandon"] = "retry"
    make_current: Call | None = None
    keeps: object = None


def python_operation(context: "Context", text: str, function: Callable[..., object], *args: Any) -> Operation:
    return Operation(context, text, [in_python(function, *args)])


class HandOver(NamedTuple):
    """The operations that give memory to a guest, and those that bring it home."""

    entry: list[Operation]
    exit: list[Operation]

    def around(self, inner: "HandOver") -> "HandOver":
        """Nest `inner` between this entry and this exit."""
        return HandOver(self.entry + inner.entry, inner.exit + self.exit)


def undone_by_exit(entry: list[Operation], exit: list[Operation]) -> HandOver:
    """For an exit that is safe after any part of the entry, and so can serve as its undo."""
    return undone_by(exit, entry, exit)


def undone_by(undo: list[Operation], entry: list[Operation], exit: list[Operation]) -> HandOver:
    """`undo` runs if the hand-over is abandoned between the start of `entry` and the end of `exit`."""
    if not undo:
        return HandOver(entry, exit)
    # Two markers, which make no calls, bracket that span.
    start = Operation(undo[0].context, "", undo=undo)
    return HandOver([start, *entry], [*exit, Operation(start.context, "", undoes=start)])


def paired(first: Operation, second: Operation, if_unpaired: Callable[[], object]) -> HandOver:
    """For two single driver calls that must alternate, such as a map and an unmap."""
    first = replace(first, undo=[second], if_left_in_effect=if_unpaired)
    return HandOver([first], [replace(second, undoes=first)])

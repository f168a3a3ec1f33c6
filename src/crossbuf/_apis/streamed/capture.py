"""Keeps crossbuf's calls out of the graphs that streams capture.

A stream that is capturing records work and runs none, so crossbuf refuses to use it. A capture also
forbids calls such as allocations and event queries on every stream and thread, and nothing tells whether
one is under way. Those calls are therefore always made in the relaxed capture mode, which allows them.
"""

from functools import partial
from typing import TYPE_CHECKING

from ..._core.cleanup import Step
from ..._core.errors import StateError
from ..._core.operations import Call, new_cell, pointer_to

if TYPE_CHECKING:
    from .driver import Driver

# The drivers agree on these numbers. The first are the errors that only a capture causes.
CAPTURE_ERRORS = range(900, 908)
RELAXED = 2


class Capturing(StateError):
    """The call can be made again once the capture has ended."""


def capturing(title: str, what: str) -> Capturing:
    return Capturing(
        f"{what} while a {title} graph is being captured. Call crossbuf before or after the capture. To use "
        "a resource inside a graph, make it with stable=True, and replay the graph in an `access` block."
    )


class _Restoring(dict[int, Step]):
    """By the code of a call that exchanged the mode, what puts the mode back.

    It is a table and no function, because Ctrl-C could strike as a function starts, with the mode changed.
    """

    def __init__(self, calls: "Driver", restore: Step) -> None:
        super().__init__({0: restore})
        self._calls = calls

    def __missing__(self, code: int) -> None:
        # The mode is unchanged. If the context is broken, the calls that follow say so.
        self._calls.forget_error()


def relaxing(calls: "Driver") -> Call:
    """Puts the thread in the relaxed capture mode until the program stops."""
    mode, exchange = new_cell(), calls.functions.ThreadExchangeStreamCaptureMode
    pointer = pointer_to(mode, "int *")
    # The cell then holds the mode that the thread had, so the same call puts that back.
    restoring = _Restoring(calls, partial(exchange, pointer))
    return Call(exchange, (pointer,), mode, preset=RELAXED, expected=RELAXED, otherwise=restoring.__getitem__)


class Relaxed:
    """Puts the thread in the relaxed capture mode for a `with` block."""

    __slots__ = ("_exchange", "_previous")

    def __init__(self, calls: "Driver") -> None:
        self._exchange = calls.exchange_capture_mode

    def __enter__(self) -> None:
        self._previous = self._exchange(RELAXED)

    def __exit__(self, *_: object) -> None:
        if self._previous != RELAXED:
            self._exchange(self._previous)

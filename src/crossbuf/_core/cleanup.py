"""Runs every step of a clean-up, although one of them fails or is interrupted."""

from collections.abc import Callable
from contextlib import suppress

from .errors import Error

Step = Callable[[], object]


def run_all(steps: list[Step]) -> None:
    """Take each step off the list and run it, whatever those before it raise."""
    try:
        while steps:
            steps.pop(0)()
    except BaseException:
        _run_rest(steps)
        raise


def _run_rest(steps: list[Step]) -> None:
    """Run the remaining steps and drop their crossbuf errors, since one error is already being raised."""
    try:
        while steps:
            with suppress(Error):
                steps.pop(0)()
    except BaseException:
        _run_rest(steps)
        raise


def free_all(steps: list[Step]) -> None:
    """As `run_all`, but a step that Ctrl-C cuts short is run again, because the later steps rely on it."""
    try:
        while steps:
            steps[0]()
            # The list may be empty by now: a step can free retired objects, and so come back to this list.
            del steps[:1]
    except BaseException as error:
        if not isinstance(error, KeyboardInterrupt):
            del steps[:1]
        _run_rest(steps)
        raise

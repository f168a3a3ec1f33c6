"""Runs driver work in a child process, so that a driver that crashes or hangs ends only that."""

import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self, TypeVar

from .._core.errors import Error, Unsupported

T = TypeVar("T")
_Call = tuple[Callable[..., object], tuple[object, ...]]

# -P: modules in the working directory must not stand in for installed ones.
_COMMAND = (sys.executable, "-P", "-c", f"from {__name__} import serve; serve()")


class Mismatch(Error):
    """A check found other bytes, or another outcome, than it expected."""


class Setback(Exception):
    """A call gave no result. `status` is "unavailable", "failed", "crashed" or "hung"."""

    def __init__(self, status: str, detail: str) -> None:
        super().__init__(status, detail)
        self.status = status
        self.detail = detail

    def record(self) -> dict[str, Any]:
        return {"status": self.status, "detail": self.detail}


class Worker:
    """One child serves call after call. It is replaced after a failure, which may have spoilt a driver."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._child: subprocess.Popen[bytes] | None = None
        # What the present child has yet to be told, and what every new one is.
        self._due: list[_Call] = []
        self._preparations: list[_Call] = []

    def prepare(self, function: Callable[..., object], *arguments: object) -> None:
        """Have this child and each later one make a call before the next that it serves."""
        self._preparations.append((function, arguments))
        self._due.append((function, arguments))

    def call(self, function: Callable[..., T], *arguments: object) -> T:
        """The result of a module-level function, or a `Setback`."""
        if self._child is None:
            # In its own session the child does not get the terminal's Ctrl-C.
            self._child = subprocess.Popen(
                _COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
            )
            self._due = self._preparations
        calls, self._due = [*self._due, (function, arguments)], []
        reply = self._exchange(self._child, pickle.dumps(calls))
        if isinstance(reply, Setback):
            if reply.status != "unavailable":
                self.stop()
            raise reply
        return reply  # type: ignore[no-any-return]

    def _exchange(self, child: "subprocess.Popen[bytes]", request: bytes) -> Any:
        overdue = threading.Event()

        def give_up() -> None:
            overdue.set()
            child.kill()

        assert child.stdin is not None and child.stdout is not None
        alarm = threading.Timer(self._timeout, give_up)
        alarm.start()
        try:
            child.stdin.write(request)
            child.stdin.flush()
            return pickle.load(child.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            code = child.wait()
            if overdue.is_set():
                return Setback("hung", f"no answer in {self._timeout:g} s; --timeout allows more")
            cause = signal.strsignal(-code) if code < 0 else f"exit status {code}"
            return Setback("crashed", f"the process that called the driver ended: {cause}")
        finally:
            alarm.cancel()

    def stop(self) -> None:
        """End the child. The next call starts with no driver loaded."""
        child, self._child = self._child, None
        if child is not None:
            with suppress(OSError), child:
                child.kill()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def serve() -> None:
    # Whatever drivers print goes to standard error.
    with os.fdopen(os.dup(1), "wb") as replies, suppress(EOFError):
        os.dup2(2, 1)
        while True:
            replies.write(pickle.dumps(_attempt(pickle.load(sys.stdin.buffer))))
            replies.flush()


def _attempt(calls: list[_Call]) -> object:
    """The result of the last call."""
    try:
        return [function(*arguments) for function, arguments in calls][-1]
    except Unsupported as error:
        return Setback("unavailable", str(error))
    except Error as error:
        return Setback("failed", str(error))
    except Exception as error:
        return Setback("failed", f"{type(error).__name__}: {error}")

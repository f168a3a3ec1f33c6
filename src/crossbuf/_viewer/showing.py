"""`show`."""

import atexit
import os
import shlex
import subprocess
import sys
import threading
from contextlib import ExitStack
from typing import Any

import crossbuf

from .._feeds import publish
from . import needs
from .arrays import Source

# -P: modules in the working directory must not stand in for installed ones.
_COMMAND = (sys.executable, "-P", "-m", __package__)


def say_no_window(name: str, reason: Exception) -> None:
    command = shlex.join(["crossbuf", "view", *["--"] * name.startswith("-"), name])
    print(f"crossbuf.show has no window. {reason} `{command}` can watch later.", file=sys.stderr)


class _Showing:
    def __init__(self, name: str, source: Source) -> None:
        self._form = source[1:4]

        self.feed = publish(name, source.shape, source.dtype, home=source.device(), kind=source.kind)
        self._process: subprocess.Popen[bytes] | None = None

    def write(self, source: Source) -> None:
        if source[1:4] != self._form:
            self.feed.resize(source.shape, source.dtype, kind=source.kind)
            self._form = source[1:4]
        self.feed.write(source.array, **source.options)
        if self._process:
            # A closed window leaves no zombie.
            self._process.poll()

    def open_window(self) -> None:
        needs.check_window()
        # In its own session the window does not get the terminal's Ctrl-C, nor a debugger's.
        self._process = subprocess.Popen(
            [*_COMMAND, self.feed.name],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )

    def close_window(self) -> None:
        if self._process:
            self._process.terminate()
            self._process.wait()


class _Showings:
    """Those of one process."""

    def __init__(self) -> None:
        self.by_name: dict[str, _Showing] = {}
        self.mutex = threading.Lock()
        self.said_no_window = False


_showings: dict[int, _Showings] = {}


@atexit.register
def _close_windows() -> None:
    for showing in _showings.get(os.getpid(), _Showings()).by_name.values():
        showing.close_window()


def show(array: Any, name: str = "crossbuf") -> None:
    """Put `array`, of any library and device, in a window that has a process of its own, and return at once.

    Calling again with the same name updates it. It lasts until the user closes it, or this process ends.
    With or without a window, the array is published as a feed, for `crossbuf view`.

    Raises:
        StateError: Another process has a feed of this name.
    """
    source = Source.of(array)
    showings = _showings.get(os.getpid()) or _showings.setdefault(os.getpid(), _Showings())
    with showings.mutex:
        if showing := showings.by_name.get(name):
            showing.write(source)
            return
        with ExitStack() as undo:
            showing = _Showing(name, source)
            undo.callback(showing.feed.close)
            showing.write(source)
            undo.pop_all()
        showings.by_name[name] = showing
        try:
            showing.open_window()
        except (crossbuf.Unsupported, OSError) as error:
            if not showings.said_no_window:
                say_no_window(name, error)
            showings.said_no_window = True

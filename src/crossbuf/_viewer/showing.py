"""`show`."""

import atexit
import os
import shlex
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from typing import Any, Literal

import crossbuf

from .._feeds import Publisher, names, publish
from . import needs
from .arrays import Source
from .files import check_out, write_png
from .look import PLAIN, Look
from .notebook import Notebook, kernel_shell
from .values import HostValues

# -P: modules in the working directory must not stand in for installed ones.
_COMMAND = (sys.executable, "-P", "-m", __package__)
# A window that has not subscribed after so long is not merely slow to open.
_OPENING_SECONDS = 10.0


def say_no_window(name: str, reason: Exception) -> None:
    command = shlex.join(["crossbuf", "view", "--out", "picture.png", *["--"] * name.startswith("-"), name])
    print(
        f'crossbuf.show has no window. {reason} To save a picture, give it out="picture.png". '
        f"Until this process ends, `{command}` saves one too.",
        file=sys.stderr,
    )


def _publish(name: str, source: Source) -> Publisher:
    """If the name is taken, as by another rank of the same job, this process's number is added to it."""
    kind, shape, dtype = source.form
    home = crossbuf.device(source.device())
    try:
        return publish(name, shape, dtype, home=home, kind=kind)
    except crossbuf.StateError:
        suffix = f" ({os.getpid()})"
        stem = name.encode()[: names.MAX_NAME_BYTES - len(suffix)].decode(errors="ignore")
        return publish(stem + suffix, shape, dtype, home=home, kind=kind)


class _Showing:
    """One name's feed, and its window."""

    def __init__(self, name: str, source: Source) -> None:
        self.feed = _publish(name, source)
        self.device = source.device()
        self._form, self.look = source.form, PLAIN
        self.process: subprocess.Popen[bytes] | None = None
        self._opened_at = 0.0

    def set_look(self, look: Look) -> None:
        if look is not self.look and look != self.look:
            self.feed._claim.set_note(look.to_note())
            self.look = look

    def write(self, source: Source) -> None:
        if source.form != self._form:
            self.feed.resize(source.form.shape, source.form.dtype, kind=source.form.kind)
            self._form = source.form
        self.feed.write(source.array, **source.options)

    @property
    def has_window(self) -> bool:
        return self.process is not None and self.process.returncode is None

    def open_window(self) -> None:
        needs.check_window()
        # In its own session the window does not get the terminal's Ctrl-C, nor a debugger's.
        self.process = subprocess.Popen(
            [*_COMMAND, self.feed.name],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self._opened_at = time.monotonic()
        # A closed window then leaves no zombie.
        threading.Thread(target=self.process.wait, name="crossbuf window", daemon=True).start()

    @property
    def opening(self) -> bool:
        recent = time.monotonic() < self._opened_at + _OPENING_SECONDS
        return recent and self.has_window and not self.feed.subscribers

    def close_window(self) -> None:
        if self.process:
            self.process.terminate()
            self.process.wait()


class _Showings:
    """Those of one process."""

    def __init__(self) -> None:
        self.by_name: dict[str, _Showing] = {}
        self.mutex = threading.Lock()
        self._said_no_window = False
        shell = kernel_shell()
        self._notebook = Notebook(shell, self.mutex) if shell and needs.has_package("PIL") else None

    def show(self, name: str, source: Source, look: Look, block: bool) -> "subprocess.Popen[bytes] | None":
        """Gives the process of the window, if that is open."""
        notebook, showing = self._notebook, self.by_name.get(name)
        if showing and notebook and source.device() not in ("cpu", showing.device):
            # The feed moves to the array's device, so that the array can be shrunk there.
            notebook.forget(showing.feed)
            self.by_name.pop(name).feed.close()
            showing = None
        first = showing is None
        if showing is None:
            with ExitStack() as undo:
                showing = _Showing(name, source)
                undo.callback(showing.feed.close)
                if notebook:
                    undo.callback(notebook.forget, showing.feed)
                self._write(showing, source, look)
                undo.pop_all()
            self.by_name[name] = showing
        else:
            self._write(showing, source, look)
        if (first or block) and not (notebook or showing.has_window):
            self._open_window(showing)
        return showing.process

    def _write(self, showing: _Showing, source: Source, look: Look) -> None:
        last_look = showing.look
        self._announce(showing, look)
        try:
            showing.write(source)
        except Exception:
            # The last frame stays, and may not have been drawn yet.
            self._announce(showing, last_look)
            raise
        if self._notebook:
            self._notebook.after_frame(showing.feed)

    def _announce(self, showing: _Showing, look: Look) -> None:
        if self._notebook:
            self._notebook.before_frame(showing.feed, look)
        showing.set_look(look)

    def _open_window(self, showing: _Showing) -> None:
        try:
            showing.open_window()
        except (crossbuf.Unsupported, OSError) as error:
            if not self._said_no_window:
                say_no_window(showing.feed.name, error)
            self._said_no_window = True
        else:
            # Handlers run in reverse order, so this one now comes before the one that closes feeds.
            atexit.unregister(_close_windows)
            atexit.register(_close_windows)


_showings: dict[int, _Showings] = {}


def _close_windows() -> None:
    ours = list(showings.by_name.values()) if (showings := _showings.get(os.getpid())) else []
    if any(showing.opening for showing in ours):
        print(
            "crossbuf.show had no time to open its window, which ends with this process. "
            "Give the last call block=True to keep it.",
            file=sys.stderr,
        )
    for showing in ours:
        showing.close_window()


def _save(source: Source, look: Look, out: Any) -> None:
    check_out(out)
    needs.check_packages("PIL")
    from .stills import full_png

    values = HostValues(source.on_host(), source.axes)
    write_png(out, full_png(values, values.range_for(look), look.colormap))


def show(
    array: Any,
    name: str = "crossbuf",
    *,
    axes: str | None = None,
    value_range: tuple[float, float] | None = None,
    colormap: str = "viridis",
    normalize: Literal["tile"] | None = None,
    out: Any = None,
    block: bool = False,
) -> None:
    """Put `array`, of any library and device, in a window that has a process of its own, and return at once.

    Calling again with the same name updates it. It lasts until the user closes it, or this process ends.
    In Jupyter the picture is inline instead, and later calls in the same cell update it in place.
    With or without a window, the array is published as a feed, for `crossbuf view`.

    Args:
        array: A picture or a batch of them.
        name: Of the window and the feed. If another feed has it, the process's number is added.
        axes: A letter for each axis, such as `"NCHW"`. N and D run over tiles, and so does C if it is longer
            than 4. By default they are guessed from the shape.
        value_range: The values at the two ends of the colours. By default they are 0 and 255 for `uint8`,
            and else each array's least and greatest.
        colormap: For one channel: `"viridis"`, `"gray"`, `"inferno"` or `"diverging"`.
        normalize: `"tile"` gives each tile its own range.
        out: A `.png` path or a binary file. The picture is saved there, with a pixel for each element, and
            neither shown nor published. That needs no display or OpenGL.
        block: Wait until the window is closed. It opens again if it was closed before.
    """
    plain = value_range is None and axes is None and normalize is None and colormap == PLAIN.colormap
    look = PLAIN if plain else Look(value_range, colormap, axes, normalize)
    source = Source.of(array, look.axes)
    if out is not None:
        _save(source, look, out)
        return
    if source.axes != look.axes:
        look = look.changed(axes=source.axes)
    showings = _showings.get(os.getpid()) or _showings.setdefault(os.getpid(), _Showings())
    with showings.mutex:
        window = showings.show(name, source, look, block)
    if block and window:
        window.wait()

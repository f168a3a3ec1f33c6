"""Pictures inside a Jupyter notebook.

`show` only publishes a frame. A thread of the kernel subscribes, and redraws the picture now and then. The
last frame is drawn as the cell ends, since a program that runs a notebook takes no output after that.
"""

import base64
import os
import secrets
import sys
import threading
import time
from contextlib import suppress
from typing import Any

import crossbuf

from .._feeds import Frame, Publisher, subscribe
from .grid import Grid
from .look import Look
from .shrinking import DeviceValues, Shrinker
from .values import HostValues, Values

_SHORTEST_REST, _LONGEST_REST = 0.1, 5.0
# Drawing competes with the user's code, so the thread rests this many times as long as it has worked.
_REST_RATIO = 5


def kernel_shell() -> Any:
    """IPython's shell, if this process is a Jupyter kernel and not a fork of one."""
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    session = getattr(getattr(shell, "kernel", None), "session", None)
    return shell if getattr(session, "pid", None) == os.getpid() else None


class Inline:
    """The picture of one feed."""

    def __init__(self, feed: Publisher, shell: Any) -> None:
        self.feed = feed
        self.look = Look()
        # It names the output that is updated. Without one, the next frame gets a new output.
        self.display_id: str | None = None
        self._shell = shell
        self._subscriber = subscribe(feed.name, home=feed.home if feed.route.on_device else "cpu")
        self._shrinker = Shrinker(self._subscriber.home)
        # A frame that could not be drawn is kept for the next attempt.
        self._undrawn: Frame | None = None
        self._drawn = -1

    def _values(self, frame: Frame, axes: str | None) -> Values:
        from .stills import inline_scale

        if frame.home.api == "cpu":
            return HostValues(frame.native, axes)
        if not frame.dtype.names:
            grid = Grid.of(frame.shape, axes)
            if inline_scale(grid)[0] != (1, 1) and self._shrinker.launchers(frame.dtype, grid):
                return DeviceValues(frame, axes, self._shrinker)
        return HostValues(frame.read(), axes)

    def draw(self) -> None:
        """Send the newest frame, if it has not been sent."""
        from .stills import inline_png

        with suppress(TimeoutError):
            older, self._undrawn = self._undrawn, self._subscriber.next(0)
            if older:
                older.close()
        if (frame := self._undrawn) is None:
            return
        look = self.look
        png, line = inline_png(
            self._values(frame, look.axes), look, f"{self.feed.name}     frame {frame.index}"
        )
        display_id = self.display_id or secrets.token_hex(16)
        self._shell.display_pub.publish(
            {"image/png": base64.b64encode(png).decode(), "text/plain": line},
            transient={"display_id": display_id},
            update=display_id == self.display_id,
        )
        self.display_id, self._undrawn, self._drawn = display_id, None, frame.index
        frame.close()

    def draw_last(self) -> None:
        """Wait for the frame that was written last, and send it. Nothing may write meanwhile."""
        self.feed.flush()
        last = self.feed._ring.notice
        # The subscriber may first get an older frame, whose memory it had asked for.
        while last.slot and self._drawn < last.frame:
            self.draw()

    def close(self) -> None:
        self._subscriber.close()
        self._shrinker.close()


class Notebook:
    """A kernel's pictures. `writing` is the lock under which their feeds are written."""

    def __init__(self, shell: Any, writing: threading.Lock) -> None:
        self._shell, self._writing = shell, writing
        self._drawing = threading.Lock()
        self._pictures: dict[Publisher, Inline] = {}
        # Those that may have a frame to draw, and those that the running cell's output has.
        self._live: set[Inline] = set()
        self._in_cell: set[Inline] = set()
        self._awake = threading.Event()
        self._cell_runs = True
        shell.events.register("pre_execute", self._start_cell)
        shell.events.register("post_execute", self._end_cell)
        threading.Thread(target=self._redraw, name="crossbuf notebook", daemon=True).start()

    def before_frame(self, feed: Publisher, look: Look) -> None:
        """Call it before the write, so that Ctrl-C cannot leave a published frame undrawn."""
        if feed not in self._pictures:
            self._pictures[feed] = Inline(feed, self._shell)
        picture = self._pictures[feed]
        from_cell = self._cell_runs and threading.current_thread() is threading.main_thread()
        if from_cell and picture not in self._in_cell:
            self._start_output(picture)
        picture.look = look
        if picture not in self._live:
            self._live.add(picture)
            self._awake.set()

    def _start_output(self, picture: Inline) -> None:
        """Each cell has its own pictures. Background threads and tasks update the newest ones."""
        with self._drawing:
            if picture.display_id and picture in self._live:
                picture.draw_last()
            picture.display_id = None
        self._in_cell.add(picture)
        # Under `%%capture` there are no hooks. They apply to the thread that registers them.
        if hasattr(publisher := self._shell.display_pub, "register_hook"):
            publisher.unregister_hook(self._notice_clearing)
            publisher.register_hook(self._notice_clearing)

    def _notice_clearing(self, message: dict[str, Any]) -> dict[str, Any]:
        if message["header"]["msg_type"] == "clear_output":
            self._in_cell.clear()
        return message

    def after_frame(self, feed: Publisher) -> None:
        """A new output is made at once, so that it has its place among the cell's others."""
        picture = self._pictures[feed]
        if picture.display_id is None:
            with self._drawing:
                picture.draw_last()

    def forget(self, feed: Publisher) -> None:
        with self._drawing:
            if picture := self._pictures.pop(feed, None):
                self._live.discard(picture)
                picture.close()

    def _start_cell(self) -> None:
        self._cell_runs = True

    def _end_cell(self) -> None:
        self._cell_runs = False
        with self._writing, self._drawing:
            self._in_cell.clear()
            while self._live:
                self._live.pop().draw_last()

    def _redraw(self) -> None:
        rest = _SHORTEST_REST
        while self._awake.wait():
            time.sleep(rest)
            self._awake.clear()
            started = time.monotonic()
            for picture in list(self._live):
                self._awake.set()
                # The stream may be capturing a graph, or the options be those of the next frame. An error
                # that lasts is raised as the cell ends.
                with self._drawing, suppress(crossbuf.Error, ValueError, MemoryError):
                    if picture.display_id and picture in self._live:
                        picture.draw()
            rest = min(max(_SHORTEST_REST, _REST_RATIO * (time.monotonic() - started)), _LONGEST_REST)

"""A feed, in a window or in a file."""

import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from .._feeds import Disconnected, Frame, Subscriber, subscribe
from . import needs, pictures
from .arrays import Grid, real_values
from .colours import Look, finite_range, save_png

_FRAME_SECONDS = 1 / 60
_RETRY_SECONDS = 0.25
# The window takes its size from the first frame, if that comes in time.
_FIRST_FRAME_SECONDS = 0.5


def save_frame(name: str, look: Look, path: Path, timeout: float) -> None:
    needs.check_packages("PIL")
    with subscribe(name) as feed, feed.next(timeout) as frame:
        values = real_values(frame.read())
    grid = Grid.of(values.shape)
    tiles = grid.split(values)
    save_png(path, grid, tiles, look.fixed_range(values.dtype) or finite_range(tiles), look.colormap)


class _Watcher:
    def __init__(self, name: str, look: Look) -> None:
        from .view import View

        self.view = View(name, look)
        self._name = name
        # The feed that frames come from, and the one whose frame is on screen, which may have ended.
        self._feed: Subscriber | None = None
        self._shown: tuple[Subscriber, Frame] | None = None
        self._retry_at = 0.0

    def attach(self) -> None:
        self._feed = subscribe(self._name, home="opengl")
        self._say("" if self._shown else "Waiting for a frame")

    def _say(self, status: str) -> None:
        if status != self.view.status:
            self.view.status, self.view.controls.changed = status, True

    def fetch(self, timeout: float) -> None:
        """Take the newest frame, if there is one. `Disconnected` comes once for each publisher."""
        if self._feed is None:
            if time.monotonic() >= self._retry_at:
                self._retry_at = time.monotonic() + _RETRY_SECONDS
                with suppress(Disconnected, TimeoutError):
                    self.attach()
            return
        feed = self._feed
        try:
            frame = feed.next(timeout)
        except TimeoutError:
            return
        except Disconnected:
            self._feed = None
            self._say("The publisher has gone")
            self._close_if_unused(feed)
            raise
        try:
            picture = pictures.of_frame(frame, self.view.canvas)
            self._say("")
        except (TypeError, ValueError) as error:
            picture = None
            self._say(str(error))
        self.view.set_picture(picture, frame.index, frame.time, feed.route.name)
        before, self._shown = self._shown, (feed, frame)
        if before:
            before[1].close()
            self._close_if_unused(before[0])

    def _close_if_unused(self, feed: Subscriber) -> None:
        if feed is not self._feed and not (self._shown and self._shown[0] is feed):
            feed.close()

    def leave(self) -> None:
        for feed in filter(None, (self._feed, self._shown and self._shown[0])):
            feed.close()


def watch(name: str, look: Look, *, outlast_publisher: bool) -> None:
    """Until the window is closed. Outlasting a publisher, it keeps its last frame and awaits the next one."""
    needs.check_window()
    watcher = _Watcher(name, look)
    view, ends = watcher.view, (Disconnected,) * outlast_publisher
    with closing(view), view.screen.current(), ExitStack() as stack:
        stack.callback(watcher.leave)
        watcher.attach()
        timeout = _FIRST_FRAME_SECONDS
        while not view.screen.dismissed:
            started = time.monotonic()
            if not view.controls.paused:
                with suppress(*ends):
                    watcher.fetch(timeout)
            timeout = 0
            view.refresh()
            time.sleep(max(started + _FRAME_SECONDS - time.monotonic(), 0))
            view.screen.take_events()

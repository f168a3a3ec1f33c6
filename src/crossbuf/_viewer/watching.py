"""A feed, in a window or in a file."""

import os
import threading
import time
from concurrent.futures import Future
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import crossbuf

from .._feeds import Disconnected, Frame, Subscriber, names, subscribe
from .._feeds.connection import Connection, Deadline
from . import needs, pictures
from .arrays import read_frame
from .look import Look
from .values import HostValues

_FRAME_SECONDS = 1 / 60
_RETRY_SECONDS = 0.25
# The window takes its size from the first frame, if that comes in time.
_FIRST_FRAME_SECONDS = 0.5
# Drawing in software, or laying out a large batch, could take the processor away from the publisher. So the
# window skips frames to stay within this share of it.
_SHARE_OF_CORES = 1 / 8
_LONGEST_PAUSE = 1.0


class NoWindow(crossbuf.Unsupported):
    """The window could not be opened, whatever the feed."""


class Request(NamedTuple):
    name: str
    # Options of `Look`. They replace those that the publisher gave to `show`.
    options: dict[str, Any]
    field: str | None = None

    def look(self, frame: Frame) -> Look | None:
        """`None` if the publisher's options cannot be read just now."""
        look = Look.of_note(names.note(self.name))
        if look and look.axes is not None and len(look.axes) != len(frame.shape) + bool(frame.dtype.names):
            # They are already those of the next frame.
            look = look.changed(axes=None)
        return look and look.changed(**self.options)


def save_frame(request: Request, path: Path, timeout: float) -> list[str]:
    """Gives what a window's status line would say: the counts of NaN and inf, and what is left out."""
    needs.check_packages("PIL")
    from .stills import full_png

    with subscribe(request.name) as feed, feed.next(timeout) as frame:
        look = request.look(frame) or Look(**request.options)
        array, omissions = read_frame(frame, request.field)
    values = HostValues(array, look.axes)
    values.omissions += omissions
    path.write_bytes(full_png(values, values.range_for(look), look.colormap))
    return values.remarks()


def _knock(name: str, delay: float) -> "Future[None]":
    """Done once the publisher has answered, or failed to. `subscribe` would freeze the window so long."""
    answer: Future[None] = Future()

    def ask() -> None:
        time.sleep(delay)
        try:
            Connection(name, Deadline(0)).close()
            answer.set_result(None)
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=ask, daemon=True).start()
    return answer


class _Watcher:
    def __init__(self, request: Request, outlast_publisher: bool) -> None:
        from .view import View

        self.view = View(request.name, Look(**request.options))
        self._request, self._outlast_publisher = request, outlast_publisher
        # The feed that frames come from, and the one whose frame is on screen, which may have ended.
        self._feed: Subscriber | None = None
        self._shown: tuple[Subscriber, Frame] | None = None
        self._home = "opengl"
        self._answer = _knock(request.name, 0)
        self._was_attached = False
        self._say("Waiting for the publisher")

    @property
    def has_frame(self) -> bool:
        return self._shown is not None

    def _say(self, status: str) -> None:
        if status != self.view.status:
            self.view.status, self.view.controls.changed = status, True

    def fetch(self) -> None:
        """Take the newest frame, if there is one."""
        try:
            if self._feed is None and self._answer.done():
                self._answer.result()
                self._feed = subscribe(self._request.name, home=self._home)
                self._was_attached = True
                self._say("" if self._shown else "Waiting for a frame")
            if self._feed is not None:
                self._follow(self._feed)
        except crossbuf.Unsupported as error:
            # The frames may be too large for a texture. The host takes any that the publisher can send.
            if self._home == "cpu" and not self._was_attached:
                raise
            self._detach(str(error) if self._home == "cpu" else self.view.status)
            self._home = "cpu"
        except TimeoutError as error:
            self._detach(str(error))
        except Disconnected:
            if not (self._outlast_publisher and self._was_attached):
                raise
            self._detach("The publisher has gone")
            self._home = "opengl"

    def _follow(self, feed: Subscriber) -> None:
        connected, frame = feed.connected, feed.latest()
        if frame is not None and (self._shown is None or frame is not self._shown[1]):
            self._show(feed, frame)
        if not connected:
            raise Disconnected

    def _show(self, feed: Subscriber, frame: Frame) -> None:
        view = self.view
        view.set_look(self._request.look(frame) or view.look)
        try:
            picture = pictures.of_frame(frame, view.look.axes, self._request.field, view.canvas)
            self._say("")
        except (TypeError, ValueError) as error:
            picture = None
            self._say(str(error))
        view.set_picture(picture, frame.index, frame.time, feed.route.name)
        before, self._shown = self._shown, (feed, frame)
        if before and before[0] is not feed:
            before[0].close()

    def _detach(self, status: str) -> None:
        feed, self._feed = self._feed, None
        if self._shown and self._shown[1].closed:
            self.view.set_picture(None)
        if feed is not None and not (self._shown and self._shown[0] is feed):
            feed.close()
        self._answer = _knock(self._request.name, _RETRY_SECONDS)
        self._say(status)

    def close(self) -> None:
        for feed in filter(None, (self._feed, self._shown and self._shown[0])):
            feed.close()


def watch(request: Request, *, outlast_publisher: bool) -> None:
    """Until the window is closed. Outlasting a publisher, it keeps its last frame and awaits the next one."""
    try:
        needs.check_window()
        watcher = _Watcher(request, outlast_publisher)
    except crossbuf.Unsupported as error:
        raise NoWindow(str(error)) from None
    view, reveal_at = watcher.view, time.monotonic() + _FIRST_FRAME_SECONDS
    fetch_at, cores = 0.0, (os.cpu_count() or 1) * _SHARE_OF_CORES
    with closing(view), view.screen.current(), closing(watcher):
        while not view.screen.dismissed:
            started = time.monotonic()
            fetching, used = started >= fetch_at and not view.controls.paused, time.process_time()
            if fetching:
                watcher.fetch()
            if watcher.has_frame or started > reveal_at:
                view.refresh()
            if fetching:
                fetch_at = started + min((time.process_time() - used) / cores, _LONGEST_PAUSE)
            time.sleep(max(started + _FRAME_SECONDS - time.monotonic(), 0))
            view.screen.take_events()

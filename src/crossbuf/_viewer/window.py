"""`Window`."""

import operator
import os
import threading
import time
import weakref
from typing import TYPE_CHECKING, Any, Literal, Self

import crossbuf

from . import needs, pictures
from .arrays import Source
from .files import write_png
from .look import Look

if TYPE_CHECKING:
    from .view import View

# The views of windows that were dropped without being closed.
_dropped: list["View"] = []


def _drop(view: "View", owner: tuple[int, int]) -> None:
    """A finalizer can run on any thread, and inside any driver call, so the next window's call closes it."""
    if owner[0] == os.getpid():
        _dropped.append(view)
        if owner[1] == threading.get_ident():
            view.screen.hide()


def _close_dropped() -> None:
    while _dropped:
        _dropped.pop().close()


class Window:
    """The viewer, inside your own loop. It responds only during its calls, which belong on the main thread.

    Each call leaves your own OpenGL context current.

    Args:
        title: The start of its title.
        size: Its width and height; by default they suit the first array.
        value_range: As for `show`, like `colormap`, `axes` and `normalize`.

    Raises:
        Unsupported: There is no display, or the `viewer` extra is not installed.
    """

    def __init__(
        self,
        title: str = "crossbuf",
        *,
        size: tuple[int, int] | None = None,
        value_range: tuple[float, float] | None = None,
        colormap: str = "viridis",
        axes: str | None = None,
        normalize: Literal["tile"] | None = None,
    ) -> None:
        look = Look(value_range, colormap, axes, normalize)
        if not isinstance(title, str):
            raise TypeError(f"A title is a str, not {type(title).__name__}.")
        if size is not None and not (len(size) == 2 and all(0 < operator.index(n) < 1 << 15 for n in size)):
            raise ValueError(f"size is a width and a height in pixels, not {size!r}.")
        needs.check_window()
        from .view import View

        _close_dropped()
        self._view = View(title, look, size and (int(size[0]), int(size[1])))
        self._finalizer = weakref.finalize(self, _drop, self._view, (os.getpid(), threading.get_ident()))
        self._finalizer.atexit = False
        self._closed = False
        self._count = 0

    @property
    def closed(self) -> bool:
        """Whether `close` was called, or the user has closed it."""
        return self._closed

    def show(self, array: Any) -> None:
        """Draw a copy of `array`, of any library and device, and `poll`. Closed or paused, it skips it."""
        view, index, self._count = self._view, self._count, self._count + 1
        if self._take_events():
            # A resource of the caller's OpenGL context can be read only while that is current.
            source = None if view.controls.paused else Source.of(array, view.look.axes)
            with view.screen.current():
                if source:
                    picture, route = pictures.of_source(source, view.canvas)
                    view.set_picture(picture, index, time.time(), route)
                view.refresh()

    def poll(self) -> None:
        """Respond to the user, and to a request to close. It does not wait."""
        if self._take_events():
            with self._view.screen.current():
                self._view.refresh()

    def _take_events(self) -> bool:
        _close_dropped()
        if not self._closed:
            self._view.screen.take_events()
            if self._view.screen.dismissed:
                self.close()
        return not self._closed

    def wait(self) -> None:
        """Respond to the user until the window is closed."""
        while not self._closed:
            self.poll()
            time.sleep(1 / 60)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the array on show as a PNG, in the current colours, with a pixel for each element."""
        if self._closed or not self._view.screen.exists:
            raise crossbuf.StateError("The window is closed.")
        with self._view.screen.current():
            png = self._view.png()
        if png is None:
            raise crossbuf.StateError("The window has not shown anything yet.")
        write_png(path, png)

    def close(self) -> None:
        """Closing twice is harmless."""
        if not self._closed:
            self._closed = True
            self._finalizer.detach()
            self._view.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

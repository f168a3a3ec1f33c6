"""The view that `show`, `Window` and `crossbuf view` have in common."""

import itertools
import re
import time
from collections import deque
from contextlib import ExitStack

from . import status
from .colours import Range
from .controls import HELP, Controls
from .look import Look
from .pictures import Canvas, Picture
from .renderer import Renderer
from .screen import Screen
from .stills import full_png
from .survey import Counts

_FIRST_SIZE = (640, 480)
_NOTE_SECONDS = 4.0
_RATE_SECONDS = 2.0
# The hidden windows of closed views, for later ones. A new OpenGL context takes a tenth of a second, and what
# Python knew of a destroyed one stays in memory until the garbage collector runs.
_spares: list[tuple[Screen, Renderer]] = []
_MOST_SPARES = 4


def _open_screen(title: str, size: tuple[int, int]) -> tuple[Screen, Renderer]:
    while _spares:
        screen, renderer = _spares.pop()
        if screen.exists:
            screen.reset(title, size)
            return screen, renderer
    screen = Screen(title, size)
    with ExitStack() as undo:
        undo.callback(screen.close)
        with screen.current():
            renderer = Renderer()
        undo.pop_all()
    return screen, renderer


class _Rate:
    """Frames a second, counting those that were not shown. It is 0 once they stop."""

    def __init__(self) -> None:
        self._frames: deque[tuple[int, float]] = deque()

    def count(self, index: int, when: float) -> None:
        frames = self._frames
        if frames and index <= frames[-1][0]:
            frames.clear()
        frames.append((index, when))
        while len(frames) > 2 and when - frames[0][1] > _RATE_SECONDS:
            frames.popleft()

    def __str__(self) -> str:
        rate = 0.0
        if len(self._frames) > 1:
            (first, start), (last, end) = self._frames[0], self._frames[-1]
            if end > start and time.time() - end < 2 * (end - start) / (last - first) + 1:
                rate = (last - first) / (end - start)
        return f"{rate:.{1 if 0 < rate < 10 else 0}f} fps"


class View:
    """Call `set_picture`, `refresh` and `png` with the screen current."""

    def __init__(self, name: str, look: Look, size: tuple[int, int] | None = None) -> None:
        self.screen, self._renderer = _open_screen(name, size or _FIRST_SIZE)
        self.controls = Controls(self.screen, look.colormap)
        self.screen.listener = self.controls.handle
        self.canvas = Canvas(self._renderer.survey)
        # Shown in the title, such as why there are no frames.
        self.status = ""
        self._name, self.look = name, look
        self._sized, self._hidden = size is not None, True
        self._picture: Picture | None = None
        self._index, self._route, self._rate = 0, "", _Rate()
        # The key turns a fixed range into an automatic one, and freezes an automatic one.
        self._switched = False
        self._frozen: Range | None = None
        self._note, self._note_ends = "", 0.0
        self._under_cursor = ""
        self._title_due = 0.0

    def set_look(self, look: Look) -> None:
        """The user's choice of colours lasts until `look` names other ones."""
        if look.colormap != self.look.colormap:
            self.controls.colormap = look.colormap
        self.look = look

    def set_picture(self, picture: Picture | None, index: int = 0, when: float = 0, route: str = "") -> None:
        self._picture, self.controls.changed = picture, True
        if picture:
            self._index, self._route = index, route
            self._rate.count(index, when)
            self.controls.camera.look_at(picture.grid.size)

    def _fixed_range(self, picture: Picture) -> Range | None:
        asked = self.look.fixed_range(picture.dtype)
        if self._switched:
            return None if asked else self._frozen
        return asked

    def _range(self, picture: Picture) -> Range | None:
        """`None` if each tile has its own."""
        return self._fixed_range(picture) or picture.own_range(self.look)

    def png(self) -> bytes | None:
        picture = self._picture
        return full_png(picture, self._range(picture), self.controls.colormap) if picture else None

    def _save_here(self) -> None:
        stem = re.sub(r"[^\w-]+", "_", self._name).strip("_-")[:50] or "frame"
        png = self.png() or b""
        for copy in itertools.count(1):
            path = f"{stem}-{self._index}{f'-{copy}' if copy > 1 else ''}.png"
            try:
                with open(path, "xb") as file:
                    file.write(png)
                self._note = f"Saved {path}"
            except FileExistsError:
                continue
            except OSError as error:
                self._note = f"Cannot save {path}: {error.strerror}"
            self._note_ends = time.monotonic() + _NOTE_SECONDS
            return

    def _reveal(self) -> None:
        size = None
        if self._picture and not self._sized:
            (width, height), (wide, high) = self._picture.grid.size, self.screen.largest_size()
            factor = min(max(1, min(960 // width, 720 // height)), wide / width, high / height)
            size = max(round(width * factor), 560), max(round(height * factor), 160) + self._bar_height()
        self.screen.reveal(size)
        self._hidden = False

    def _bar_height(self) -> int:
        return round(status.BAR_HEIGHT * self.screen.density())

    def refresh(self) -> None:
        """Act on the keys, and draw if anything has changed."""
        controls, picture, now = self.controls, self._picture, time.monotonic()
        if self._hidden:
            self._reveal()
        if picture and controls.wants_other_range:
            self._frozen = self._range(picture) or picture.survey.whole_range()
            self._switched = not self._switched
        if picture and controls.wants_save:
            self._save_here()
        controls.wants_save = controls.wants_other_range = False
        if self._note and now > self._note_ends:
            self._note, controls.changed = "", True
        if controls.changed:
            controls.changed = False
            self._draw()
        if now >= self._title_due:
            self._title_due = now + 0.2
            self.screen.set_title(self._title())

    def _title(self) -> str:
        parts = [self._name]
        if picture := self._picture:
            parts += [
                status.form_text(picture.shape, picture.dtype),
                f"frame {self._index}",
                "paused" if self.controls.paused else str(self._rate),
                self._route,
                *picture.remarks(),
            ]
        return "  |  ".join(filter(None, [*parts, self.status, self._under_cursor]))

    def _draw(self) -> None:
        controls, picture, renderer = self.controls, self._picture, self._renderer
        (width, height), bar = self.screen.pixels(), self._bar_height()
        controls.camera.room = width, max(height - bar, 1)
        self._under_cursor, settings, counts, omitted = "", "", Counts(), ""
        if picture:
            self._under_cursor = self._describe_cursor(picture)
            value_range, counts, grid = self._range(picture), picture.counts, picture.grid
            texture, sampled = picture.texture(value_range)
            renderer.picture(texture, sampled, controls.colormap, grid, counts, controls.camera, height)
            settings = status.colours_text(
                grid, value_range, bool(self._fixed_range(picture)), controls.colormap
            )
            settings += f"     {status.zoom_text(min(controls.camera.scale()))}"
            omitted = "     ".join(picture.omissions)
        else:
            renderer.clear((width, height))
        idle = "Paused" if controls.paused else self.status or omitted or "H: help"
        left = HELP if controls.helping else self._note or self._under_cursor or idle
        renderer.bar((width, bar), counts, left, settings)
        self.screen.present()

    def _describe_cursor(self, picture: Picture) -> str:
        cursor, camera = self.controls.cursor, self.controls.camera
        place = cursor and cursor[1] < camera.room[1] and picture.grid.locate(*camera.point_at(cursor))
        if not place:
            return ""
        values = picture.value(*place)
        text = ", ".join(f"{value:.6g}" if values.dtype.kind == "f" else str(value) for value in values)
        return f"{list(place[picture.grid.tiles == 1 :])} = {text}"

    def close(self) -> None:
        self.screen.hide()
        self._picture = None
        if not self.screen.exists:
            return
        try:
            with self.screen.current():
                self.canvas.close()
        finally:
            if len(_spares) < _MOST_SPARES:
                _spares.append((self.screen, self._renderer))
            else:
                self.screen.close()

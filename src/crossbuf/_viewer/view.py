"""The view that `show`, `Window` and `crossbuf view` have in common."""

import itertools
import re
import time
from collections import deque
from contextlib import ExitStack
from typing import Any

from .colours import Look, Range, save_png
from .controls import HELP, Controls
from .pictures import Canvas, Picture
from .renderer import Renderer
from .screen import Screen

_BAR_HEIGHT = 26
_FIRST_SIZE = (640, 480)
_NOTE_SECONDS = 4.0
_RATE_SECONDS = 2.0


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
    """Call `set_picture`, `refresh` and `save` with the screen current."""

    def __init__(self, name: str, look: Look, size: tuple[int, int] | None = None) -> None:
        self.screen = Screen(name, size or _FIRST_SIZE)
        with ExitStack() as undo:
            undo.callback(self.screen.close)
            with self.screen.current():
                self._renderer = Renderer()
            self.controls = Controls(self.screen, look)
            undo.pop_all()
        self.canvas = Canvas()
        # Shown in the title, such as why there are no frames.
        self.status = ""
        self._name, self._look = name, look
        self._sized, self._hidden = size is not None, True
        self._picture: Picture | None = None
        self._index, self._route, self._rate = 0, "", _Rate()
        # The key turns a fixed range into an automatic one, and freezes an automatic one.
        self._switched = False
        self._frozen: Range | None = None
        self._own_range: Range | None = None
        self._note, self._note_ends = "", 0.0
        self._under_cursor = ""
        self._title_due = 0.0

    def set_picture(self, picture: Picture | None, index: int = 0, when: float = 0, route: str = "") -> None:
        self._picture, self._own_range, self.controls.changed = picture, None, True
        if picture:
            self._index, self._route = index, route
            self._rate.count(index, when)
            self.controls.camera.look_at(picture.grid.size)

    def _fixed_range(self, picture: Picture) -> Range | None:
        asked = self._look.fixed_range(picture.dtype)
        if self._switched:
            return None if asked else self._frozen
        return asked

    def _range(self, picture: Picture) -> Range:
        if fixed := self._fixed_range(picture):
            return fixed
        self._own_range = self._own_range or picture.own_range(self._renderer)
        return self._own_range

    def save(self, file: Any) -> bool:
        if picture := self._picture:
            save_png(file, picture.grid, picture.tiles(), self._range(picture), self._look.colormap)
        return picture is not None

    def _save_here(self) -> None:
        stem = re.sub(r"[^\w-]+", "_", self._name).strip("_-")[:50] or "frame"
        for copy in itertools.count(1):
            path = f"{stem}-{self._index}{f'-{copy}' if copy > 1 else ''}.png"
            try:
                with open(path, "xb") as file:
                    self.save(file)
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
        return round(_BAR_HEIGHT * self.screen.density())

    def refresh(self) -> None:
        """Act on the keys, and draw if anything has changed."""
        controls, picture, now = self.controls, self._picture, time.monotonic()
        if self._hidden:
            self._reveal()
        if picture and controls.wants_other_range:
            self._frozen, self._switched = self._range(picture), not self._switched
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
            parts += [f"{' x '.join(map(str, picture.shape))} {picture.dtype}".strip()]
            parts += [
                f"frame {self._index}",
                "paused" if self.controls.paused else str(self._rate),
                self._route,
            ]
        return "  |  ".join(filter(None, [*parts, self.status, self._under_cursor]))

    def _draw(self) -> None:
        controls, picture, renderer = self.controls, self._picture, self._renderer
        (width, height), bar = self.screen.pixels(), self._bar_height()
        controls.camera.room = width, max(height - bar, 1)
        self._under_cursor, settings = "", ""
        if picture:
            self._under_cursor = self._describe_cursor(picture)
            low, high = value_range = self._range(picture)
            texture, sampled = picture.texture(value_range)
            renderer.picture(texture, sampled, self._look.colormap, picture.grid, controls.camera, height)
            parts = [f"{'fixed' if self._fixed_range(picture) else 'auto'} {low:.4g} to {high:.4g}"]
            parts += [self._look.colormap] * (picture.grid.channels == 1)
            settings = "     ".join([*parts, f"{min(controls.camera.scale()):.0%}"])
        else:
            renderer.clear((width, height))
        idle = "Paused" if controls.paused else self.status or "H: help"
        left = HELP if controls.helping else self._note or self._under_cursor or idle
        renderer.bar((width, bar), left, settings)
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
        try:
            with self.screen.current():
                self.canvas.close()
        finally:
            self.screen.close()

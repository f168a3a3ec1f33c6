"""Keys and the mouse. They only change this state, since the caller's own event loop may deliver them."""

from collections.abc import Callable
from typing import Any

import glfw

from .camera import Camera
from .colours import COLORMAPS
from .screen import Screen

HELP = "Wheel: zoom   Drag: pan   F: fit   A: range   C: colours   Space: pause   S: save   Q: close"
_STEP = 1.25
_ARROWS = {glfw.KEY_LEFT: (1, 0), glfw.KEY_RIGHT: (-1, 0), glfw.KEY_UP: (0, 1), glfw.KEY_DOWN: (0, -1)}


class Controls:
    def __init__(self, screen: Screen, colormap: str) -> None:
        self.camera = Camera()
        self.colormap = colormap
        self.cursor: tuple[float, float] | None = None
        self.paused = self.helping = False
        # For the view to act on, and clear.
        self.changed = True
        self.wants_save = self.wants_other_range = False
        self._screen = screen

    def handle(self, kind: str, *event: Any) -> None:
        """Take one of a screen's events."""
        self.changed = True
        handlers: dict[str, Callable[..., None]] = {
            "char": self._typed,
            "key": self._key,
            "scroll": self._scrolled,
            "cursor_pos": self._moved,
            "cursor_enter": self._crossed,
        }
        if kind in handlers:
            handlers[kind](*event)

    def _typed(self, code: int) -> None:
        match chr(code).lower():
            case " ":
                self.paused = not self.paused
            case "a":
                self.wants_other_range = not self.wants_other_range
            case "c":
                names = list(COLORMAPS)
                self.colormap = names[(names.index(self.colormap) + 1) % len(names)]
            case "f" | "0":
                self.camera.fit()
            case "1":
                self.camera.zoom(1 / min(self.camera.scale()))
            case "+" | "=":
                self.camera.zoom(_STEP)
            case "-":
                self.camera.zoom(1 / _STEP)
            case "s":
                self.wants_save = True
            case "h" | "?":
                self.helping = not self.helping
            case "q":
                glfw.set_window_should_close(self._screen.handle, True)

    def _key(self, key: int, _scancode: int, action: int, _modifiers: int) -> None:
        if action != glfw.RELEASE and key == glfw.KEY_ESCAPE:
            self._typed(ord("q"))
        elif action != glfw.RELEASE and key in _ARROWS:
            self.camera.pan(*(48 * part for part in _ARROWS[key]))

    def _scrolled(self, _across: float, up: float) -> None:
        self.camera.zoom(_STEP ** min(max(up, -20), 20), self.cursor)

    def _moved(self, x: float, y: float) -> None:
        before, self.cursor = self.cursor, self._screen.to_pixels(x, y)
        if before and glfw.get_mouse_button(self._screen.handle, glfw.MOUSE_BUTTON_LEFT):
            self.camera.pan(self.cursor[0] - before[0], self.cursor[1] - before[1])

    def _crossed(self, entered: int) -> None:
        self.cursor = self._screen.to_pixels(*glfw.get_cursor_pos(self._screen.handle)) if entered else None

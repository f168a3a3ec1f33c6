"""A user at an X display: xdotool for hands, and screenshots for eyes."""

import subprocess
from contextlib import suppress

import numpy as np
from PIL import ImageGrab

from tests.feeds.rig import eventually

# The picture's part of the window, and the status bar below it.
WIDTH, HEIGHT, BAR = 400, 200, 26


def xdotool(*words):
    return subprocess.run(["xdotool", *map(str, words)], capture_output=True, text=True).stdout.strip()


class Desktop:
    def __init__(self, display):
        self.display = display

    def windows(self, title):
        return xdotool("search", "--onlyvisible", "--name", f"^{title}").split()

    def take(self, title):
        """Wait for a window, and put it at the top left, with the focus and without the pointer."""
        (self.window,) = eventually(lambda: self.windows(title))
        xdotool("windowmove", self.window, 0, 0, "windowsize", self.window, WIDTH, HEIGHT + BAR)
        xdotool("mousemove", 700, 500, "windowfocus", "--sync", self.window)

    def title(self):
        return xdotool("getwindowname", self.window)

    def reads(self, text):
        with suppress(AssertionError):
            eventually(lambda: text in self.title())
        assert text in self.title()

    def grab(self, top=0, bottom=HEIGHT):
        return np.asarray(ImageGrab.grab((0, top, WIDTH, bottom), xdisplay=self.display).convert("RGB"), int)

    def shows(self, colours):
        """Wait until the picture's part is a grid of these colours, going by the middle of each."""
        expected = np.asarray(colours)
        rows, columns = (
            ((np.arange(count) + 0.5) * side / count).astype(int)
            for count, side in zip(expected.shape, (HEIGHT, WIDTH), strict=False)
        )

        def found():
            return self.grab()[np.ix_(rows, columns)]

        with suppress(AssertionError):
            eventually(lambda: np.abs(found() - expected).max() <= 2)
        np.testing.assert_allclose(found(), expected, atol=2)

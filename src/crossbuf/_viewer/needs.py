"""What the viewer needs of its surroundings."""

import importlib.util
import os
import sys

import crossbuf

from .._core.errors import missing_extra


def check_packages(*modules: str) -> None:
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise missing_extra("pillow" if module == "PIL" else module, "viewer", "The viewer")


def check_window() -> None:
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        raise crossbuf.Unsupported("There is no display.")
    check_packages("glfw", "moderngl", "PIL")

"""What the viewer needs of its surroundings."""

import importlib.util
import os
import sys

import crossbuf

from .._core.errors import missing_extra


def has_package(module: str) -> bool:
    return importlib.util.find_spec(module) is not None


def check_packages(*modules: str) -> None:
    for module in modules:
        if not has_package(module):
            raise missing_extra("pillow" if module == "PIL" else module, "viewer", "The viewer")


def check_window() -> None:
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        raise crossbuf.Unsupported("There is no display: neither DISPLAY nor WAYLAND_DISPLAY is set.")
    check_packages("glfw", "moderngl", "PIL")

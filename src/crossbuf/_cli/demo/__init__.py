"""`crossbuf demo`: a spiral galaxy whose kernel writes the vertex buffer that OpenGL draws."""

import argparse
import importlib.util
import math
import re
from pathlib import Path

from ..._core.errors import missing_extra

_VIEWER_PACKAGES = {"moderngl": "moderngl", "glfw": "glfw", "PIL": "pillow"}


def _size(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([1-9][0-9]*)x([1-9][0-9]*)", text)
    if not match:
        raise argparse.ArgumentTypeError(f"a size looks like 1280x640, not {text!r}")
    return int(match[1]), int(match[2])


def _count(text: str) -> int:
    if not text.isdecimal() or not 1000 <= int(text) <= 50_000_000:
        raise argparse.ArgumentTypeError(f"give a whole number from 1000 to 50000000, not {text!r}")
    return int(text)


def _seconds(text: str) -> float:
    if not 0 <= float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"give zero or more seconds, not {text!r}")
    return float(text)


def _picture(text: str) -> Path:
    path = Path(text)
    if path.suffix.lower() != ".png" or path.is_dir() or not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"give a .png file in a folder that exists, not {text!r}")
    return path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", type=_picture, metavar="FILE.png", help="open no window, and save a picture")
    add("--device", help="cuda, hip, opencl or cpu, or numbered as in cuda:1 (default: the first that works)")
    add("--particles", type=_count, metavar="N", help="how many (default: fewer if the CPU draws them)")
    add("--size", type=_size, default="1280x640", metavar="WxH", help="in pixels (default: %(default)s)")
    add("--seconds", type=_seconds, default=2.0, help="how long to time each route (default: %(default)s)")


def run(arguments: argparse.Namespace) -> int:
    for module, package in _VIEWER_PACKAGES.items():
        if importlib.util.find_spec(module) is None:
            raise missing_extra(package, "viewer", "The demo")
    from .show import show

    return show(arguments)

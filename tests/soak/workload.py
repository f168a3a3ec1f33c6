"""Repeats one operation on one route, and measures what the process has more of afterwards."""

import gc
import mmap
import os
import sys
import time
from pathlib import Path

import moderngl
import numpy as np

import crossbuf
from crossbuf._routes.planner import forcing

# The home and the guest. CUDA is the stand-in, unless the machine has the driver.
ROUTES = {
    "direct": ("opencl", "opencl"),
    "mapped": ("opengl", "opencl"),
    "staged": ("opengl", "opencl"),
    "external": ("vulkan", "opengl"),
    "registered": ("opengl", "cuda"),
}
MODES = ("read", "readwrite", "overwrite")
SIZE = 4096


def _holdings():
    gc.collect()
    return {
        "driver objects": sum(crossbuf.stats().values()),
        "descriptors": len(os.listdir("/proc/self/fd")),
        "Python blocks": sys.getallocatedblocks(),
        "KiB": int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE >> 10,
    }


def growth(route: str, operation: str, rounds: int) -> dict[str, int]:
    """Over `rounds`, after a tenth as many to fill caches."""
    context = moderngl.create_standalone_context(backend="egl")
    home, guest = ROUTES[route]

    def create():
        made = crossbuf.buffer(SIZE, np.uint8, home=home, guests=[guest])
        assert made.route(guest).name == route
        return made

    def hand_over(turn, resource=None):
        with (resource or kept).access(guest, MODES[turn % 3]):
            pass

    def resize(turn):
        kept.resize(SIZE + turn % 100)
        hand_over(turn)

    def create_and_close(turn):
        with create() as resource:
            hand_over(turn, resource)

    step = {"hand-over": hand_over, "resize": resize, "create and close": create_and_close}[operation]
    with forcing(None if route == "direct" else route), create() as kept:
        for turn in range(rounds // 10):
            step(turn)
        before, start = _holdings(), time.monotonic()
        for turn in range(rounds):
            step(turn)
        grown = {name: count - before[name] for name, count in _holdings().items()}
        contents = np.arange(kept.nbytes).astype(np.uint8)
        kept.write(contents)
        hand_over(1)
        assert np.array_equal(kept.read(), contents)
    context.release()
    return grown | {"seconds": round(time.monotonic() - start)}

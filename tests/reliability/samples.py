"""Cases for checks that take too long to run on every pair, and what those checks count."""

import gc
import os
from collections import Counter

import crossbuf
from tests.support.stage import CASES, MAIN_ROWS, Case
from tests.support.table import ROWS


def _sample():
    for name in MAIN_ROWS:
        if name != "opengl":
            yield Case("opengl", name, "mutable-image")
            yield Case(name, "opengl")
    yield from (Case("opengl", "cpu", "mutable-buffer"), Case("opengl", "opencl"), Case("opencl", "cpu"))
    yield from (Case("cuda", "cuda-stream"), Case("cuda", "opencl"), Case("cpu", "cuda", "image", raw=True))
    for name, row in ROWS.items():
        if name.endswith("integrated"):
            yield Case("cpu", name)
        elif name == "vulkan-semaphores":
            yield from (Case(name, guest) for guest in row.only_with if not ROWS[guest].graphics)


# Every route of every API.
SAMPLE = [case for case in _sample() if case in CASES]
# Every route, and every driver that can be made to fail.
_FEW = [
    Case("opengl", "cpu", "mutable-buffer"),
    Case("opengl", "opencl"),
    Case("opengl", "opencl-gpu", "mutable-image"),
    Case("vulkan", "cuda"),
    Case("cpu", "cuda", "image", raw=True),
    Case("opengl", "hip", "mutable-buffer"),
]
FEW = [case for case in _FEW if case in CASES]
# The soak run sets this.
CHOSEN = {"few": FEW, "sample": SAMPLE, "all": CASES}[os.environ.get("CROSSBUF_TEST_PAIRS", "few")]


def holdings() -> Counter:
    """What a closed resource must have given back."""
    return Counter(crossbuf.stats(), descriptors=len(os.listdir("/proc/self/fd")))


def leaked_since(before: Counter, *, descriptors: bool = True) -> Counter:
    # The youngest generations first, as a full collection is slow.
    for generation in (None, 1, 2):
        if generation:
            gc.collect(generation)
        leaked = holdings() - before
        if not descriptors:
            del leaked["descriptors"]
        if not leaked:
            break
    return leaked

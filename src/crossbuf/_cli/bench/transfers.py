"""A converting `write` beside NumPy's recipe, and a batch beside single blocks."""

import tracemalloc
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import numpy as np

import crossbuf

from ..._apis.opengl import constants as c
from ..._apis.opengl.context import current
from ..clients import client_for
from ..clients.base import Host, pattern
from ..machine import Case, Record, api_of
from .measure import KIB, Benchmark, Effort, Frame, Goal, Machine, Work, compare, expect, figures
from .routes import slug

GROUP = "Everyday work"
_BATCH = 64
_WRITE_GOALS = {"cpu": Goal(3, faster=True), "opencl": Goal(10, faster=True)}


def benchmarks(machine: Machine, effort: Effort) -> Iterator[Benchmark]:
    frame = effort.frames[0]
    for case in machine.pairs:
        guest = api_of(case.guest)
        if api_of(case.home) != "opengl" or guest not in _WRITE_GOALS:
            continue
        source = "NumPy" if guest == "cpu" else case.guest
        work = f"{frame} channels-first float32 RGB `write` from {source}"
        yield Benchmark(
            f"convert/{slug(case)}", GROUP, work, partial(_conversion, case, frame), _WRITE_GOALS[guest]
        )
        if guest == "cpu":
            measure = partial(_temporaries, case, frame)
            yield Benchmark(f"temporaries/{slug(case)}", "Memory", f"Peak of a {work}", measure, Goal(0.25))
        else:
            work = f"{_BATCH} small buffers in one `access` from {case.guest}"
            yield Benchmark(f"batch/{slug(case)}", GROUP, work, partial(_batch, case), Goal(5, faster=True))


def planes_and_texels(frame: Frame) -> tuple[Host, Host]:
    """Channels-first RGB floats, some out of range, and the RGBA8 image that they make."""
    planes = np.random.default_rng(0).random((3, *frame), np.float32) * 1.2 - 0.1
    texels = np.full(frame.shape, 255, np.uint8)
    texels[..., :3] = np.rint(planes.clip(0, 1) * 255).transpose(1, 2, 0)
    return planes, texels


def _by_crossbuf(image: crossbuf.Image, array: Any) -> None:
    image.write(array)


def _by_recipe(image: crossbuf.Image, array: Any) -> None:
    planes = array if isinstance(array, np.ndarray) else array.get()
    pixels = np.ascontiguousarray((planes.transpose(1, 2, 0).clip(0, 1) * 255).astype(np.uint8))
    gl, (height, width, _) = current().gl, pixels.shape
    gl.BindTexture(c.TEXTURE_2D, image.native.id)
    gl.TexSubImage2D(c.TEXTURE_2D, 0, 0, 0, width, height, c.RGB, c.UNSIGNED_BYTE, pixels.ctypes.data)


@contextmanager
def _writing(
    case: Case, frame: Frame, write: Callable[[crossbuf.Image, Any], None], who: str
) -> Iterator[Work]:
    home, guest = map(client_for, case.devices())
    planes, texels = planes_and_texels(frame)
    with (
        crossbuf.image(frame.shape, "uint8", home=home.device, guests=[guest.device]) as image,
        guest.array(planes) as array,
    ):

        def work() -> None:
            write(image, array)
            home.finish()

        yield work
        # The recipe truncates, where crossbuf rounds.
        expect(home.fetch(image.native, texels), texels, who, tolerance=1)


def _conversion(case: Case, frame: Frame, effort: Effort) -> Record:
    recipe = "NumPy recipe" if api_of(case.guest) == "cpu" else "`get()` and NumPy recipe"
    writes = {"crossbuf": _by_crossbuf, recipe: _by_recipe}
    return compare(effort, {who: _writing(case, frame, write, who) for who, write in writes.items()})


def _temporaries(case: Case, frame: Frame, effort: Effort) -> Record:
    with _writing(case, frame, _by_crossbuf, "crossbuf") as work:
        work()
        tracemalloc.start()
        try:
            work()
            _, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    return figures({"crossbuf": [peak], "one frame": [frame.nbytes]}, "bytes")


@contextmanager
def _many_buffers(case: Case, together: bool) -> Iterator[Work]:
    home, guest = map(client_for, case.devices())
    with ExitStack() as stack:
        buffers = [stack.enter_context(case.resource((KIB,))) for _ in range(_BATCH)]

        def work(*contents: Host) -> None:
            if together:
                with crossbuf.access(buffers, guest.device) as arrays:
                    for array, data in zip(arrays, contents, strict=False):
                        guest.upload(array, data)
            else:
                for index, buffer in enumerate(buffers):
                    with buffer.access(guest.device) as array:
                        if contents:
                            guest.upload(array, contents[index])
            home.finish()

        yield work
        contents = [pattern(seed, (KIB,)) for seed in range(_BATCH)]
        work(*contents)
        for buffer, data in zip(buffers, contents, strict=True):
            expect(home.fetch(buffer.native, data), data, "the batch" if together else "a block")


def _batch(case: Case, effort: Effort) -> Record:
    return compare(
        effort, {"crossbuf": _many_buffers(case, True), f"{_BATCH} blocks": _many_buffers(case, False)}
    )

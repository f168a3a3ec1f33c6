"""A converting `write` and `read` beside NumPy's recipe, and a batch beside single blocks."""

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
from ..clients.base import BaseClient, Host, pattern
from ..machine import Case, Record, api_of
from .measure import KIB, Benchmark, Contender, Effort, Frame, Goal, Machine, Work, compare, expect, figures
from .routes import slug

GROUP = "Everyday work"
_BATCH = 64
HOST_GOAL = Goal(6, faster=True)
_WRITE_GOALS = {"cpu": HOST_GOAL, "opencl": Goal(10, faster=True), "cuda": Goal(30, faster=True)}
# Takes the image, the client of the array's device, and the array. A `read` returns the array that it filled.
_Transfer = Callable[[crossbuf.Image, BaseClient, Any], Any]


def benchmarks(machine: Machine, effort: Effort) -> Iterator[Benchmark]:
    frame = effort.frames[0]
    for case in machine.pairs:
        guest = api_of(case.guest)
        if api_of(case.home) != "opengl" or guest not in _WRITE_GOALS:
            continue
        source = "NumPy" if guest == "cpu" else case.guest
        work = f"{frame} channels-first float32 RGB `write` from {source}"
        yield Benchmark(
            f"convert/{slug(case)}",
            GROUP,
            work,
            partial(conversion, case, frame, "write"),
            _WRITE_GOALS[guest],
        )
        if guest == "cpu":
            reading = f"{frame} channels-first float32 RGB `read` into NumPy"
            measure = partial(conversion, case, frame, "read")
            yield Benchmark(f"convert-read/{slug(case)}", GROUP, reading, measure, HOST_GOAL)
            measure = partial(_temporaries, case, frame)
            yield Benchmark(f"temporaries/{slug(case)}", "Memory", f"Peak of a {work}", measure, Goal(0.25))
        elif guest == "opencl":
            work = f"{_BATCH} small buffers in one `access` from {case.guest}"
            yield Benchmark(f"batch/{slug(case)}", GROUP, work, partial(_batch, case), Goal(5, faster=True))


def planes_and_texels(frame: Frame) -> tuple[Host, Host]:
    """Channels-first RGB floats, some out of range, and the RGBA8 image that they make."""
    planes = np.random.default_rng(0).random((3, *frame), np.float32) * 1.2 - 0.1
    texels = np.full(frame.shape, 255, np.uint8)
    texels[..., :3] = np.rint(planes.clip(0, 1) * 255).transpose(1, 2, 0)
    return planes, texels


def _write(image: crossbuf.Image, guest: BaseClient, array: Any) -> None:
    image.write(array)


def _read(image: crossbuf.Image, guest: BaseClient, array: Any) -> Any:
    return image.read(array)


def _write_by_recipe(image: crossbuf.Image, guest: BaseClient, array: Any) -> None:
    height, width, _ = image.shape
    if guest.device.api == "cpu":
        planes = np.asarray(array)
    else:
        guest.download(array, planes := np.empty((3, height, width), np.float32))
    pixels = np.ascontiguousarray((planes.transpose(1, 2, 0).clip(0, 1) * 255).astype(np.uint8))
    gl = current().gl
    gl.BindTexture(c.TEXTURE_2D, image.native.id)
    gl.TexSubImage2D(c.TEXTURE_2D, 0, 0, 0, width, height, c.RGB, c.UNSIGNED_BYTE, pixels.ctypes.data)


def _read_by_recipe(image: crossbuf.Image, guest: BaseClient, array: Any) -> Any:
    gl, pixels = current().gl, np.empty(image.shape, np.uint8)
    gl.BindTexture(c.TEXTURE_2D, image.native.id)
    gl.GetTexImage(c.TEXTURE_2D, 0, c.RGBA, c.UNSIGNED_BYTE, pixels.ctypes.data)
    return np.ascontiguousarray(pixels.transpose(2, 0, 1)[:3], np.float32) / 255


def _unchanged(array: Any) -> Any:
    return array


@contextmanager
def _writing(
    case: Case, frame: Frame, write: _Transfer, who: str, wrap: Callable[[Any], Any] = _unchanged
) -> Iterator[Work]:
    home, guest = map(client_for, case.devices())
    planes, texels = planes_and_texels(frame)
    with (
        crossbuf.image(frame.shape, "uint8", home=home.device, guests=[guest.device]) as image,
        guest.array(planes) as made,
    ):
        array = wrap(made)

        def work() -> None:
            write(image, guest, array)
            home.finish()

        yield work
        # The recipe truncates, where crossbuf rounds.
        expect(home.fetch(image.native, texels), texels, who, tolerance=1)


@contextmanager
def _reading(
    case: Case, frame: Frame, read: _Transfer, who: str, wrap: Callable[[Any], Any]
) -> Iterator[Work]:
    """Into an array on the host."""
    home, guest = map(client_for, case.devices())
    texels = pattern(1, frame.shape)
    with crossbuf.image(frame.shape, "uint8", home=home.device, guests=[guest.device]) as image:
        home.upload(image.native, texels)
        work = partial(read, image, guest, wrap(np.zeros((3, *frame), np.float32)))
        yield work
        expect(np.asarray(work()), texels.transpose(2, 0, 1)[:3] / np.float32(255), who)


def conversion(
    case: Case, frame: Frame, call: str, effort: Effort, wrap: Callable[[Any], Any] = _unchanged
) -> Record:
    """`wrap` turns the device's array into that of another library."""
    recipe = "NumPy recipe" if api_of(case.guest) == "cpu" else "a download and the NumPy recipe"
    contender = _writing if call == "write" else _reading
    ours, theirs = (_write, _write_by_recipe) if call == "write" else (_read, _read_by_recipe)
    ways = {"crossbuf": ours, recipe: theirs}
    return compare(effort, {who: contender(case, frame, way, who, wrap) for who, way in ways.items()})


def _temporaries(case: Case, frame: Frame, effort: Effort) -> Record:
    return peak_beside_a_frame(_writing(case, frame, _write, "crossbuf"), frame)


def peak_beside_a_frame(contender: Contender, frame: Frame) -> Record:
    with contender as work:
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

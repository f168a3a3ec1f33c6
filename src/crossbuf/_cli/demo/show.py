"""Runs the demo: chooses a screen and a device, times two routes, and shows or saves the galaxy."""

import argparse
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import crossbuf

from ..._routes.planner import forcing
from . import galaxy, kernels, screens
from .renderer import Renderer

_STEP = 1 / 60
# The arms turn more slowly than the stars, in radians a second.
_PATTERN_SPEED = -0.04


@dataclass
class Simulation:
    particles: crossbuf.Buffer
    vertices: Any
    device: crossbuf.Device
    kernel: kernels.Kernel
    elapsed: float = 0.0

    def step(self, seconds: float = _STEP) -> None:
        with self.particles.access(self.device) as array:
            self.kernel(array, seconds)
        self.elapsed += seconds


class Demo:
    def __init__(self, screen: screens.Screen, spec: str | None, count: int) -> None:
        self._screen = screen
        self.device, self._kernel = _best_kernel() if spec is None else kernels.build(spec)
        self._galaxy = galaxy.create(count)
        self._renderer = Renderer(screen.gl, self._galaxy.looks)

    @contextmanager
    def simulation(self) -> Iterator[Simulation]:
        start = self._galaxy.particles
        with crossbuf.buffer(start.shape, start.dtype, home="opengl", guests=[self.device]) as particles:
            particles.write(start)
            vertices = self._renderer.vertices(particles.native.id, particles.nbytes)
            try:
                yield Simulation(particles, vertices, self.device, self._kernel)
            finally:
                vertices.release()

    def frame(self, simulation: Simulation, seconds: float = _STEP) -> None:
        simulation.step(seconds)
        self._renderer.draw(simulation.vertices, _PATTERN_SPEED * simulation.elapsed, self._screen.target())
        self._screen.present()

    def print_rates(self, seconds: float) -> None:
        with self.simulation() as simulation:
            name = simulation.particles.route(self.device).name
            frames = _rate(lambda: self.frame(simulation), simulation, seconds / 2)
            steps = _rate(simulation.step, simulation, seconds / 2)
        print(f"{name:<11}{frames:8.1f} frames/s {steps:9.1f} steps/s without drawing", flush=True)


def _rate(work: Callable[[], None], simulation: Simulation, seconds: float) -> float:
    def now_that_all_is_done() -> float:
        simulation.particles.read(region=slice(0, 1))
        return time.perf_counter()

    # The first call compiles.
    work()
    start, count = now_that_all_is_done(), 0
    while not count or time.perf_counter() - start < seconds:
        work()
        count += 1
    return count / (now_that_all_is_done() - start)


def _best_kernel() -> tuple[crossbuf.Device, kernels.Kernel]:
    *better, last = kernels.BUILDERS
    for name in better:
        try:
            return kernels.build(name)
        except crossbuf.Error as error:
            print(f"Not on {name}: {error}")
    return kernels.build(last)


def _compute_gpu(spec: str | None) -> crossbuf.Device | None:
    """The CUDA or HIP device to draw on. OpenCL is opened after OpenGL, and follows it."""
    for name in [spec] if spec else kernels.BUILDERS:
        if name.partition(":")[0] in ("cuda", "hip"):
            with suppress(crossbuf.Error, ValueError):
                return crossbuf.device(name)
    return None


def _open_screen(scope: ExitStack, arguments: argparse.Namespace) -> screens.Screen:
    if arguments.out is None:
        try:
            return scope.enter_context(screens.window(arguments.size))
        except crossbuf.Unsupported as error:
            print(f"No window, so drawing offscreen: {error}")
    return scope.enter_context(screens.offscreen(arguments.size, _compute_gpu(arguments.device)))


def _play(demo: Demo, simulation: Simulation, window: screens.Window) -> None:
    print("Press Escape or close the window to stop.", flush=True)
    window.keep_to_refresh_rate(True)
    now = time.perf_counter()
    while not window.dismissed():
        before, now = now, time.perf_counter()
        demo.frame(simulation, now - before)


def show(arguments: argparse.Namespace) -> int:
    with ExitStack() as scope:
        screen = _open_screen(scope, arguments)
        count = arguments.particles or (200_000 if crossbuf.device("opengl").software else 1_000_000)
        demo = Demo(screen, arguments.device, count)
        simulation = scope.enter_context(demo.simulation())
        route = simulation.particles.route(demo.device)
        print(f"Simulating {count:,} particles with {demo.device.api} on {demo.device.name}")
        print(f"Drawing them with opengl on {simulation.particles.home.name}")
        print(f"\nRoute {route}\n", flush=True)
        demo.print_rates(arguments.seconds)
        if route.name != "staged":
            with forcing("staged"):
                demo.print_rates(arguments.seconds)
        print()

        if isinstance(screen, screens.Window):
            _play(demo, simulation, screen)
            return 0
        demo.frame(simulation)
        path = arguments.out or Path("frame.png")
        try:
            screen.save(path)
        except OSError as error:
            raise crossbuf.Error(f"The picture could not be saved: {error}") from error
        print(f"Saved {path}")
    return 0

"""Hand-overs of a connected wgpu device's buffers."""

from collections.abc import Iterator
from functools import partial

from ..machine import api_of
from .measure import Benchmark, Effort, Goal, Machine, size_text
from .routes import against_staged, slug, title
from .scaling import flat


def benchmarks(machine: Machine, effort: Effort) -> Iterator[Benchmark]:
    size = effort.sizes[-1]
    for case in machine.from_wgpu:
        yield Benchmark(
            f"against-staged/{slug(case)}",
            "wgpu beside the staged route",
            f"{title(case)}, {size_text(size)}",
            partial(against_staged, case, size),
            Goal(30 if api_of(case.guest) in ("cpu", "vulkan") else 100, faster=True),
        )
        yield flat(case, effort.large)

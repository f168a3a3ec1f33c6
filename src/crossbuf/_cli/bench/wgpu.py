"""Hand-overs of a connected wgpu device's buffers."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import crossbuf

from ..machine import Case, Record
from .measure import Benchmark, Effort, Goal, Machine, compare, size_text
from .routes import against_staged, hand_over, slug, title
from .scaling import flat

_GROUP = "wgpu beside the staged route"


def benchmarks(machine: Machine, effort: Effort) -> Iterator[Benchmark]:
    size = effort.sizes[-1]
    for case in machine.from_wgpu:
        work = f"{title(case)}, {size_text(size)}"
        for name, measure, bound in (
            ("unconnected", _against_unconnected, 100),
            ("staged", against_staged, 30),
        ):
            yield Benchmark(
                f"against-{name}/{slug(case)}",
                _GROUP,
                work,
                partial(measure, case, size),
                Goal(bound, faster=True),
            )
        yield flat(case, effort.large)


class _Unconnected(Case):
    """The same device as a program has it that never calls `connect_wgpu`."""

    def devices(self) -> tuple[crossbuf.Device, crossbuf.Device]:
        from ..._apis.wgpu.context import StagedContext

        home, guest = super().devices()
        connected: Any = home._context
        return crossbuf.Device(StagedContext(connected.gpu_device, "it is not connected"), None), guest


def _against_unconnected(case: Case, size: int, effort: Effort) -> Record:
    unconnected = _Unconnected(case.home, case.guest, "staged")
    return compare(
        effort, {"crossbuf": hand_over(case, size), "without connect_wgpu": hand_over(unconnected, size)}
    )

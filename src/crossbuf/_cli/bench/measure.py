"""What a benchmark is, and how its contenders are timed and checked."""

import os
import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

import crossbuf

from ..clients.base import Host
from ..machine import Case, Record
from ..worker import Mismatch

Work = Callable[[], object]
# Sets up, yields the work to time, and checks what that work delivers.
Contender = AbstractContextManager[Work]

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
_DESCRIPTORS = Path("/proc/self/fd")
_MEMORY_STATUS = Path("/proc/self/smaps_rollup")


class Frame(NamedTuple):
    height: int
    width: int

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.height, self.width, 4

    @property
    def nbytes(self) -> int:
        return self.height * self.width * 4

    def __str__(self) -> str:
        return {1080: "1080p", 2160: "4K"}.get(self.height, f"{self.width}x{self.height}")


HD, UHD = Frame(1080, 1920), Frame(2160, 3840)


class Effort(NamedTuple):
    sizes: tuple[int, ...]
    frames: tuple[Frame, Frame]
    large: int
    largest: int
    memory_size: int
    # Of hand-overs, and of live resources.
    many: int
    batches: int
    batch_seconds: float
    # The samples taken of work that needs seconds for each.
    rounds: int


FULL = Effort((KIB, 64 * KIB, MIB, UHD.nbytes), (HD, UHD), 256 * MIB, GIB, 64 * MIB, 10_000, 15, 0.012, 3)
QUICK = Effort((KIB, MIB), (Frame(36, 64), Frame(72, 128)), 2 * MIB, 4 * MIB, 4 * MIB, 100, 3, 0.001, 1)


class Goal(NamedTuple):
    """At most `bound` times the peer's cost or, if `faster`, at least `bound` times its speed."""

    bound: float
    faster: bool = False


class Benchmark(NamedTuple):
    """`measure` runs in the worker, takes the `Effort`, and returns `figures`."""

    name: str
    group: str
    work: str
    measure: Callable[[Effort], Record]
    goal: Goal | None = None
    # Whether it needs a new process, which has no freed memory to reuse.
    fresh: bool = False

    def __str__(self) -> str:
        return self.name


class Machine(NamedTuple):
    """What there is to measure: each route that works, and each pair, left to the planner."""

    routes: Mapping[Case, Record]
    pairs: list[Case]
    # The zero-copy routes that have wgpu as their home, which the other two leave out.
    from_wgpu: Sequence[Case] = ()


Catalogue = Callable[[Machine, Effort], Iterable[Benchmark]]


def size_text(nbytes: float) -> str:
    if nbytes == UHD.nbytes:
        return "4K RGBA8"
    unit, name = (GIB, "GiB") if nbytes >= GIB else (MIB, "MiB") if nbytes >= MIB else (KIB, "KiB")
    return f"{nbytes / unit:.4g} {name}"


def figures(samples: Mapping[str, Iterable[float]], unit: str = "seconds") -> Record:
    """The median and quartiles of each contender. The first is judged against the best of the others."""
    quartiles = {
        name: dict(
            zip(("q1", "median", "q3"), np.percentile(list(values), (25, 50, 75)).tolist(), strict=True)
        )
        for name, values in samples.items()
    }
    return {"unit": unit, "figures": quartiles}


def seconds_each(work: Work, repeats: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        work()
    return (time.perf_counter() - start) / repeats


def take_turns(samplers: Mapping[str, Callable[[], float]], rounds: int) -> Record:
    """One sample of each, round after round, so that noise hits all alike."""
    samples: dict[str, list[float]] = {name: [] for name in samplers}
    for _ in range(rounds):
        for name, sample in samplers.items():
            samples[name].append(sample())
    return figures(samples)


def batch(work: Work, effort: Effort) -> Callable[[], float]:
    """Warm `work` up, and return what times one batch of it."""
    warm = min(seconds_each(work) for _ in range(3))
    return partial(seconds_each, work, max(1, round(effort.batch_seconds / warm)))


def alternate(contenders: Mapping[str, Work], effort: Effort) -> Record:
    return take_turns({name: batch(work, effort) for name, work in contenders.items()}, effort.batches)


def compare(effort: Effort, contenders: Mapping[str, Contender]) -> Record:
    """Time the first contender beside those of the others that this machine has."""
    (ours, first), *peers = contenders.items()
    absent = {}
    with ExitStack() as stack:
        present = {ours: stack.enter_context(first)}
        for name, peer in peers:
            try:
                present[name] = stack.enter_context(peer)
            except ModuleNotFoundError as error:
                absent[name] = f"{error.name} is not installed"
            except crossbuf.Unsupported as error:
                absent[name] = str(error)
        if len(absent) == len(peers):
            raise crossbuf.Unsupported("; ".join(absent.values()))
        return alternate(present, effort) | {"absent": absent}


def expect(found: Host, expected: Host, who: str, tolerance: float = 0) -> None:
    close = np.allclose(found, expected, 0, tolerance) if tolerance else np.array_equal(found, expected)
    if not close:
        raise Mismatch(f"{who} delivered the wrong bytes")


def resident() -> int:
    """The process's bytes of memory, not counting files. Pages that two APIs each map count once."""
    status = _MEMORY_STATUS.read_text() if _MEMORY_STATUS.exists() else ""
    sizes = re.findall(r"^Pss_(?:Anon|Shmem): +(\d+) kB", status, re.MULTILINE)
    if not sizes:
        raise crossbuf.Unsupported("this system does not give a process's memory by kind")
    return sum(map(int, sizes)) * KIB


def descriptors() -> int:
    if not _DESCRIPTORS.exists():
        raise crossbuf.Unsupported("this system does not list a process's descriptors")
    return len(os.listdir(_DESCRIPTORS))

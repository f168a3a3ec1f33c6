"""How time and memory grow with a resource's size, with the number of resources, and with use."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

import numpy as np

import crossbuf

from ..clients import client_for
from ..clients.base import pattern
from ..machine import Case, Record, api_of
from .measure import (
    KIB,
    Benchmark,
    Effort,
    Goal,
    Machine,
    Work,
    batch,
    compare,
    descriptors,
    expect,
    figures,
    resident,
    seconds_each,
    size_text,
    take_turns,
)
from .routes import hand_over, slug, title

TIME, MEMORY = "Scaling", "Memory"
_FLAT = Goal(1.5)
# How many times smaller the peer is, where a cost should be in proportion. Both sizes outgrow the caches.
_PROPORTION = 8


def benchmarks(machine: Machine, effort: Effort) -> Iterator[Benchmark]:
    shared = [case for case, route in machine.routes.items() if route["copies"] == 0]
    for case in shared:
        yield flat(case, effort.large)
    # The rest takes seconds each, so one pair stands for a home: a compute API's, if there is one.
    chosen = {case.home: case for case in sorted(shared, key=lambda case: api_of(case.guest) == "opencl")}
    for case in chosen.values():
        yield from _memory(case, effort)
    for case in list(chosen.values())[:1]:
        yield from _extremes(case, effort)
    for home in dict.fromkeys(case.home for case in machine.pairs if api_of(case.home) == "vulkan"):
        rounds = effort.many // 5
        for what, gauge, unit, goal in (
            ("memory", resident, "bytes", Goal(1.02)),
            ("descriptors", descriptors, "count", Goal(1)),
        ):
            work = f"{home}, the process's {what} after {rounds:,} of create, export, import and close"
            measure = partial(_exports, home, rounds, gauge, unit)
            yield Benchmark(f"exports/{home}/{what}", MEMORY, work, measure, goal, fresh=unit == "bytes")


def flat(case: Case, size: int) -> Benchmark:
    work = f"{title(case)}, hand-over of {size_text(size)}"
    return Benchmark(f"size/{slug(case)}/{size}", TIME, work, partial(_against_small, case, size), _FLAT)


def _footprint(case: Case, size: int) -> Benchmark:
    work, measure = f"{title(case)}, {size_text(size)}", partial(_taken, case, size)
    return Benchmark(f"memory/{slug(case)}/{size}", MEMORY, work, measure, Goal(1.05), fresh=True)


def _memory(case: Case, effort: Effort) -> Iterator[Benchmark]:
    yield _footprint(case, effort.memory_size)
    work = f"{title(case)}, {size_text(effort.memory_size)} after {effort.many:,} hand-overs"
    yield Benchmark(f"growth/{slug(case)}", MEMORY, work, partial(_growth, case), Goal(1.005), fresh=True)


def _extremes(case: Case, effort: Effort) -> Iterator[Benchmark]:
    if effort.largest != effort.memory_size:
        yield _footprint(case, effort.largest)
    yield flat(case, effort.largest)
    work = f"{case.home}, `write` of {size_text(effort.largest)} from NumPy"
    yield Benchmark(f"write-size/{case.home}", TIME, work, partial(_large_write, case), _FLAT)
    for name, group, what, measure in (
        ("hand-over", TIME, "hand-over", _crowded_hand_over),
        ("lifetime", TIME, "create and close, each", _crowded_lifetime),
        ("memory", MEMORY, "each of 1 KiB", _crowded_memory),
    ):
        work = f"{title(case)}, {effort.many:,} live resources: {what}"
        yield Benchmark(
            f"live/{slug(case)}/{name}", group, work, partial(measure, case), _FLAT, group == MEMORY
        )


def _against_small(case: Case, size: int, effort: Effort) -> Record:
    return compare(effort, {"crossbuf": hand_over(case, size), size_text(KIB): hand_over(case, KIB)})


@contextmanager
def _writes(case: Case, size: int, count: int) -> Iterator[Work]:
    home, data = client_for(case.devices()[0]), pattern(1, (size,))
    with crossbuf.buffer(size, "uint8", home=home.device) as buffer:

        def work() -> None:
            for _ in range(count):
                buffer.write(data)
            home.finish()

        yield work
        expect(home.fetch(buffer.native, data), data, "`write`")


def _large_write(case: Case, effort: Effort) -> Record:
    part = effort.largest // _PROPORTION
    contenders = {
        "crossbuf": _writes(case, effort.largest, 1),
        f"{_PROPORTION} of {size_text(part)}": _writes(case, part, _PROPORTION),
    }
    return compare(effort._replace(batches=effort.rounds), contenders)


@contextmanager
def _crowd(case: Case, count: int) -> Iterator[None]:
    guest = case.devices()[1]
    with ExitStack() as stack:
        for _ in range(count):
            with stack.enter_context(case.resource((KIB,))).access(guest):
                pass
        yield


def _crowded_hand_over(case: Case, effort: Effort) -> Record:
    with hand_over(case, KIB) as work:
        sample = batch(work, effort)

        def among(others: int) -> float:
            with _crowd(case, others):
                return float(np.median([sample() for _ in range(effort.batches)]))

        return take_turns(
            {"crossbuf": partial(among, effort.many - 1), "1 live": partial(among, 0)}, effort.rounds
        )


def _crowded_lifetime(case: Case, effort: Effort) -> Record:
    def lifetime(count: int) -> None:
        with _crowd(case, count):
            pass

    samplers: dict[str, Callable[[], float]] = {
        "crossbuf": lambda: seconds_each(partial(lifetime, effort.many)) / effort.many,
        "1 live": partial(seconds_each, partial(lifetime, 1), effort.many // 10),
    }
    lifetime(1)
    return take_turns(samplers, effort.rounds)


def _crowded_memory(case: Case, effort: Effort) -> Record:
    few = effort.many // 10
    # The first crowd uses up the memory that the process had freed.
    with _crowd(case, few):
        before = resident()
        with _crowd(case, few):
            early = (resident() - before) / few
            with _crowd(case, effort.many - 2 * few):
                overall = (resident() - before) / (effort.many - few)
    return figures({"crossbuf": [overall], f"{2 * few:,} live": [early]}, "bytes")


@contextmanager
def _filled(case: Case, size: int) -> Iterator[tuple[crossbuf.Buffer | crossbuf.Image, int]]:
    """A resource that both sides have filled, and the process's memory before it was made."""
    home, guest = map(client_for, case.devices())
    data = pattern(1, (size,))

    def fill(resource: crossbuf.Buffer | crossbuf.Image) -> None:
        home.upload(resource.native, data)
        with resource.access(guest.device) as lent:
            guest.upload(lent, data)
        home.finish()

    # A first resource pays for the drivers' set-up and the clients' own staging buffers.
    with case.resource(data.shape) as first:
        fill(first)
        before = resident()
        with case.resource(data.shape) as resource:
            fill(resource)
            yield resource, before


def _taken(case: Case, size: int, effort: Effort) -> Record:
    with _filled(case, size) as (_, before):
        return figures({"crossbuf": [resident() - before], "its size": [size]}, "bytes")


def _growth(case: Case, effort: Effort) -> Record:
    home, guest = case.devices()
    with _filled(case, effort.memory_size) as (resource, _):
        before = resident()
        for _ in range(effort.many):
            with resource.access(guest):
                pass
        client_for(home).finish()
        after = effort.memory_size + resident() - before
    return figures({"crossbuf": [after], "before": [effort.memory_size]}, "bytes")


def _exports(home: str, rounds: int, gauge: Callable[[], int], unit: str, effort: Effort) -> Record:
    def cycle(seed: int) -> None:
        data = pattern(seed, (KIB,))
        with (
            crossbuf.buffer(KIB, "uint8", home=home, exportable=True) as made,
            made.export() as handle,
            crossbuf.from_handle(handle, home=home) as imported,
        ):
            made.write(data)
            expect(imported.read(), data, "the import")

    for seed in range(rounds // 10):
        cycle(seed)
    before = gauge()
    for seed in range(rounds):
        cycle(seed)
    return figures({"crossbuf": [gauge()], "before": [before]}, unit)

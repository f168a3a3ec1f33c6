"""`crossbuf bench`: each route of each graphics home, beside the host round trip."""

import argparse
from collections.abc import Callable
from typing import NamedTuple

from rich.console import Console

from .. import machine, options, output
from ..machine import BROKEN, Case, Record
from ..worker import Setback, Worker
from . import measure
from .measure import FRAME_4K, KIB, MIB, Effort


class _Step(NamedTuple):
    case: Case
    section: str
    function: Callable[..., Record]
    sizes: tuple[int, ...] = ()

    def __str__(self) -> str:
        return f"{self.case}: {', '.join(map(_size, self.sizes)) or self.section}"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_common(parser, timeout=300)
    options.add_filters(parser)
    parser.add_argument("--quick", action="store_true", help="small sizes and short batches: rough figures")


def run(arguments: argparse.Namespace) -> int:
    effort = measure.QUICK if arguments.quick else measure.FULL
    with Worker(arguments.timeout) as worker:
        report = machine.survey(worker, "bench")
        report |= {"quick": arguments.quick, "timings": [], "scaling": [], "memory": [], "problems": []}
        graphics = [device["id"] for device in report["devices"] if device["graphics"]]
        cases = [
            case
            for case in options.chosen_cases(report, arguments)
            if arguments.home or case.home in graphics
        ]
        steps = [step for case in cases for step in _steps(worker, case, effort, report["problems"])]
        for step in output.tracked(steps):
            if step.function is measure.memory:
                # A fresh process has no freed memory to reuse.
                worker.stop()
            try:
                result = worker.call(step.function, step.case, effort, *step.sizes)
                report[step.section].append(step.case._asdict() | result)
            except Setback as setback:
                report["problems"].append({"step": str(step)} | setback.record())
    output.emit(report, arguments.json, _show)
    broken = machine.has_broken_api(report) or any(entry["status"] in BROKEN for entry in report["problems"])
    return int(broken or not report["timings"])


def _steps(worker: Worker, case: Case, effort: Effort, problems: list[Record]) -> list[_Step]:
    try:
        route = worker.call(machine.plan, case)
    except Setback as setback:
        if setback.status in BROKEN:
            problems.append({"step": str(case)} | setback.record())
        return []
    steps = [_Step(case, "timings", measure.against_round_trip, (size,)) for size in effort.sizes]
    if route["copies"] == 0:
        steps += [_Step(case, "scaling", measure.scaling), _Step(case, "memory", measure.memory)]
    return steps


def _size(nbytes: int) -> str:
    if nbytes == FRAME_4K:
        return "4K RGBA8"
    return f"{nbytes / MIB:.4g} MiB" if abs(nbytes) >= MIB else f"{nbytes / KIB:.4g} KiB"


def _time(times: Record) -> str:
    median = times["median"]
    amount = f"{median * 1e3:.1f} ms" if median >= 1e-3 else f"{median * 1e6:.1f} µs"
    return f"{amount} ±{(times['q3'] - times['q1']) / 2 / median:.0%}"


def _label(entry: Record) -> str:
    return f"{entry['home']} to {entry['guest']}, {entry['route']}"


def _show(console: Console, report: Record) -> None:
    for label in dict.fromkeys(map(_label, report["timings"])):
        timings, scaling, memory = (
            [entry for entry in report[section] if _label(entry) == label]
            for section in ("timings", "scaling", "memory")
        )
        table = output.table(label, "Size", "Hand-over", "Host round trip", "Times faster")
        for entry in timings:
            times = _time(entry["hand_over"]), _time(entry["round_trip"])
            table.add_row(_size(entry["bytes"]), *times, f"{entry['speedup']:,.2f}")
        console.print(table)
        for entry in scaling:
            console.print(
                f"  A hand-over of {_size(entry['large_bytes'])} costs {entry['ratio']:.2f} times one of "
                f"{_size(entry['small_bytes'])}."
            )
        for entry in memory:
            console.print(
                f"  {_size(entry['bytes'])} take {_size(entry['taken'])} of host memory; "
                f"{entry['hand_overs']:,} hand-overs add {_size(entry['growth'])}.\n"
            )
    for problem in report["problems"]:
        console.print(f"{problem['step']}:", output.status(problem["status"]), problem["detail"])
    if not report["timings"]:
        console.print("Nothing was timed: no such pair and route is here. `crossbuf doctor` says why.")
        return
    console.print(
        "Both bring a guest's bytes to the home, and are timed to completion. Times are medians of "
        "alternating batches, ± half the interquartile range."
    )
    if any(device["software"] and device["api"] != "cpu" for device in report["devices"]):
        console.print("Figures from software drivers say nothing about a GPU.")

"""`crossbuf bench`: each route beside the host round trip, and each claim of speed beside its peer."""

import argparse
from collections.abc import Sequence

from .. import machine, options, output
from ..machine import BROKEN, Record
from ..worker import Setback, Worker
from . import feeds, measure, results, routes, scaling, startup, transfers, wgpu
from .measure import Benchmark, Catalogue, Effort, Machine

CATALOGUES: tuple[Catalogue, ...] = (
    transfers.benchmarks,
    startup.benchmarks,
    routes.benchmarks,
    scaling.benchmarks,
    wgpu.benchmarks,
    feeds.benchmarks,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "names",
        nargs="*",
        metavar="NAME",
        help="only benchmarks with this in their name, such as round-trip, convert, batch, size or live",
    )
    options.add_common(parser, timeout=300)
    options.add_filters(parser)
    parser.add_argument("--quick", action="store_true", help="small sizes and short batches: rough figures")


def run(arguments: argparse.Namespace) -> int:
    return finish(gather(arguments, CATALOGUES), arguments)


def gather(arguments: argparse.Namespace, catalogues: Sequence[Catalogue]) -> Record:
    """Run the chosen benchmarks, and return the report."""
    effort = measure.QUICK if arguments.quick else measure.FULL
    with Worker(arguments.timeout) as worker:
        report = machine.survey(worker, "bench", options.named_devices(arguments))
        machine.add_wgpu(worker, report, arguments.home)
        partial = any((arguments.names, arguments.home, arguments.guest, arguments.route))
        report |= {"quick": arguments.quick, "partial": partial, "problems": []}
        present = _machine(worker, report, arguments)
        chosen = [
            benchmark
            for catalogue in catalogues
            for benchmark in catalogue(present, effort)
            if not arguments.names or any(name in benchmark.name for name in arguments.names)
        ]
        report["results"] = [_result(worker, benchmark, effort) for benchmark in output.tracked(chosen)]
    return report


def finish(report: Record, arguments: argparse.Namespace) -> int:
    """Print the report, and return the exit status. A missed goal is no failure."""
    output.emit(report, arguments.json, results.show)
    statuses = {entry["status"] for entry in report["results"] + report["problems"]}
    return int(machine.has_broken_api(report) or "ok" not in statuses or not statuses.isdisjoint(BROKEN))


def _machine(worker: Worker, report: Record, arguments: argparse.Namespace) -> Machine:
    graphics = [device["id"] for device in report["devices"] if device["graphics"]]
    planned = {}
    for case in options.chosen_cases(report, arguments):
        try:
            if arguments.home or case.home in graphics:
                planned[case] = worker.call(machine.plan, case)
        except Setback as setback:
            if setback.status in BROKEN:
                report["problems"].append({"step": str(case)} | setback.record())
    routes = {case: route for case, route in planned.items() if case.home != machine.WGPU}
    pairs = [] if arguments.route else list(dict.fromkeys(case._replace(route=None) for case in routes))
    from_wgpu = [case for case, route in planned.items() if case not in routes and not route["copies"]]
    return Machine(routes, pairs, from_wgpu)


def _result(worker: Worker, benchmark: Benchmark, effort: Effort) -> Record:
    # Goals are set for the full sizes.
    goal = benchmark.goal if effort == measure.FULL else None
    result: Record = {"name": benchmark.name, "group": benchmark.group, "work": benchmark.work}
    result["goal"] = goal._asdict() if goal else None
    if benchmark.fresh:
        worker.stop()
    try:
        measured = worker.call(benchmark.measure, effort)
    except Setback as setback:
        return result | setback.record()
    return result | {"status": "ok"} | results.judged(measured, goal)

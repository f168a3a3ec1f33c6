"""`crossbuf doctor`: whether compute reaches graphics here and, on request, every device and route."""

import argparse
from collections import defaultdict
from contextlib import suppress

import crossbuf

from ..._routes import planner
from .. import machine, options, output
from ..failures import failed_calls
from ..machine import BROKEN, Case, Record
from ..selftest.checks import run_check
from ..worker import Setback, Worker
from . import advice, detail, display, verdict


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_common(parser, timeout=30)
    parser.add_argument(
        "-v", "--verbose", action="store_true", help="also list every device, known fault and route"
    )
    options.add_pair_filters(parser)


def run(arguments: argparse.Namespace) -> int:
    try:
        forced = planner.forced_route()
    except ValueError as error:
        raise crossbuf.Error(error) from None
    in_detail = bool(arguments.verbose or arguments.home or arguments.guest)
    with Worker(arguments.timeout) as worker:
        report = machine.survey(worker, "doctor", options.named_devices(arguments))
        devices = {device["id"]: device for device in report["devices"]}
        listed = options.chosen_pairs(report, arguments) if in_detail or arguments.json else []
        judged = [pair for pairs in verdict.pairs_by_apis(report).values() for pair in pairs]
        cases = [Case(*pair, kind=kind) for pair in dict.fromkeys(listed + judged) for kind in machine.KINDS]
        entries = [_examine(worker, case, devices, forced) for case in output.tracked(cases)]
        report["forced_route"] = forced
        report["same_device"] = _same_device(report["devices"])
        report["routes"] = [entry for entry in entries if (entry["home"], entry["guest"]) in listed]
        report["verdict"] = verdict.judge(report, entries)
        computing = [spec for spec, device in devices.items() if not device["graphics"] and spec != "cpu:0"]
        report["kernels"] = {spec: _convert(worker, spec) for spec in output.tracked(computing)}
        report["troubles"] = verdict.troubles(report, entries)
        report["egl_index"] = _egl_index(worker, report["opengl_near"])
        report["display"] = display.examine(worker, devices.get("opengl:0"))
    if arguments.json:
        output.emit_json(report)
    else:
        _show(report, in_detail)
    converts = all(kernel["status"] == "ok" for kernel in report["kernels"].values())
    return int(machine.has_broken_api(report) or not converts or any(e["status"] in BROKEN for e in entries))


def _show(report: Record, in_detail: bool) -> None:
    console = output.console()
    verdict.show(console, report)
    if in_detail:
        detail.show(console, report)
    else:
        console.print("--verbose, --home and --guest give the detail. `crossbuf selftest` proves it.")


def _same_device(devices: list[Record]) -> list[list[str]]:
    by_uuid = defaultdict(list)
    for device in devices:
        if device["uuid"]:
            by_uuid[device["uuid"]].append(device["id"])
    return [group for group in by_uuid.values() if len(group) > 1]


def _plan(case: Case) -> advice.Planned:
    home, guest = case.devices()
    with failed_calls(home, guest) as failures:
        route = machine.plan(case)
    first, second = home._context.identity, guest._context.identity
    return advice.Planned(route, failures, apart=first.known and second.known and not first.matches(second))


def _examine(worker: Worker, case: Case, devices: Record, forced: str | None) -> Record:
    try:
        planned = worker.call(_plan, case)
    except Setback as setback:
        return case._asdict() | setback.record() | {"route": None, "advice": "", "failures": []}
    route, pair = planned.route, (devices[case.home], devices[case.guest])
    to_do = "" if route["on_device"] else advice.for_staged(*pair, planned, forced)
    found = {"status": "ok", "detail": "", "route": route, "advice": to_do, "failures": planned.failures}
    return case._asdict() | found


def _convert(worker: Worker, spec: str) -> Record:
    """Compile a conversion kernel on the device, run it, and check its result."""
    try:
        worker.call(run_check, Case(spec, spec, kind="image"), "conversion")
    except Setback as setback:
        return setback.record()
    return {"status": "ok", "detail": ""}


def _egl_index(worker: Worker, spec: str | None) -> int | None:
    with suppress(Setback):
        return worker.call(crossbuf.egl_index, spec) if spec else None
    return None

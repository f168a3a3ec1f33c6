"""`crossbuf selftest`: proves every pair and route that this machine has, and what users do first."""

import argparse
from collections.abc import Collection
from typing import NamedTuple

from .. import machine, options, output
from ..machine import BROKEN, Case, Record
from ..worker import Setback, Worker
from . import checks, feeds, libraries, summary, uses, verdicts

_FEED = "feed"
USES = (*uses.USES, _FEED)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_common(parser, timeout=120)
    options.add_filters(parser)
    parser.add_argument(
        "--check", choices=[*checks.CHECKS, *USES], action="append", help="only this check; may be repeated"
    )


def run(arguments: argparse.Namespace) -> int:
    with Worker(arguments.timeout) as worker:
        report = machine.survey(worker, "selftest", options.named_devices(arguments))
        machine.add_wgpu(worker, report, arguments.home)
        chosen = options.chosen_cases(report, arguments)
        report["results"] = _try_routes(worker, report, chosen, arguments.check)
        # A use takes the planner's own choice, so a run that is about one route has none unasked.
        wanted = arguments.check or (() if arguments.route else USES)
        with Worker(arguments.timeout) as publisher:
            report["uses"] = [
                _try_use(worker, publisher, *step) for step in output.tracked(_uses(report, chosen, wanted))
            ]
    statuses = {entry["status"] for entry in report["results"] + report["uses"]}
    report["passed"] = statuses - {"unavailable"} == {"passed"} and not machine.has_broken_api(report)
    report["proved"] = summary.proved_routes(report)
    report["summary"] = summary.last_line(report)
    output.emit(report, arguments.json, summary.show)
    return 0 if report["passed"] else 1


def _try_routes(worker: Worker, report: Record, chosen: list[Case], asked: list[str] | None) -> list[Record]:
    names = [name for name in checks.CHECKS if name in (asked or checks.CHECKS)]
    cases = [case._replace(kind=kind) for case in chosen for kind in machine.KINDS]
    guests = {machine.api_of(case.guest) for case in cases}
    reach = {
        name: _library_apis(worker, report, name, guests if asked else guests & {*kind.usual_apis})
        for name, kind in libraries.KINDS.items()
        if name in names
    }
    results = []
    for case in output.tracked(cases):
        api = machine.api_of(case.guest)
        if suitable := [name for name in names if name not in reach or api in reach[name]]:
            results.append(case._asdict() | _try_case(worker, case, suitable))
    return results


def _library_apis(worker: Worker, report: Record, name: str, wanted: set[str]) -> set[str]:
    try:
        return wanted and wanted.intersection(worker.call(libraries.apis, name))
    except Setback as setback:
        report["apis"][name] = setback.record()
        return set()


def _try_case(worker: Worker, case: Case, names: list[str]) -> Record:
    try:
        route = worker.call(verdicts.plan, case)
    except Setback as setback:
        return setback.record()
    outcomes = {name: _try_check(worker, case, name) for name in names}
    passed = all(outcome["status"] == "passed" for outcome in outcomes.values())
    return {
        "status": "passed" if passed else "failed",
        "copies": route["copies"],
        "blocks": route["blocks"],
        "checks": outcomes,
    }


def _try_check(worker: Worker, case: Case, name: str) -> Record:
    try:
        return {"status": "passed"} | worker.call(checks.run_check, case, name)
    except Setback as setback:
        return setback.record()


class _Use(NamedTuple):
    case: Case
    name: str

    def __str__(self) -> str:
        return f"{self.case.home} to {self.case.guest}, {self.name}"


def _uses(report: Record, chosen: list[Case], wanted: Collection[str]) -> list[_Use]:
    graphics = {device["id"] for device in report["devices"] if device["graphics"]}
    return [
        _Use(case, name)
        for case in dict.fromkeys(Case(case.home, case.guest) for case in chosen)
        if case.home in graphics and case.guest not in graphics
        for name in USES
        if name in wanted and (name not in uses.OPENGL_ONLY or machine.api_of(case.home) == "opengl")
    ]


def _try_use(worker: Worker, publisher: Worker, case: Case, name: str) -> Record:
    entry = {"home": case.home, "guest": case.guest, "check": name}
    try:
        if name == _FEED:
            route = feeds.run_feed(worker, publisher, case)
        else:
            route = worker.call(uses.run_use, case, name)
    except Setback as setback:
        # Every pair has some route, so a use that is refused has failed.
        status = setback.status if setback.status in BROKEN else "failed"
        return entry | {"route": None, "status": status, "detail": setback.detail}
    costs = {"copies": route["copies"], "blocks": route["blocks"]}
    return entry | {"route": route["name"], "status": "passed"} | costs

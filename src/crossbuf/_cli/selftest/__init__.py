"""`crossbuf selftest`: proves every pair and route that this machine has."""

import argparse
from collections import Counter

from rich.console import Console

from .. import machine, options, output
from ..machine import BROKEN, Case, Record
from ..worker import Setback, Worker
from . import checks, libraries


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_common(parser, timeout=120)
    options.add_filters(parser)
    parser.add_argument(
        "--check", choices=checks.CHECKS, action="append", help="only this check; may be repeated"
    )


def run(arguments: argparse.Namespace) -> int:
    names = [name for name in checks.CHECKS if name in (arguments.check or checks.CHECKS)]
    with Worker(arguments.timeout) as worker:
        report = machine.survey(worker, "selftest")
        chosen = options.chosen_cases(report, arguments)
        cases = [case._replace(kind=kind) for case in chosen for kind in machine.KINDS]
        guests = {machine.api_of(case.guest) for case in cases}
        reach = {
            name: _library_apis(
                worker, report, name, guests if arguments.check else guests & {*kind.usual_apis}
            )
            for name, kind in libraries.KINDS.items()
            if name in names
        }
        report["results"] = []
        for case in output.tracked(cases):
            api = machine.api_of(case.guest)
            suitable = [name for name in names if name not in reach or api in reach[name]]
            if suitable:
                report["results"].append(case._asdict() | _try_case(worker, case, suitable))
    statuses = {result["status"] for result in report["results"]}
    report["passed"] = (
        "passed" in statuses and statuses.isdisjoint(BROKEN) and not machine.has_broken_api(report)
    )
    output.emit(report, arguments.json, _show)
    return 0 if report["passed"] else 1


def _library_apis(worker: Worker, report: Record, name: str, wanted: set[str]) -> set[str]:
    try:
        return wanted and wanted.intersection(worker.call(libraries.apis, name))
    except Setback as setback:
        report["apis"][name] = setback.record()
        return set()


def _try_case(worker: Worker, case: Case, names: list[str]) -> Record:
    try:
        route = worker.call(machine.plan, case)
    except Setback as setback:
        # The planner lists every route, but only the forced one's reason is news.
        reason = setback.detail.partition(f"\n  not {case.route}: ")[2].partition("\n  not ")[0]
        return setback.record() | {"detail": reason or setback.detail}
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


def _show(console: Console, report: Record) -> None:
    tried = [result for result in report["results"] if result["status"] != "unavailable"]
    results = output.table("Results", "Home", "Guest", "Route", "Kind", "Copies", "Result")
    problems = []
    for result in tried:
        case = Case(*(result[field] for field in Case._fields))
        results.add_row(*case, str(result.get("copies", "")), output.status(result["status"]))
        for name, outcome in result.get("checks", {"creation": result}).items():
            if outcome["status"] != "passed":
                problems.append(f"{case}: {name} {outcome['status']}: {outcome['detail']}")
    if not tried:
        console.print("Nothing was tested: no such pair and route is here. `crossbuf doctor` says why.")
        return
    console.print(results)
    for problem in problems:
        console.print(problem, style="red")
    if absent := len(report["results"]) - len(tried):
        console.print(f"{absent} other cases have no such route here. --json gives each one's reason.")
    counts = Counter(result["status"] for result in tried)
    tally = ", ".join(f"{count} {status}" for status, count in counts.items())
    console.print(output.status("passed" if report["passed"] else "failed"), f"({tally})")

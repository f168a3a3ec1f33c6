"""What a run of `selftest` proved, for people."""

from collections import Counter, defaultdict

from rich.console import Console
from rich.text import Text

from ..._routes import planner
from .. import output
from ..machine import BROKEN, TITLES, WGPU, Case, Record, api_of, is_software, usual_apis


def _tried(report: Record) -> list[Record]:
    return [result for result in report["results"] if result["status"] != "unavailable"]


def _tested_gpus(report: Record) -> set[str]:
    tested = {entry[end] for entry in _tried(report) + report["uses"] for end in ("home", "guest")}
    return tested.difference(device["id"] for device in report["devices"] if is_software(device))


def _apis_of(report: Record) -> list[str]:
    """Few machines have wgpu, so it is not missed."""
    return usual_apis() + ["wgpu"] * any(device["id"] == WGPU for device in report["devices"])


def proved_routes(report: Record) -> dict[str, list[str]]:
    """By API: the routes that passed with it at either end. If it was tested on a GPU, only those count."""
    gpus = _tested_gpus(report)
    entries = [entry for entry in report["results"] + report["uses"] if entry["status"] == "passed"]
    # A feed's route is the subscriber's way to the frames, and says nothing of the publisher's.
    found = {
        (api_of(entry[end]), entry["route"])
        for entry in entries
        for end in (("home",) if entry.get("check") == "feed" else ("home", "guest"))
        if entry[end] in gpus or api_of(entry[end]) not in map(api_of, gpus)
    }
    return {api: [route for route in planner.NAMES if (api, route) in found] for api in _apis_of(report)}


def _standing(report: Record, api: str) -> str:
    entries = report["results"] + report["uses"]
    statuses = {e["status"] for e in entries if api in (api_of(e["home"]), api_of(e["guest"]))}
    if not statuses.isdisjoint(BROKEN) or report["apis"][api]["status"] in BROKEN:
        return "failed"
    routes = report["proved"][api]
    if not routes:
        return "not tested"
    proved = "proved only through the host" if routes == ["staged"] else f"proved {', '.join(routes)}"
    gpus = _tested_gpus(report)
    return f"{proved}, but not on a GPU" if gpus and api not in map(api_of, gpus) else proved


def last_line(report: Record) -> str:
    """The outcome, and for each API what was proved, or that nothing was."""
    entries = _tried(report) + report["uses"]
    counts = Counter(entry["status"] for entry in entries)
    tally = ", ".join(f"{count} {status}" for status, count in counts.items()) or "nothing was tested"
    by_standing = defaultdict(list)
    for api in _apis_of(report):
        by_standing[_standing(report, api)].append(TITLES[api])
    absent = by_standing.pop("not tested", [])
    sentences = [f"{'passed' if report['passed'] else 'failed'} ({tally})"]
    sentences += [f"{', '.join(titles)}: {standing}" for standing, titles in by_standing.items()]
    sentences += [f"{title}: not tested" for title in absent]
    if not _tested_gpus(report):
        sentences.append("No GPU was tested")
    return ". ".join(sentences) + "."


def show(console: Console, report: Record) -> None:
    tried, problems = _tried(report), []
    routes = output.table("Routes", "Home", "Guest", "Route", "Kind", "Copies", "Host waits", "Result")
    for result in tried:
        case = Case(*(result[field] for field in Case._fields))
        routes.add_row(*case, *_costs(result), output.status(result["status"]))
        for name, outcome in result.get("checks", {"planning": result}).items():
            if outcome["status"] != "passed":
                problems.append(f"{case}: {name} {outcome['status']}: {outcome['detail']}")
    uses = output.table("First uses", "Home", "Guest", "Use", "Route", "Copies", "Host waits", "Result")
    for use in report["uses"]:
        names = use["home"], use["guest"], use["check"], use["route"] or ""
        uses.add_row(*names, *_costs(use), output.status(use["status"]))
        if use["status"] != "passed":
            problems.append(
                f"{use['home']} to {use['guest']}: {use['check']} {use['status']}: {use['detail']}"
            )
    for table in (routes, uses):
        if table.rows:
            console.print(table)
    for problem in problems:
        console.print(problem, style="red")
    if not routes.rows and not uses.rows:
        console.print("Nothing was tested: no such pair and route is here. `crossbuf doctor` says why.")
    elif absent := len(report["results"]) - len(tried):
        console.print(f"{absent} other cases have no such route here. --json gives each one's reason.")
    outcome, space, rest = report["summary"].partition(" ")
    console.print(Text.assemble(output.status(outcome), space, rest), soft_wrap=True)


def _costs(entry: Record) -> tuple[str, str]:
    if "copies" not in entry:
        return "", ""
    return str(entry["copies"]), "yes" if entry["blocks"] else "no"

"""Judges a result against its goal, and words it for the terminal and the docs."""

from rich.console import Console
from rich.text import Text

from .. import output
from ..machine import BROKEN, Record
from .measure import Goal, size_text

HEADERS = ("Work", "crossbuf", "Beside", "Ratio", "Goal")


def judged(measured: Record, goal: Goal | None) -> Record:
    """`ratio` is crossbuf's cost over that of its best peer."""
    (_, ours), *peers = measured["figures"].items()
    name, peer = min(peers, key=lambda entry: entry[1]["median"])
    ratio = ours["median"] / peer["median"] if peer["median"] > 0 else None
    verdict = None
    if goal and ratio is not None:
        limit = 1 / goal.bound if goal.faster else goal.bound
        near = ours["q1"] <= limit * peer["q3"]
        verdict = "met" if ratio <= limit else "missed, within the spread" if near else "missed"
    return measured | {"peer": name, "ratio": ratio, "verdict": verdict}


def amount_text(value: float, unit: str) -> str:
    if unit == "seconds":
        scale, name = (1, "s") if value >= 1 else (1e3, "ms") if value >= 1e-3 else (1e6, "µs")
        return f"{_rounded(value * scale)} {name}"
    return size_text(value) if unit == "bytes" else f"{value:g}"


def _rounded(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def _figure_text(figure: Record, unit: str) -> str:
    text = amount_text(figure["median"], unit)
    if figure["q1"] == figure["q3"]:
        return text
    return f"{text} ±{(figure['q3'] - figure['q1']) / 2 / figure['median']:.0%}"


def goal_text(result: Record) -> str:
    goal = result["goal"]
    if goal is None:
        return ""
    return f"at least {goal['bound']:g}x as fast" if goal["faster"] else f"at most {goal['bound']:g}x"


def _ratio_text(result: Record) -> str:
    ratio, goal = result["ratio"], result["goal"]
    if ratio is None:
        return ""
    if not ratio or (goal and not goal["faster"]):
        return f"{ratio:.3f}x" if goal and 1 < goal["bound"] < 1.1 else f"{ratio:.2f}x"
    return f"{_rounded(1 / ratio)}x as fast"


def row(result: Record) -> tuple[str, ...]:
    """The cells under `HEADERS`."""
    if "figures" not in result:
        return result["work"], result["status"], result["detail"], "", goal_text(result)
    ours, *others = (
        (name, _figure_text(figure, result["unit"])) for name, figure in result["figures"].items()
    )
    peers = [f"{name}: {text}" for name, text in others]
    peers += [f"{name}: absent ({reason})" for name, reason in result.get("absent", {}).items()]
    goal = ": ".join(filter(None, (goal_text(result), result["verdict"])))
    return result["work"], ours[1], "; ".join(peers), _ratio_text(result), goal


def groups(report: Record) -> dict[str, list[Record]]:
    grouped: dict[str, list[Record]] = {}
    for result in report["results"]:
        grouped.setdefault(result["group"], []).append(result)
    return grouped


def tally(report: Record) -> str:
    verdicts = [result["verdict"] for result in report["results"] if result.get("verdict")]
    return f"{verdicts.count('met')} of {len(verdicts)} measured goals are met."


def _style(result: Record) -> str:
    if result["status"] in BROKEN:
        return "bold red"
    return "yellow" if result.get("verdict") not in (None, "met") else ""


def show(console: Console, report: Record) -> None:
    for group, results in groups(report).items():
        table = output.table(group, *HEADERS)
        for result in results:
            table.add_row(*(Text(cell.replace("`", ""), _style(result)) for cell in row(result)))
        console.print(table)
    for problem in report["problems"]:
        console.print(f"{problem['step']}:", output.status(problem["status"]), problem["detail"])
    if not report["results"]:
        console.print(
            "Nothing was timed: no such benchmark, pair or route is here. `crossbuf doctor` says why."
        )
        return
    console.print("Goals are judged only without --quick." if report["quick"] else tally(report))
    console.print(
        "Work is timed to completion, and its output checked. Times are medians of alternating batches, "
        "± half the interquartile range. A ratio is to the best peer."
    )
    if any(device["software"] and device["api"] != "cpu" for device in report["devices"]):
        console.print("Figures from software drivers say nothing about a GPU.")

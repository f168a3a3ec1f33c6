"""What follows the verdict on request: every device, its driver's faults, and each pair's route."""

from collections import defaultdict

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

import crossbuf

from .. import output
from ..machine import Record


def show(console: Console, report: Record) -> None:
    output.show_machine(console, report)
    for group in report["same_device"]:
        console.print(f"One device, by UUID: {', '.join(group)}")
    if (display := report["display"]) and display["status"] != "ok":
        console.print(f"The display's OpenGL device is unknown ({display['status']}): {display['detail']}")
    for device in report["devices"]:
        if device["faults"]:
            _section(
                console, f"Known faults of {device['id']}'s driver", [f"- {f}" for f in device["faults"]]
            )
    for spec, kernel in report["kernels"].items():
        if kernel["status"] != "ok":
            _section(console, f"Conversion on {spec}", [f"{kernel['status']}: {kernel['detail']}"])
    if not report["routes"]:
        console.print("\nNo such pair of devices is here.")

    # A pair's buffers and images go under one heading where they fare alike.
    kinds = defaultdict(list)
    for entry in report["routes"]:
        kinds[entry["home"], entry["guest"], _outcome(entry)].append(f"{entry['kind']}s")
    for (home, guest, outcome), alike in kinds.items():
        _section(console, f"{home} {' and '.join(alike)} to {guest}", outcome.splitlines())


def _section(console: Console, title: str, lines: list[str]) -> None:
    console.print(Text(f"\n{title}", "bold"))
    for line in lines:
        console.print(Padding(line.strip(), (0, 0, 0, 4 if line.startswith(" ") else 2), expand=False))


def _outcome(entry: Record) -> str:
    if entry["route"] is None:
        return f"{entry['status']}: {entry['detail']}"
    to_do = f"\n  to do: {entry['advice']}" if entry["advice"] else ""
    return str(crossbuf.Route(**entry["route"])) + to_do

"""Reports on standard output, and progress on standard error. No text is taken as markup."""

import json
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Column, Table
from rich.text import Text

from .machine import BROKEN, Record

T = TypeVar("T")

_STYLES = dict.fromkeys(("ok", "passed", "yes"), "green") | dict.fromkeys((*BROKEN, "no"), "bold red")


def console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def status(word: str) -> Text:
    return Text(word, _STYLES.get(word, "yellow"))


def table(title: str, *headers: str) -> Table:
    columns = (Column(header, overflow="fold") for header in headers)
    return Table(*columns, title=title, title_justify="left", title_style="bold", box=box.SIMPLE_HEAD)


def tracked(steps: Sequence[T]) -> Iterator[T]:
    """Iterate, and show a bar on a terminal. It is drawn only between steps, so it disturbs no timing."""
    errors = console(stderr=True)
    columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(
        *columns,
        TextColumn("{task.description}", markup=False),
        console=errors,
        auto_refresh=False,
        transient=True,
        disable=not errors.is_terminal,
    ) as progress:
        task = progress.add_task("", total=len(steps))
        for done, step in enumerate(steps):
            progress.update(task, description=str(step), completed=done, refresh=True)
            yield step


def emit(report: Record, as_json: bool, show: Callable[[Console, Record], None]) -> None:
    """Print the report. `show` prints what follows the machine's description."""
    if as_json:
        emit_json(report)
    else:
        out = console()
        show_machine(out, report)
        show(out, report)


def emit_json(report: Record) -> None:
    console().out(json.dumps(report, indent=1))


def executor(report: Record) -> str:
    name, why = report["executor"]["name"], report["executor"]["detail"].rstrip(".")
    return f"The {name} executor is in use" + (f": {why}." if why else ".")


def show_machine(console: Console, report: Record) -> None:
    console.print(", ".join(f"{name} {version}" for name, version in report["versions"].items()))
    console.print(f"{report['os']}. {executor(report)}", end="\n\n")
    devices = table("Devices", "Device", "Name", "Driver")
    for device in report["devices"]:
        software = " (software)" if device["software"] and device["api"] != "cpu" else ""
        devices.add_row(device["id"], device["name"] + software, device["driver"])
    for name, api in report["apis"].items():
        if api["status"] != "ok":
            devices.add_row(name, status(api["status"]), api["detail"])
    console.print(devices)

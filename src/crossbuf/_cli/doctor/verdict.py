"""The first screen: for each compute API, whether it reaches each graphics API on the device."""

from collections.abc import Iterator

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from .. import output
from ..machine import BROKEN, TITLES, Record, is_software, usual_apis
from . import advice

_LONGEST_NAME = 42


def _main_devices(report: Record, api: str) -> list[Record]:
    """An API's GPUs. Its software devices count only where it has none, since they prove nothing of a GPU."""
    devices = [device for device in report["devices"] if device["api"] == api]
    return [device for device in devices if not device["software"]] or devices


def _present(report: Record, *, graphics: bool) -> dict[str, list[Record]]:
    found = {api: _main_devices(report, api) for api in usual_apis()}
    return {api: devices for api, devices in found.items() if devices and devices[0]["graphics"] == graphics}


def pairs_by_apis(report: Record) -> dict[tuple[str, str], list[tuple[str, str]]]:
    """By compute API and graphics API: the homes and guests that the verdict is drawn from."""
    return {
        (compute, graphics): [(home["id"], guest["id"]) for guest in guests for home in homes]
        for compute, guests in _present(report, graphics=False).items()
        for graphics, homes in _present(report, graphics=True).items()
    }


def judge(report: Record, entries: list[Record]) -> list[Record]:
    """For each pair of APIs, how its best pair of devices shares buffers and images."""

    def judged(pair: tuple[str, str]) -> Record:
        kinds = {entry["kind"]: entry for entry in entries if (entry["home"], entry["guest"]) == pair}
        routes = {kind: entry["route"] for kind, entry in kinds.items() if entry["route"]}
        remedies = (entry["advice"] or entry["detail"] for entry in kinds.values())
        return {
            "home": pair[0],
            "guest": pair[1],
            "on_device": len(routes) == len(kinds) and all(route["on_device"] for route in routes.values()),
            "routes": {kind: route["name"] for kind, route in routes.items()},
            "failures": list(dict.fromkeys(call for entry in kinds.values() for call in entry["failures"])),
            "remedy": next(filter(None, remedies), ""),
        }

    def merit(verdict: Record) -> tuple[bool, bool]:
        """Where no pair shares, the remedy that helps is that of a pair on one GPU."""
        pair = {verdict["home"], verdict["guest"]}
        return verdict["on_device"], any(pair.issubset(group) for group in report["same_device"])

    return [
        {"compute": compute, "graphics": graphics} | max(map(judged, pairs), key=merit)
        for (compute, graphics), pairs in pairs_by_apis(report).items()
    ]


def troubles(report: Record, entries: list[Record]) -> list[str]:
    """What broke on the devices that the verdict's rows leave out. It makes the exit status 1 too."""
    judged = {(verdict["home"], verdict["guest"]) for verdict in report["verdict"]}
    main = {device["id"] for devices in _present(report, graphics=False).values() for device in devices}
    pairs = [
        f"{entry['guest']} to {entry['home']} {entry['status']}: {entry['detail']}"
        for entry in entries
        if entry["status"] in BROKEN and (entry["home"], entry["guest"]) not in judged
    ]
    kernels = [
        f"No kernel ran on {spec}: {kernel['detail']}"
        for spec, kernel in report["kernels"].items()
        if kernel["status"] != "ok" and spec not in main
    ]
    return list(dict.fromkeys(trouble.partition("\n")[0] for trouble in pairs + kernels))


def show(console: Console, report: Record) -> None:
    console.print(f"crossbuf {report['versions']['crossbuf']} on {report['os']}")
    console.print(output.executor(report), end="\n\n")
    grid = Table.grid(Column(no_wrap=True, style="bold"), Column(overflow="fold"), padding=(0, 2))
    for row in _rows(report):
        grid.add_row(*row)
    console.print(grid, end="")
    console.print()
    for note in _notes(report):
        console.print(note, style="yellow")


def _rows(report: Record) -> Iterator[tuple[str, Text | str]]:
    for api, devices in _present(report, graphics=True).items():
        yield TITLES[api], _names(devices)
    previous_remedy = ""
    for api, devices in _present(report, graphics=False).items():
        yield TITLES[api], _names(devices)
        for verdict in report["verdict"]:
            if verdict["compute"] == api:
                several = len(devices) > 1 or len(_main_devices(report, verdict["graphics"])) > 1
                yield f"  to {TITLES[verdict['graphics']]}", _sharing(verdict, several, previous_remedy)
                previous_remedy = verdict["remedy"] or previous_remedy
        kernels = [report["kernels"][device["id"]] for device in devices]
        broken = next((kernel for kernel in kernels if kernel["status"] != "ok"), None)
        yield "  kernels", _line("no", broken["detail"]) if broken else _line("yes", "one compiled and ran")
    gpu = next((device for device in report["devices"] if device["id"] == report["opengl_near"]), None)
    for api in usual_apis():
        status, detail = report["apis"][api]["status"], report["apis"][api]["detail"]
        # The API's own message offers Mesa's software driver, which would not reach that GPU.
        cause, lacks_driver, _ = detail.partition("Install your GPU's")
        if gpu and lacks_driver and api in ("opengl", "vulkan"):
            detail = cause + advice.graphics_driver_for(gpu)
        if status != "ok":
            yield TITLES[api], _line(status if status in BROKEN else "absent", detail)


def _line(answer: str, text: str) -> Text:
    """Only the first line of `text`: what follows it, such as a compiler's log, is detail."""
    return Text.assemble(output.status(answer), ": ", text.partition("\n")[0])


def _names(devices: list[Record]) -> str:
    first, others = devices[0], len(devices) - 1
    name: str = (
        first["name"] if len(first["name"]) <= _LONGEST_NAME else first["name"][:_LONGEST_NAME] + "..."
    )
    remark = ", on the CPU" if first["software"] else ", as Wine names it" if is_software(first) else ""
    return name + (f" and {others} more" if others else "") + remark


def _sharing(verdict: Record, several: bool, previous_remedy: str) -> Text:
    if verdict["on_device"]:
        routes = " and ".join(dict.fromkeys(verdict["routes"].values()))
        where = "in shared host memory" if routes == "mapped" else "on the device"
        which = f", from {verdict['guest']} to {verdict['home']}" if several else ""
        failure = f". But {verdict['failures'][0]}: run `crossbuf selftest`." if verdict["failures"] else ""
        return _line("yes", f"{where} ({routes}){which}{failure}")
    remedy = "The remedy is the one above." if verdict["remedy"] == previous_remedy else verdict["remedy"]
    return _line("no", f"through the host. {remedy}" if verdict["routes"] else remedy)


def _notes(report: Record) -> Iterator[str]:
    if found := report["troubles"]:
        yield found[0] + (f" ({len(found) - 1} more in --verbose.)" if found[1:] else "")
    if len(report["devices"]) == 1:
        yield "The CPU is the only device, so there is nothing to share with."
    if index := report["egl_index"]:
        yield f"Make windowless OpenGL contexts on EGL device {index}, which `crossbuf.egl_index` gives."
    if (display := report["display"]) and display.get("differs"):
        yield f"Windows get another OpenGL device: {display['name']}. {advice.one_gpu()}"
    if report["forced_route"]:
        yield f"CROSSBUF_ROUTE forces the {report['forced_route']} route."

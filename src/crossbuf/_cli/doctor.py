"""`crossbuf doctor`: the drivers and devices, and how each pair of them shares."""

import argparse
import os
from collections import defaultdict

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

import crossbuf

from .._apis.opengl import headless
from .._apis.opengl.systems import EGL
from .._core.ffi import ffi
from .._core.handles import WINDOWS
from .._routes import planner
from . import machine, options, output
from .machine import Case, Record
from .worker import Setback, Worker

# The variable that names a display, with the EGL platform that opens it and that platform's extension.
_DISPLAYS = {
    "WAYLAND_DISPLAY": (0x31D8, b"EGL_EXT_platform_wayland"),
    "DISPLAY": (0x31D5, b"EGL_EXT_platform_x11"),
}
_ONE_GPU = (
    "Put both on one GPU: choose one for python.exe under Settings, Display, Graphics."
    if WINDOWS
    else "Put both on one GPU. With NVIDIA's beside another, start your program with "
    "__NV_PRIME_RENDER_OFFLOAD=1 __GLX_VENDOR_LIBRARY_NAME=nvidia; with Mesa, DRI_PRIME=1."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_common(parser, timeout=30)


def run(arguments: argparse.Namespace) -> int:
    try:
        forced = planner.forced_route()
    except ValueError as error:
        raise crossbuf.Error(error) from None
    with Worker(arguments.timeout) as worker:
        report = machine.survey(worker, "doctor")
        devices = {device["id"]: device for device in report["devices"]}
        cases = [Case(*pair, kind=kind) for pair in machine.pairs(report) for kind in machine.KINDS]
        report["forced_route"] = forced
        report["same_device"] = _same_device(report["devices"])
        report["routes"] = [_examine(worker, case, devices) for case in output.tracked(cases)]
        worker.stop()
        report["display"] = _display(worker, devices.get("opengl:0"))
    output.emit(report, arguments.json, _show)
    return int(machine.has_broken_api(report) or any(r["status"] in machine.BROKEN for r in report["routes"]))


def _same_device(devices: list[Record]) -> list[list[str]]:
    by_uuid = defaultdict(list)
    for device in devices:
        if device["uuid"]:
            by_uuid[device["uuid"]].append(device["id"])
    return [group for group in by_uuid.values() if len(group) > 1]


def _examine(worker: Worker, case: Case, devices: Record) -> Record:
    try:
        route = worker.call(machine.plan, case)
    except Setback as setback:
        return case._asdict() | setback.record() | {"route": None, "advice": ""}
    advice = "" if route["on_device"] else _advice(devices[case.home], devices[case.guest])
    return case._asdict() | {"status": "ok", "detail": "", "route": route, "advice": advice}


def _advice(*pair: Record) -> str:
    """What to do about a pair that is staged."""
    first, second = pair
    if "cpu" in (first["api"], second["api"]):
        return "Nothing: the host has to copy what it cannot address. Keep the work on the device."
    if first["software"] != second["software"]:
        software = first if first["software"] else second
        container = " In a container, add `graphics` to NVIDIA_DRIVER_CAPABILITIES." * software["graphics"]
        return f"{software['id']} runs on the CPU. Use the GPU's own {software['api']} driver.{container}"
    if first["uuid"] and second["uuid"] and first["uuid"] != second["uuid"]:
        graphics = first["graphics"] or second["graphics"]
        return "They are different devices. " + (_ONE_GPU if graphics else "Use one for both.")
    if not (first["graphics"] or second["graphics"]):
        return "Give the resource a graphics home, and make both of these its guests."
    return "Update the drivers. WSL2 and remote desktops offer no sharing; results are the same without it."


def _describe_display(platform: int, extension: bytes) -> Record:
    system = EGL()
    egl = system.calls
    offered = egl.QueryString(0, headless.EGL_EXTENSIONS)
    if offered and extension in ffi.string(offered).split():
        display = egl.GetPlatformDisplayEXT(platform, 0, ffi.NULL)
        if context := headless._create(egl, display, False):
            system.bind((display, 0, 0, context))
            return machine.describe_present("opengl")[0]
    raise crossbuf.Unsupported("EGL gave no OpenGL context on the display")


def _display(worker: Worker, windowless: Record | None) -> Record | None:
    """The device that a window would get, if there is a display."""
    platform = next((platform for name, platform in _DISPLAYS.items() if os.environ.get(name)), None)
    if platform is None or WINDOWS:
        return None
    try:
        device = worker.call(_describe_display, *platform)
    except Setback as setback:
        return setback.record()
    found = {key: device[key] for key in ("name", "driver", "uuid", "software")}
    differs = windowless is None or any(found[key] != windowless[key] for key in ("name", "uuid"))
    return {"status": "ok", "detail": "", "differs": differs} | found


def _show(console: Console, report: Record) -> None:
    for group in report["same_device"]:
        console.print(f"One device, by UUID: {', '.join(group)}")
    if display := report["display"]:
        if display["status"] != "ok":
            console.print(
                f"The display's OpenGL device is unknown ({display['status']}): {display['detail']}"
            )
        elif display["differs"]:
            console.print(
                f"Windows get another OpenGL device than the routes below: {display['name']}. {_ONE_GPU}",
                style="yellow",
            )
    if report["forced_route"]:
        console.print(f"CROSSBUF_ROUTE forces the {report['forced_route']} route.", style="yellow")
    if not report["routes"]:
        console.print("The CPU is the only device, so there is nothing to share with.")

    # A pair's buffers and images go under one heading where they fare alike.
    kinds = defaultdict(list)
    for entry in report["routes"]:
        kinds[entry["home"], entry["guest"], _verdict(entry)].append(f"{entry['kind']}s")
    for (home, guest, verdict), alike in kinds.items():
        console.print(Text(f"\n{home} {' and '.join(alike)} to {guest}", "bold"))
        headline, *reasons = verdict.splitlines()
        console.print(Padding(headline, (0, 0, 0, 2), expand=False))
        for reason in reasons:
            console.print(Padding(reason.strip(), (0, 0, 0, 4), expand=False))


def _verdict(entry: Record) -> str:
    if entry["route"] is None:
        return f"{entry['status']}: {entry['detail']}"
    return str(crossbuf.Route(**entry["route"])) + (f"\nto do: {entry['advice']}" if entry["advice"] else "")

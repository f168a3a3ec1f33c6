"""Checks crossbuf on this machine's own drivers, offline and within a time limit, and leaves one report."""

import argparse
import os
import resource
import shlex
import sys
import time
from datetime import UTC, datetime
from importlib.util import find_spec
from pathlib import Path

from .supervision import ROOT

MODULES = "crossbuf numpy cffi rich platformdirs pytest torch cuda.bindings moderngl pyopencl OpenGL"
_ALL_APIS = "cpu:0 opengl:0 vulkan:0 opencl:0 cuda:0"


def _is_installed(module):
    return bool(find_spec(module.partition(".")[0]) and find_spec(module))


def _arguments(names):
    from crossbuf._cli.options import seconds

    parser = argparse.ArgumentParser(prog="python -m tests.hardware", description=__doc__)
    add = parser.add_argument
    out = Path(os.environ.get("OUT") or ROOT / "build", "hardware.json")
    add("--out", type=Path, default=out, metavar="FILE", help="default: hardware.json in $OUT or build/")
    add("--seconds", type=seconds, default=560, help="the limit for the whole run (default: %(default)s)")
    add("--patience", type=seconds, default=30, help="when one step counts as hung (default: %(default)s)")
    add("--part", choices=names, action="append", help="only the build, doctor and this; may be repeated")
    add("--tests", metavar="EXPRESSION", help="only these tests, as for pytest's -k")
    add("--quick", action="store_true", help="a sample of the tests, and small sizes in the benchmarks")
    arguments = parser.parse_args()
    if arguments.out.is_dir():
        parser.error(f"--out: {arguments.out} is a folder")
    try:
        arguments.out.parent.mkdir(parents=True, exist_ok=True)
        arguments.out.touch()
    except OSError as error:
        parser.error(f"--out: {error}")
    return arguments


def _environment(devices, tests):
    return os.environ | {
        "TEST_DEVICES": devices,
        "PYTEST_ADDOPTS": shlex.join(["-k", tests or ""]),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PYOPENGL_PLATFORM": "egl",
        "PYTHONFAULTHANDLER": "1",
        # JAX would take most of the GPU's memory.
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    }


def _lacks(part, devices, executor):
    apis = [api for api in part.needs if f"{api}:0" not in devices]
    return apis + ["the other parts to have the extension"] * (
        part.without_extension and executor == "Python"
    )


def main():
    start = time.monotonic()
    if missing := [module for module in MODULES.split() if not _is_installed(module)]:
        sys.exit(f"{sys.executable} cannot import {', '.join(missing)}. See tests/hardware/README.md.")
    from . import report as reports
    from .parts import ALWAYS, PARTS, Conditions

    arguments = _arguments([part.name for part in PARTS])
    # A crash must not spend the time on dumping a process that has a GPU's memory mapped.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    chosen = [part for part in PARTS if not arguments.part or part.name in (*ALWAYS, *arguments.part)]
    report = {
        "format": reports.FORMAT,
        "command": "hardware",
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        "partial": any((arguments.part, arguments.tests, arguments.quick)),
        "verdict": None,
        "evidence": None,
        "parts": {part.name: {"status": "not run"} for part in chosen},
    }
    reports.write(report, arguments.out)
    for index, part in enumerate(chosen):
        # If `doctor` gave no answer, every API gets its chance.
        devices = " ".join(device["id"] for device in reports.devices(report)) or _ALL_APIS
        executor = reports.executor(report)["name"]
        possible = [later for later in chosen[index:] if not _lacks(later, devices, executor)]
        now = time.monotonic()
        remaining = start + arguments.seconds - now
        if part not in possible:
            record = {
                "status": "left out",
                "detail": f"needs {' and '.join(_lacks(part, devices, executor))}",
            }
        elif remaining <= 0:
            record = {"status": "not run", "detail": "out of time"}
        else:
            # What earlier parts did not use goes to the later ones.
            deadline = now + remaining * part.share / sum(later.share for later in possible)
            environment = _environment(devices, arguments.tests)
            if part.without_extension:
                environment["CROSSBUF_NATIVE"], executor = "0", "Python"
            record = part.run(Conditions(environment, deadline, arguments.patience, arguments.quick))
            if part.name not in ALWAYS:
                record["executor"] = executor
        report["parts"][part.name] = record
        reports.write(report, arguments.out)
        print(*reports.part_lines(part.name, record), sep="\n", flush=True)
    print("", f"The report is in {arguments.out}", *reports.closing_lines(report), sep="\n")
    return int(report["verdict"] != "passed")


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit("Interrupted. The report has the parts that ended.")

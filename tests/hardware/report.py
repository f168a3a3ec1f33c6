"""The one file that a run leaves, and its summary."""

import json
from pathlib import Path

from tools.support_table import level_of

FORMAT = 1
_TROUBLES_SHOWN = 5


def devices(report: dict) -> list[dict]:
    """Those that the first part with a survey of the machine found."""
    return next((part["report"]["devices"] for part in report["parts"].values() if "report" in part), [])


def executor(report: dict) -> dict:
    """The one that `doctor` found in use."""
    unknown = {"name": "unknown", "detail": "doctor gave no report"}
    return report["parts"].get("doctor", {}).get("report", {}).get("executor", unknown)


def verdict(report: dict) -> str:
    statuses = {part["status"] for part in report["parts"].values()}
    if "failed" in statuses:
        return "failed"
    return "passed" if "passed" in statuses and statuses <= {"passed", "left out"} else "incomplete"


def write(report: dict, path: Path) -> None:
    """A kill at any moment leaves the last whole report."""
    report["verdict"] = verdict(report)
    report["evidence"] = {
        device["id"]: level_of(device) for device in devices(report) if device["api"] != "cpu"
    }
    unfinished = path.with_name(f"{path.name}.new")
    unfinished.write_text(json.dumps(report, indent=1) + "\n")
    unfinished.replace(path)


def part_lines(name: str, part: dict) -> list[str]:
    counts = ", ".join(f"{count} {outcome}" for outcome, count in sorted(part.get("counts", {}).items()))
    remark = counts or part.get("detail", "").partition("\n")[0]
    troubles = [f"    {trouble['outcome']}: {test}" for test, trouble in part.get("troubles", {}).items()]
    return [f"{name:14}{part['status']:12}{remark}".rstrip(), *troubles[:_TROUBLES_SHOWN]]


def closing_lines(report: dict) -> list[str]:
    found = [device for device in devices(report) if device["api"] != "cpu"]
    lines = [f"{device['id']:14}{device['name']} ({level_of(device)})" for device in found]
    lines.append(f"{'executor':14}{': '.join(filter(None, executor(report).values()))}")
    gpus = sorted({device["api"] for device in found if level_of(device) == "hardware"})
    absent = sorted({"opengl", "vulkan", "cuda", "hip", "opencl"}.difference(gpus))
    last = f"{report['verdict'].capitalize()}{' (only some parts, or at small sizes)' * report['partial']}."
    last += f" On a GPU: {', '.join(gpus)}." if gpus else " No GPU was tested."
    return [*lines, last + (f" Not on one: {', '.join(absent)}." if gpus and absent else "")]

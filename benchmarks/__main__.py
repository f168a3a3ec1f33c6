"""Runs `crossbuf bench`'s benchmarks and those of this folder, offline and headless."""

import argparse
import json
import math
import os
import sys
import time
from functools import partial
from pathlib import Path

from crossbuf._cli import bench, options
from crossbuf._cli.main import INTERRUPTED
from tools.support_table import level_of

from . import catalogue

ROOT = Path(__file__).resolve().parents[1]
_WITHOUT_FIGURES = ("name", "group", "work", "goal", "status", "detail", "absent")


def withhold_figures(report):
    """A stand-in shows that the code runs and that its output is right. Its timings mean nothing."""
    for result in report["results"]:
        if "figures" in result:
            result["detail"] = f"ran on a stand-in, untimed: {', '.join(result['figures'])}"
    report["results"] = [
        {key: result[key] for key in _WITHOUT_FIGURES if key in result} for result in report["results"]
    ]


def on_a_stand_in(report):
    # The Vulkan stand-in is a layer, which leaves the device's name as it is.
    layered = "STANDIN" in os.environ.get("VK_INSTANCE_LAYERS", "")
    return layered or any(level_of(device) == "stand-in" for device in report["devices"])


def _limited(listing, without, deadline, machine, effort):
    for benchmark in listing(machine, effort):
        if not any(name in benchmark.name for name in without):
            yield benchmark._replace(measure=partial(catalogue.unless_late, deadline, benchmark.measure))


def as_json(report):
    """A line for each result, so that a change reads well."""
    entries = [f'"{key}": {json.dumps(value)}' for key, value in report.items() if key != "results"]
    results = ",\n  ".join(map(json.dumps, report["results"]))
    return "{\n " + ",\n ".join([*entries, f'"results": [\n  {results}\n ]']) + "\n}\n"


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    bench.add_arguments(parser)
    parser.add_argument(
        "--out",
        type=Path,
        default=ROOT / "build" / "benchmarks.json",
        metavar="FILE",
        help="where the report goes (default: build/benchmarks.json)",
    )
    parser.add_argument(
        "--without",
        action="append",
        default=[],
        metavar="NAME",
        help="leave out benchmarks with this in their name; may be repeated",
    )
    parser.add_argument(
        "--seconds", type=options.seconds, default=math.inf, help="start no benchmark after this long"
    )
    arguments = parser.parse_args()
    deadline = time.time() + arguments.seconds
    try:
        arguments.out.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(f"--out: {error}")
    if arguments.out.is_dir():
        parser.error(f"--out: {arguments.out} is a folder")
    # The worker imports this package, and does not look in the working directory.
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, (str(ROOT), os.environ.get("PYTHONPATH"))))

    conditions = {"cores": os.cpu_count(), "load": round(os.getloadavg()[0], 1)}
    listings = (
        catalogue.by_hand,
        catalogue.conversions,
        catalogue.batches,
        catalogue.observations,
        catalogue.video,
        *bench.CATALOGUES,
        catalogue.viewer,
        catalogue.nvidia,
    )
    limited = [partial(_limited, listing, arguments.without, deadline) for listing in listings]
    report = conditions | bench.gather(arguments, limited)
    report["out_of_time"] = any(result.get("detail") == catalogue.LATE for result in report["results"])
    report["partial"] |= report["out_of_time"] or bool(arguments.without)
    if on_a_stand_in(report):
        withhold_figures(report)
    status = bench.finish(report, arguments)
    arguments.out.write_text(as_json(report))
    print(f"The report is in {arguments.out}", file=sys.stderr)
    return status


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)

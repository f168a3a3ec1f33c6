"""Copies the selftest report out of a run's report into docs/reports, and writes the support table anew."""

import argparse
import json
from pathlib import Path

from tools import support_table

from .report import FORMAT


def main(words=None):
    parser = argparse.ArgumentParser(prog="python -m tests.hardware.store", description=__doc__)
    parser.add_argument("report", type=Path, help="what `make hardware` left")
    parser.add_argument("name", help="the machine's name in the table, such as nvidia-h100")
    arguments = parser.parse_args(words)
    try:
        report = json.loads(arguments.report.read_text())
    except (OSError, ValueError) as error:
        parser.error(str(error))
    if not isinstance(report, dict) or (report.get("command"), report.get("format")) != ("hardware", FORMAT):
        parser.error(f"{arguments.report} is not a report of `make hardware` in format {FORMAT}")
    selftest = report["parts"].get("selftest", {}).get("report")
    if not selftest:
        parser.error("selftest gave no report in that run")
    (support_table.REPORTS / f"{arguments.name}.json").write_text(support_table.compact(selftest))
    support_table.PAGE.write_text(support_table.page())


if __name__ == "__main__":
    main()

"""A pytest plugin that writes down what happens to each test as it happens, so that a crash loses nothing.

`--journal=FILE` gets one JSON object a line.
"""

import json
from pathlib import Path


def pytest_addoption(parser):
    parser.addoption("--journal", type=Path, help="append each test's outcome to this file")


def pytest_configure(config):
    config.pluginmanager.register(_Writer(config.getoption("journal")), "journal")


class _Writer:
    def __init__(self, path):
        self._path = path

    def _write(self, test, outcome, detail=""):
        with self._path.open("a", encoding="utf-8") as file:
            file.write(json.dumps({"test": test, "outcome": outcome, "detail": detail}) + "\n")

    def _write_trouble(self, report):
        if report.failed:
            self._write(report.nodeid, "failed", report.longreprtext)
        elif hasattr(report, "wasxfail"):
            self._write(report.nodeid, "skipped", f"expected to fail: {report.wasxfail}")
        elif report.skipped:
            self._write(report.nodeid, "skipped", report.longrepr[2].removeprefix("Skipped: "))

    def pytest_collectreport(self, report):
        self._write_trouble(report)

    def pytest_runtest_logstart(self, nodeid):
        self._write(nodeid, "started")

    def pytest_runtest_logreport(self, report):
        self._write_trouble(report)

    def pytest_runtest_logfinish(self, nodeid):
        self._write(nodeid, "finished")


def read(path):
    """Each test's outcome and its detail. One that the process did not live through is "started"."""
    outcomes = {}
    lines = path.read_text(encoding="utf-8").split("\n")[:-1] if path.exists() else []
    for entry in map(json.loads, lines):
        test, outcome = entry["test"], entry["outcome"]
        so_far = outcomes.get(test, ("started", ""))[0]
        if outcome == "finished":
            if so_far == "started":
                outcomes[test] = ("passed", "")
        elif so_far != "failed":
            outcomes[test] = (outcome, entry["detail"])
    return outcomes

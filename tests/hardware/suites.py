"""Runs tests in one process after another, each taking over where the last one ended."""

import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

from tests.reliability import journal

from .supervision import supervise

_DETAIL_CHARACTERS = 2500
# Exit statuses of pytest: for no failure, some failure and nothing to run, and for stopping early.
_ORDERLY, _STOPPED = (0, 1, 5), 2
_PYTEST = (
    *("-m", "pytest", "-q", "--tb=short", "--continue-on-collection-errors", "-p", "no:cacheprovider"),
    *("-p", journal.__name__, "-p", "tests.hardware.resuming", "-p", "tests.hardware.parties"),
    # Which pairs are staged differs from machine to machine. `cases_gpu.py` has those that must not be.
    *("-W", "ignore::crossbuf.FallbackWarning"),
)


def run_suite(arguments, environment, deadline, patience):
    """The part of the report for the tests that pytest's `arguments` choose."""
    troubles, outcomes, collected = {}, {}, []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "journal")
        path.touch()
        command = [sys.executable, *_PYTEST, f"--journal={path}", *arguments]
        # A test that is about to count as hung prints where it is.
        command += ["-o", f"faulthandler_timeout={0.8 * patience}"]
        while time.monotonic() < deadline:
            ending = supervise(command, environment, deadline, progress=path, patience=patience)
            known, outcomes = outcomes, journal.read(path)
            new = {test: outcome for test, outcome in outcomes.items() if test not in known}
            if (listing := path.with_suffix(".collected")).exists():
                collected = listing.read_text().splitlines()
            troubles |= _troubles(new, ending)
            if not new or outcomes.keys() >= set(collected):
                break
    return _record(collected, outcomes, troubles)


def _troubles(outcomes, ending):
    """What went wrong in one process."""
    found, first = {}, None
    for test, (outcome, detail) in outcomes.items():
        if outcome == "failed":
            found[test] = {"outcome": "failed", "detail": detail[-_DETAIL_CHARACTERS:]}
        elif outcome == "started" and ending.how != "out of time":
            found[test] = {"outcome": "hung" if ending.how == "hung" else "crashed"}
            found[test]["detail"] = ending.explanation()
        else:
            continue
        if first:
            found[test]["after"] = first
        # A file that could not be imported has not touched a driver.
        first = first or ("::" in test and test)
    blamed = any(outcome == "started" for outcome, _ in outcomes.values())
    orderly = ending.how == "exited" and outcomes and ending.code in (*_ORDERLY, *[_STOPPED] * bool(found))
    if not (blamed or orderly or ending.how == "out of time"):
        where = f"the process that ran {next(reversed(outcomes))}" if outcomes else "pytest"
        how = "failed" if ending.how == "exited" else ending.how
        found[where] = {"outcome": how, "detail": ending.explanation()}
    return found


def _record(collected, outcomes, troubles):
    names = {"skipped": "left out", "started": "not run"}
    final = dict.fromkeys(collected, "not run")
    final |= {test: names.get(outcome, outcome) for test, (outcome, _) in outcomes.items()}
    final |= {test: trouble["outcome"] for test, trouble in troubles.items()}
    by_function, left_out = defaultdict(Counter), defaultdict(Counter)
    for test, outcome in sorted(final.items()):
        function = test.partition("[")[0]
        by_function[function][outcome] += 1
        if outcome == "left out":
            left_out[outcomes[test][1]][function] += 1
    counts = Counter(final.values())
    if troubles:
        status = "failed"
    elif counts["not run"] or not counts:
        status = "incomplete"
    else:
        status = "passed" if counts["passed"] else "left out"
    return {
        "status": status,
        "counts": counts,
        "troubles": troubles,
        "left_out": left_out,
        "cut_short": [
            test for test, (outcome, _) in outcomes.items() if outcome == "started" and test not in troubles
        ],
        "tests": by_function,
    }

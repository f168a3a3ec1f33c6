"""A pytest plugin that leaves out each site in turn, and runs the tests that reach it until one fails.

Each run is a fork of a process that has collected the tests and started no driver.
"""

import functools
import json
import os
import signal
from collections import defaultdict
from itertools import zip_longest
from multiprocessing import Pipe

import pytest

from . import sites

# A test that hangs has noticed too.
_PATIENCE_SECONDS = 30
_failures = []


def pytest_addoption(parser):
    parser.addoption("--sites", type=json.loads, help="the numbers of the sites to leave out")
    parser.addoption("--verdicts", help="the file for the result")


def pytest_runtest_logreport(report):
    if report.failed:
        crash = getattr(report.longrepr, "reprcrash", None)
        _failures.append(crash.message if crash else report.longreprtext)


def _run(items, removed=None):
    """What each test that passed reached, and why the next did not pass, if there is one."""
    receiver, sender = Pipe(duplex=False)
    if not (child := os.fork()):
        try:
            sites.removed = removed
            if removed is not None:
                # A failure is then what is hoped for.
                items[0].config.pluginmanager.unregister(name="journal")
            for item in items:
                sites.reached.clear()
                signal.alarm(_PATIENCE_SECONDS)
                item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
                if _failures:
                    sender.send(_failures[0])
                    break
                sender.send((sites.reached, sites.data))
        finally:
            os._exit(0)
    sender.close()
    passed = []
    with receiver:
        try:
            while not isinstance(message := receiver.recv(), str):
                passed.append(message)
        except EOFError:
            message = None
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return passed, message or (f"exit status {status}" if len(passed) < len(items) else None)


@functools.cache
def _must_pass(*items):
    passed, failure = _run(items)
    if failure:
        pytest.exit(f"{items[len(passed)].nodeid} fails with nothing left out: {failure}", 1)
    return passed


def _most_varied_first(items):
    """Folder by folder, and within each, one case of every test before a second of any."""
    folders = defaultdict(lambda: defaultdict(list))
    for item in items:
        folders[item.path.parent][item.originalname].append(item)
    return [
        item for tests in folders.values() for row in zip_longest(*tests.values()) for item in row if item
    ]


def _verdict(number, items):
    if not items:
        return "unreached", ""
    passed, failure = _run(items, number)
    if not failure:
        return "unseen", f"by {len(items)} tests"
    _must_pass(*items[: len(passed) + 1])
    return "seen", f"{items[len(passed)].nodeid}: {failure.splitlines()[0][:120]}"


def pytest_runtestloop(session):
    if session.testsfailed:
        return None
    survey = _must_pass(*session.items)
    verdicts = {}
    for number in session.config.option.sites:
        items = [item for item, (reached, _) in zip(session.items, survey, strict=True) if number in reached]
        if items or number not in survey[-1][1]:
            verdicts[number] = _verdict(number, _most_varied_first(items))
    with open(session.config.option.verdicts, "w") as file:
        json.dump(verdicts, file)
    return True

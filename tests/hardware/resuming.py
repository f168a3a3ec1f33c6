"""A pytest plugin that runs the tests which the journal does not have yet."""

import zlib
from collections import Counter

import pytest

from tests.reliability import journal

# A failure may have spoilt a driver for the whole process, as CUDA's sticky errors do.
FAILURES_IN_ONE_PROCESS = 5
_failed = set()


def pytest_addoption(parser):
    parser.addoption("--sample", action="store_true", help="run two cases of each test that is not slow")


def _sample(items):
    taken = Counter()
    for item in items:
        taken[item.function] += 1
        if taken[item.function] <= 2 and not item.get_closest_marker("slow"):
            yield item


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    """Quick tests come before slow ones. Each kind is shuffled, so a run cut short is a fair sample."""
    yield
    items.sort(key=lambda item: (bool(item.get_closest_marker("slow")), zlib.crc32(item.nodeid.encode())))
    if config.getoption("sample"):
        items[:] = _sample(items)
    path = config.getoption("journal")
    path.with_suffix(".collected").write_text("".join(f"{item.nodeid}\n" for item in items))
    done = journal.read(path)
    items[:] = [item for item in items if item.nodeid not in done]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed:
        _failed.add(item.nodeid)
    if len(_failed) >= FAILURES_IN_ONE_PROCESS:
        item.session.shouldstop = "the next tests get a new process"
    return report

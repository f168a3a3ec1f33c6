"""A crash, a hang or the end of the time loses no other result."""

import os
import sys
import textwrap
import time
from pathlib import Path

import pytest

from tests.feeds.rig import eventually

from .resuming import FAILURES_IN_ONE_PROCESS
from .suites import run_suite
from .supervision import supervise

pytestmark = pytest.mark.slow


@pytest.fixture
def suite(tmp_path):
    def run(source, patience=60):
        (tmp_path / "test_planted.py").write_text(
            f"import atexit, ctypes, os, pytest\n{textwrap.dedent(source)}"
        )
        environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "TEST_DEVICES": "cpu:0"}
        record = run_suite([str(tmp_path)], environment, time.monotonic() + 200, patience)
        return record, {test.rpartition("::")[2]: found for test, found in record["troubles"].items()}

    return run


def test_the_tests_after_a_crash_and_a_hang_still_run(suite):
    source = """
        @pytest.mark.parametrize("number", range(20))
        def test_passes(number): pass
        def test_skips(): pytest.skip("no such driver")
        def test_crashes(): ctypes.string_at(0)
        def test_exits(): os._exit(0)
        def test_hangs(): ctypes.PyDLL(None).pause()
    """
    record, troubles = suite(source, patience=5)
    assert record["status"] == "failed"
    assert record["counts"] == {"passed": 20, "left out": 1, "crashed": 2, "hung": 1}
    assert list(record["left_out"]) == ["no such driver"]
    assert troubles["test_crashes"]["detail"].startswith("Segmentation fault")
    assert troubles["test_hangs"]["outcome"] == "hung"
    for name in ("test_crashes", "test_hangs"):
        assert f"in {name}" in troubles[name]["detail"]


def test_a_spoilt_process_fails_few_tests_and_they_name_the_first(suite):
    source = """
        spoilt = []
        def test_spoils():
            spoilt.append(True)
            assert False, "a sticky error"
        @pytest.mark.slow
        @pytest.mark.parametrize("number", range(20))
        def test_later(number): assert not spoilt
    """
    record, troubles = suite(source)
    assert record["counts"] == {"failed": FAILURES_IN_ONE_PROCESS, "passed": 21 - FAILURES_IN_ONE_PROCESS}
    assert "a sticky error" in troubles.pop("test_spoils")["detail"]
    assert all(trouble["after"].endswith("test_spoils") for trouble in troubles.values())


@pytest.mark.parametrize(
    ("source", "outcome"),
    [
        ("def test_passes(): atexit.register(os.abort)", "crashed"),
        ("os.abort()", "crashed"),
        ("import absent", "failed"),
        ("", "failed"),
    ],
    ids=["at exit", "on import", "no module", "no test"],
)
def test_trouble_outside_any_test_is_a_failure(suite, source, outcome):
    record, troubles = suite(source)
    assert record["status"] == "failed" and [found["outcome"] for found in troubles.values()] == [outcome]


def test_the_deadline_ends_a_command_and_its_workers():
    source = """
import subprocess, time
print(subprocess.Popen(["sleep", "600"], start_new_session=True).pid, flush=True)
time.sleep(600)
"""
    ending = supervise([sys.executable, "-S", "-c", source], os.environ, time.monotonic() + 3)
    assert ending.how == "out of time"
    arguments = Path(f"/proc/{int(ending.output)}/cmdline")
    # A process that has ended, and that nobody has waited for, has none.
    eventually(lambda: not (arguments.exists() and arguments.read_bytes()))

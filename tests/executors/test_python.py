"""Repeats the conformance, ordering and fault suites on the Python executor."""

import pytest

from tests.reliability.apart import passes_apart

SUITES = (
    "tests/conformance",
    "tests/ordering",
    *(f"tests/reliability/test_{name}.py" for name in ("failing_calls", "recovery")),
    *(f"tests/reliability/cases_{name}.py" for name in ("interrupts", "lost_devices")),
)


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_suites():
    in_use = "tests/executors/test_build.py::test_the_tests_run_on_the_executor_that_was_asked_for"
    passes_apart(in_use, *SUITES, CROSSBUF_NATIVE="0")

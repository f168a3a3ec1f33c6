"""The `cases_` files, which may leave a driver's objects behind, and HIP's turn at failing."""

import pytest

from .apart import passes_apart

pytestmark = pytest.mark.slow


def test_interrupts_and_lost_devices():
    passes_apart("tests/reliability/cases_interrupts.py", "tests/reliability/cases_lost_devices.py")


def test_hip():
    passes_apart(
        "tests/reliability/test_failing_calls.py", "tests/reliability/cases_lost_devices.py", hip=True
    )

"""Runs the Windows tests under Wine."""

import pytest

from .reports import report_of
from .wine import output_of

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("lane"), pytest.mark.timeout(900)]
INSIDE, PAIRS = "tests/windows/inside", "tests/conformance/test_every_pair.py"
FEEDS = "tests/feeds"
STANDINS = {"WINDOWS_STANDINS": "1"}
PYTEST = ("-m", "pytest", "-q", "--noconftest", "-p", "tests.windows.inside.plugin", "-p", "no:cacheprovider")


def passes(*selection, **variables):
    output = output_of(*PYTEST, *selection, **variables)
    assert " passed" in output and " skipped" not in output, output


def test_on_wines_drivers():
    passes(INSIDE, PAIRS, f"--ignore={INSIDE}/test_shared_handles.py")


def test_on_the_stand_ins():
    # The stand-ins have no kernels, which `write` and `read` of CUDA's and HIP's arrays need.
    chosen = "not (test_write_and_read_are_ordered and (cuda or hip))"
    passes(f"{INSIDE}/test_d3d12.py", f"{INSIDE}/test_shared_handles.py", PAIRS, "-k", chosen, **STANDINS)


def test_feeds():
    assert " passed" in output_of(
        "-m", "pytest", "-q", "-p", "no:cacheprovider", "--confcutdir", FEEDS, FEEDS
    )


def test_doctor_says_that_direct3d_is_wines():
    drivers = {device["api"]: device["driver"] for device in report_of("doctor")["devices"]}
    assert set(drivers) == {"cpu", "opengl", "vulkan", "d3d12", "opencl"} and "Wine" in drivers["d3d12"]


def test_selftest():
    results = report_of(
        "selftest", "--home=d3d12", *(f"--guest={api}" for api in ("cpu", "opengl", "vulkan"))
    )["results"]
    assert {result["guest"] for result in results if result["status"] == "passed"} == {
        "cpu:0",
        "opengl:0",
        "vulkan:0",
    }

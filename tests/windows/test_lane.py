"""Runs the Windows tests under Wine."""

import signal

import pytest

from tests.reliability.apart import accounted

from .reports import report_of
from .wine import python

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("lane"), pytest.mark.timeout(900)]
INSIDE, PAIRS = "tests/windows/inside", "tests/conformance/test_every_pair.py"
FEEDS = "tests/feeds"
ONLY_ON_STANDINS = [
    f"{INSIDE}/test_{name}.py"
    for name in (
        "shared_handles",
        "heaps",
        "d3d12_waits",
        "vulkan_images",
        "opencl_handles",
        "example",
        "conversion",
        "compute_standins",
    )
]
# The conformance tests that need nothing of Linux's: by file, how their names begin.
PORTABLE = {
    "blocks": (
        *("a_block_yields", "raw_and_linear", "nothing_else_runs", "a_closed_resource", "threads_take_turns"),
        *("a_batch_mixes", "a_stable_array", "empty_buffers", "structured", "debug_mode", "an_adopted"),
    ),
    "routes": ("a_route_explains", "zero_copy_means", "require_refuses_exactly", "unknown", "one_warning"),
    "several": ("a_resource_stands and d3d12", "resizing_keeps and d3d12", "every_home_in_one"),
    "three_channels": ("parties_take_turns and d3d12",),
    "faults": (
        *("a_respecified", "a_deleted_object", "a_resource_never_touches", "a_batch_over_two"),
        *("a_block_that_ends", "a_thread_without", "a_resource_dropped", "a_guest_that_hangs"),
        *("a_home_that_hangs", "a_timeout"),
    ),
}
OF_STREAMS = {
    "streams": (
        *("a_block_orders", "a_dlpack", "write_and_read_run", "write_waits", "a_warm_cuda"),
        *("a_conversion_is", "an_array_lives"),
    ),
    "driver_errors": ("a_failed_creation", "a_failed_hand_over"),
}
STANDINS = {"WINDOWS_STANDINS": "1"}


def passes(*selection, skips=(), plugin=("--noconftest", "-p", "tests.windows.inside.plugin"), **variables):
    with accounted(skips) as run:
        with python([*run, *plugin, *selection], variables) as process:
            output = process.stdout.read()
        # Wine ends leftover threads with SIGQUIT, which now and then takes the exiting process too.
        assert process.returncode in (0, 128 + signal.SIGQUIT), output


def test_on_wines_drivers():
    passes(INSIDE, PAIRS, *(f"--ignore={path}" for path in ONLY_ON_STANDINS))


def conformance(tests, condition="", **variables):
    chosen = " or ".join(f"test_{start}" for starts in tests.values() for start in starts)
    passes(
        *(f"tests/conformance/test_{name}.py" for name in tests), "-k", f"({chosen}){condition}", **variables
    )


def test_the_rest_of_the_conformance_suite():
    conformance(PORTABLE)


def test_the_rest_of_the_conformance_suite_with_cuda_and_hip():
    conformance(PORTABLE | OF_STREAMS, " and (cuda or hip)", **STANDINS)


def test_on_the_stand_ins():
    passes(f"{INSIDE}/test_d3d12.py", *ONLY_ON_STANDINS, PAIRS, **STANDINS)


def test_feeds():
    passes("--confcutdir", FEEDS, FEEDS, plugin=())


def test_doctor_says_that_direct3d_is_wines_and_the_executor_native():
    report = report_of("doctor")
    assert report["executor"] == {"name": "native", "detail": ""}
    drivers = {device["api"]: device["driver"] for device in report["devices"]}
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

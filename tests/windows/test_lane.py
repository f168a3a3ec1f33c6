"""Runs the Windows tests under Wine."""

import json

import pytest

from . import wine

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("lane"), pytest.mark.timeout(900)]
INSIDE, PAIRS = "tests/windows/inside", "tests/conformance/test_every_pair.py"
STANDINS = {"WINDOWS_STANDINS": "1"}
PYTEST = ("-m", "pytest", "-q", "--noconftest", "-p", "tests.windows.inside.plugin", "-p", "no:cacheprovider")


def output_of(*arguments, **variables):
    with wine.python(arguments, variables) as process:
        output = process.stdout.read()
    assert process.returncode == 0, output
    return output


def passes(*selection, **variables):
    output = output_of(*PYTEST, *selection, **variables)
    assert " passed" in output and " skipped" not in output, output


def test_on_wines_drivers():
    passes(INSIDE, PAIRS, f"--ignore={INSIDE}/test_shared_handles.py")


def test_on_the_stand_ins():
    # The stand-ins have no kernels, which `write` and `read` of CUDA's and HIP's arrays need.
    chosen = "not (test_write_and_read_are_ordered and (cuda or hip))"
    passes(f"{INSIDE}/test_d3d12.py", f"{INSIDE}/test_shared_handles.py", PAIRS, "-k", chosen, **STANDINS)


@pytest.mark.parametrize("command", ["doctor", "selftest"])
def test_the_command_line(command):
    output = output_of("-m", "crossbuf", command, "--json")
    report, _ = json.JSONDecoder().raw_decode(output[output.index("{") :])
    assert {device["api"] for device in report["devices"]} == {"cpu", "opengl", "vulkan", "d3d12"}

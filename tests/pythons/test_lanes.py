"""Repeats in two other Pythons the tests that lean most on Python's build and on packages' versions."""

import re
import subprocess

import pytest

from tests.fixtures import left_out_unless
from tests.reliability.apart import ROOT, passes_apart

from . import environments

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

TESTS = (
    "tests/feeds/test_homes.py::test_gpu_frames_of_another_process_are_whole_until_it_is_killed",
    "tests/feeds/test_homes.py::test_frames_cross",
    "tests/viewer/test_window.py::test_show_keeps_a_cuda_array_on_the_gpu",
    "tests/viewer/test_headless.py::test_listing",
    "tests/viewer/test_headless.py::test_out",
    "tests/external/test_handles.py",
    "tests/arrays/test_device_arrays.py",
    "tests/conformance/test_every_pair.py::test_parties_take_turns",
    "tests/vulkan/test_exit.py::test_everything_is_destroyed[host memory]",
    "tests/pythons/cases_commands.py",
)
# Variants of drivers and kinds of adopted object ask nothing more of Python or of a package.
_VARIANTS = "semaphores lazy binary dedicated discrete other-gpu bare user integrated second external dma-buf"
_VARIANTS += " unordered bgra gl-event stream"


@pytest.fixture(autouse=True)
def micromamba():
    left_out_unless(environments.available(), "needs micromamba")


@pytest.mark.parametrize("lane", [environments.newest, environments.oldest])
def test_lane(lane):
    chosen = " and ".join(
        [*(f"not -{variant}" for variant in _VARIANTS.split()), "not immutable", "not mappable"]
    )
    passes_apart(*TESTS, "-k", chosen, python=[lane()], PYTHONPATH=str(ROOT / "src"))


def test_the_oldest_lane_has_each_lower_bound_itself():
    project = environments.PROJECT
    extras = [line for extra in environments.EXTRAS for line in project["optional-dependencies"][extra]]
    bounds = dict(
        re.match(r"([\w-]+).*?>=([\d.]+)", line).groups() for line in project["dependencies"] + extras
    )
    script = (
        "import importlib.metadata as m, sys; print(sys.version.split()[0], *map(m.version, sys.argv[1:]))"
    )
    found = subprocess.check_output([environments.oldest(), "-c", script, *bounds], text=True).split()
    assert found[0].startswith(f"{project['requires-python'].removeprefix('>=')}.")
    assert [re.sub(r"(\.0)+$", "", version) for version in found[1:]] == [*bounds.values()]

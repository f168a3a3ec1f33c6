"""Runs the suites and the commands with Zink on SwiftShader, in processes of their own."""

import json
import os
import subprocess
import sys

import pytest
from PIL import Image

from tests.fixtures import left_out_unless
from tests.reliability.apart import passes_apart
from tests.swiftshader import stacks
from tests.test_demo import SMALL, is_a_galaxy

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

SUITES = (
    *("tests/conformance", "tests/ordering"),
    # Those are the routes that llvmpipe gives. `cases.py` has this driver's.
    "--ignore=tests/conformance/test_expected_routes.py",
    # It starts a process of its own, which would not have the lane's set-up.
    "--deselect=tests/conformance/test_memory.py::test_a_zero_copy_resource_takes_its_size_once",
)


@pytest.fixture
def zink():
    left_out_unless(stacks.available(), "needs apt, to fetch SwiftShader")
    return stacks.zink_environment()


def output_of_command(zink, *words):
    """With no validation layer, which would report on Zink's own calls, and no stand-in."""
    layers = ("VK_", "__EGL_", "OPENCL_LAYERS")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(layers)}
    command = [sys.executable, "-m", "crossbuf", *words]
    done = subprocess.run(command, env=environment | zink, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-8000:] + done.stderr[-4000:]
    return done.stdout


def test_suites(zink):
    # On SwiftShader, Zink offers no OpenGL ES 3.
    no_es = "--deselect=tests/ordering/test_rules.py::test_every_kind_of_opengl_object[es]"
    passes_apart("-p", "tests.zink.lane", "tests/zink/cases.py", *SUITES, no_es, **zink)


def test_selftest(zink):
    report = json.loads(output_of_command(zink, "selftest", "--json"))
    assert report["passed"] and "zink" in json.dumps(report["devices"])
    passed = {
        tuple(case[key].partition(":")[0] for key in ("home", "guest", "route", "kind"))
        for case in report["results"]
        if case["status"] == "passed"
    }
    pairs = [
        ("opengl", "vulkan", "external"),
        ("vulkan", "opengl", "external"),
        *(("opengl", guest, "mapped") for guest in ("cpu", "opencl")),
    ]
    assert passed >= {(*pair, kind) for pair in pairs for kind in ("buffer", "image")}
    assert report["uses"] and all(use["status"] == "passed" for use in report["uses"])


@pytest.mark.parametrize("device", ["cpu", "opencl"])
def test_demo(zink, device, tmp_path):
    printed = output_of_command(zink, *SMALL, "--device", device, "--out", tmp_path / "frame.png")
    assert "opengl on zink" in printed and "SwiftShader" in printed and "Route mapped: no copy" in printed
    with Image.open(tmp_path / "frame.png") as picture:
        assert is_a_galaxy(picture)

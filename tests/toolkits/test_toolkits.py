"""Runs each file of cases in a process of its own, since toolkits do not mix."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow
HERE = Path(__file__).parent


def run_cases(environment, *names):
    files = [str(HERE / f"cases_{name}.py") for name in names]
    options = ["-q", "--noconftest", "-p", "no:cacheprovider", "-p", "pytest_timeout"]
    options += ["-p", "tests.toolkits.guests"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *options, *files],
        env=environment | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        cwd=HERE.parents[1],
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.mark.parametrize("binding", ["PySide6", "PyQt6"])
def test_qt_pyqtgraph_and_vispy(desktop, binding):
    run_cases(desktop | {"PYQTGRAPH_QT_LIB": binding}, "qt", "pyqtgraph", "vispy")


@pytest.mark.parametrize("name", ["pyglet", "glfw", "imgui", "mujoco", "wgpu"])
def test_toolkit(desktop, name):
    run_cases(desktop, name)


def test_slangpy_under_the_validation_layer(newest_desktop):
    layer = {"VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation", "PYTEST_ADDOPTS": "--capture=no"}
    printed = run_cases(newest_desktop | layer, "slangpy")
    assert "Validation Error" not in printed, printed

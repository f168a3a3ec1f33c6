"""Runs each file of cases in a process of its own, since toolkits do not mix."""

from pathlib import Path

import pytest

from tests.reliability.apart import passes_apart

pytestmark = pytest.mark.slow
HERE = Path(__file__).parent


def run_cases(environment, *names):
    return passes_apart(
        *("--noconftest", "-p", "pytest_timeout", "-p", "tests.toolkits.guests"),
        *(HERE / f"cases_{name}.py" for name in names),
        environment=environment,
        PYTEST_DISABLE_PLUGIN_AUTOLOAD="1",
    )


@pytest.mark.parametrize("binding", ["PySide6", "PyQt6"])
def test_qt_pyqtgraph_and_vispy(desktop, binding):
    # Only Qt's own adapter has code that depends on the binding.
    chosen = {"PYTEST_ADDOPTS": "-k 'not TestPyqtgraph and not TestVispy'"} if binding == "PyQt6" else {}
    run_cases(desktop | chosen | {"PYQTGRAPH_QT_LIB": binding}, "qt", "pyqtgraph", "vispy")


@pytest.mark.parametrize("name", ["pyglet", "glfw", "imgui", "mujoco", "wgpu"])
def test_toolkit(desktop, name):
    run_cases(desktop, name)


def test_pygfx_and_fastplotlib_with_wgpu_connected(desktop):
    options = "-p tests.toolkits.connected -k 'not route_is_staged and not recipe and not leak_nothing'"
    printed = run_cases(desktop | {"PYTEST_ADDOPTS": options}, "connected", "wgpu", "fastplotlib")
    assert "Vulkan validation" not in printed, printed


def test_pygfx_with_wgpu_connected_leaks_nothing(desktop):
    """The validation layer's own records would grow."""
    plain = {name: value for name, value in desktop.items() if not name.startswith("VK_")}
    run_cases(plain | {"PYTEST_ADDOPTS": "-p tests.toolkits.connected -k leak_nothing"}, "connected")


def test_moderngl(newest_desktop):
    """Older Mesa lets two threads have one GLX context current."""
    run_cases(newest_desktop, "moderngl")


def test_slangpy_under_the_validation_layer(newest_desktop):
    layer = {"VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation", "PYTEST_ADDOPTS": "--capture=no"}
    printed = run_cases(newest_desktop | layer, "slangpy")
    assert "Validation Error" not in printed, printed

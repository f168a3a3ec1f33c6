"""One X server for all the toolkits' processes."""

import os
import subprocess

import pytest

from tests import newest_mesa


@pytest.fixture(scope="session")
def desktop(tmp_path_factory):
    """The environment of a process that opens windows."""
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "800x600x24", "-nolisten", "tcp", "-noreset"]
    inherited = {name: value for name, value in os.environ.items() if name != "WAYLAND_DISPLAY"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        yield inherited | {
            "DISPLAY": f":{server.stdout.readline().strip()}",
            "XDG_SESSION_TYPE": "x11",
            "XDG_RUNTIME_DIR": str(tmp_path_factory.mktemp("runtime")),
            "QT_QPA_PLATFORM": "xcb",
            "MUJOCO_GL": "egl",
            # torch's idle threads spin, and starve the software renderer.
            "OMP_NUM_THREADS": "1",
        }
        server.terminate()


@pytest.fixture(scope="session")
def newest_desktop(desktop):
    """The same with the newest Mesa, which slangpy needs, and without the Vulkan stand-in."""
    plain = {name: value for name, value in desktop.items() if not name.startswith(("VK_", "__EGL"))}
    return plain | newest_mesa.environment()

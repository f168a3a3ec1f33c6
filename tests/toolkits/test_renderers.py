"""Runs each renderer's cases, or its recipe, in a process of its own."""

import subprocess
import sys

import pytest

from .recipes import recipes
from .test_toolkits import run_cases

pytestmark = pytest.mark.slow
# What follows a recipe, to see through the toolkit itself that it worked.
CHECKS = {
    "kivy": """
from kivy.graphics import Fbo
with (target := Fbo(size=(64, 48))):
    Rectangle(texture=texture, size=(64, 48))
target.draw()
assert (np.frombuffer(target.pixels, np.uint8).reshape(48, 64, 4)[::-1, :, :3] == pixels).all()
""",
    "arcade": """
assert (np.frombuffer(texture.read(), np.uint8).reshape(48, 64, 4)[::-1, :, :3] == pixels).all()
""",
    "polyscope": """
polyscope.set_window_size(96, 96)
polyscope.set_ground_plane_mode("none")
cloud.set_radius(0.02, relative=False)
drawn = polyscope.screenshot_to_buffer()
cloud.update_point_positions(moved)
assert (drawn == polyscope.screenshot_to_buffer()).all()
cloud.update_point_positions(moved[:, ::-1])
assert (drawn != polyscope.screenshot_to_buffer()).any()
""",
    # On EGL, deleting one of its renderers ends every context, so its cases run on its default platform.
    "pyrender": "assert (pixels[..., 0] == 255).all()",
}


@pytest.mark.parametrize("name", ["vtk", "napari", "panda3d", "pyrender", "fastplotlib"])
def test_renderer(desktop, tmp_path, name):
    run_cases(desktop | {"QT_API": "pyside6", "NAPARI_CONFIG": "", "XDG_CACHE_HOME": str(tmp_path)}, name)


@pytest.mark.parametrize("name", CHECKS)
def test_a_recipe_changes_the_picture(desktop, tmp_path, name):
    (code,) = recipes(name)
    more = {"KIVY_HOME": str(tmp_path)} | ({"PYOPENGL_PLATFORM": "egl"} if name == "pyrender" else {})
    command = [sys.executable, "-W", "error::UserWarning", "-c", f"{code}\n{CHECKS[name]}"]
    done = subprocess.run(command, env=desktop | more, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

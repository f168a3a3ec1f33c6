"""Runs the examples as they are, and the code of the manual's pages on toolkits.

Each example leaves its picture for docs/images in its test's temporary directory.
"""

import re
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageGrab

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[2]
RECIPES = {
    f"{page}-{index}": code
    for page in ("toolkits", "adapters")
    for index, code in enumerate(
        re.findall(r"^```python\n(.*?)^```", (ROOT / f"docs/{page}.md").read_text(), re.M | re.S)
    )
}


def run(desktop, directory, *arguments):
    command = [sys.executable, "-W", "error::UserWarning", *arguments]
    done = subprocess.run(command, env=desktop, cwd=directory, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    return done.stdout


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_recipe_runs(desktop, newest_desktop, tmp_path, recipe):
    code = RECIPES[recipe]
    run(newest_desktop if "import slangpy" in code else desktop, tmp_path, "-c", code)


def test_the_qt_recipe_survives_in_a_dock_that_is_floated(desktop, tmp_path):
    recipe = next(code for code in RECIPES.values() if "class View(QOpenGLWidget)" in code)
    docked = """
        from PySide6.QtCore import Qt
        from PySide6.QtTest import QTest
        from PySide6.QtWidgets import QDockWidget, QMainWindow

        main, dock, view = QMainWindow(), QDockWidget(), View()
        dock.setWidget(view)
        main.addDockWidget(Qt.DockWidgetArea.LeftDockWidgetArea, dock)
        main.show()
        frames = []
        for floating in (False, True, False):
            dock.setFloating(floating)
            assert QTest.qWaitForWindowExposed(view.window())
            view.grabFramebuffer()
            view.tick()
            assert view.frame.read().any() and all(frame.closed for frame in frames)
            frames.append(view.frame)
        view.release()
    """
    run(desktop, tmp_path, "-c", recipe.partition("view = View()")[0] + textwrap.dedent(docked))


def window_of(desktop):
    """Without a window manager, windows open in the corner."""
    return np.array(ImageGrab.grab((0, 0, 480, 320), xdisplay=desktop["DISPLAY"]), int)


def is_colourful(frame):
    return frame.std(axis=(0, 1)).min() > 20 and len(np.unique(frame // 32 @ (64, 8, 1))) > 30


def is_blue_ripples(frame):
    tinted = np.abs(frame - frame[..., 2:] * (0.3, 0.7, 1)).max() <= 1
    return tinted and frame[..., 2].min() < 5 and frame[..., 2].max() > 250


def is_two_wings(frame):
    lit = frame[..., 0] > 0
    wings = min(lit[40:100, 90:150].mean(), lit[40:100, 330:390].mean())
    return wings > 0.05 and lit[:90, 225:255].mean() < 0.002 and not lit[260:, :80].any()


def is_a_glowing_ring(frame):
    return 0.03 < (frame[..., 0] > 200).mean() < 0.4 and frame[:20, :20].max() < 10


def is_a_disc_of_points(frame):
    return (frame[60:250, 145:335].max(-1) > 100).mean() > 0.15 and frame[40:270, 20:100].max() < 10


def is_bars_with_their_edges_in_a_corner(frame):
    """The pattern's bars run from red to cyan, and a flat colour has no edges."""
    bars = np.abs(np.median(frame[100:150, [60, 460]], 0) - [(255, 0, 0), (0, 255, 255)]).max() < 8
    corner = frame[165:, 245:].max(-1)
    return bars and np.median(corner) < 20 and (corner > 128).mean() > 0.01


@pytest.mark.parametrize(
    ("name", "looks_right"),
    [
        ("qt_model", is_colourful),
        ("pyglet_texture", is_blue_ripples),
        ("particles", is_two_wings),
        ("video_model", is_bars_with_their_edges_in_a_corner),
        ("vispy_volume", is_a_glowing_ring),
        ("fastplotlib_points", is_a_disc_of_points),
    ],
)
def test_an_example_shows_a_moving_picture(desktop, tmp_path, name, looks_right):
    command = [sys.executable, ROOT / "examples" / f"{name}.py"]
    deadline, frames = time.monotonic() + 90, []
    with subprocess.Popen(command, env=desktop, stderr=subprocess.PIPE, text=True) as example:
        try:
            while len(frames) < 3 and example.poll() is None and time.monotonic() < deadline:
                time.sleep(0.25)
                frame = window_of(desktop)
                if looks_right(frame) and all((frame != seen).any() for seen in frames):
                    frames.append(frame)
        finally:
            example.terminate()
        assert (len(frames), example.stderr.read()) == (3, "")
    Image.fromarray(frames[-1].astype(np.uint8)).save(tmp_path / f"{name}.png")


def test_a_model_learns_from_many_cameras(desktop, tmp_path):
    printed = run(desktop, tmp_path, ROOT / "examples" / "camera_batch.py")
    before, after = map(float, re.findall(r"within (.*)", printed))
    assert after < before / 2
    with Image.open(tmp_path / "cameras.png") as sheet:
        tiles = np.array(sheet, int).reshape(8, 84, 8, 84, 3).swapaxes(1, 2).reshape(64, 84, 84, 3)
    assert (
        np.abs(tiles[:, 0, 0] - (128, 178, 255)).max() <= 1
        and np.abs(tiles[:, -1, 0] - (51, 128, 51)).max() <= 1
    )
    balls = tiles[..., 0] == 255
    assert balls.sum(axis=(1, 2)).min() > 300 and len({ball.argmax() for ball in balls}) > 50


def test_a_shader_as_a_torch_operation(desktop, tmp_path):
    checks = f"""
        import runpy, torch, warnings
        from concurrent.futures import ThreadPoolExecutor

        # torch's tracer causes this at any graph break, and hides it unless warnings are errors.
        warnings.filterwarnings("ignore", "The .grad attribute")
        example = runpy.run_path({str(ROOT / "examples" / "shader_function.py")!r}, run_name="__main__")
        lengths = example["SegmentLengths"].apply
        heights = torch.rand(70, dtype=torch.float64, requires_grad=True)
        assert torch.autograd.gradcheck(lengths, heights)

        def loss(lengths, heights):
            return (lengths(heights * 2) * lengths(heights[1:]).sum()).square().sum()

        expected = loss(lambda heights: (1 + heights.diff() ** 2).sqrt(), heights)
        (gradient,) = torch.autograd.grad(expected, heights)
        with ThreadPoolExecutor(1) as worker:
            for function in (loss, torch.compile(loss, backend="aot_eager")):
                found = function(lengths, heights)
                torch.testing.assert_close(found, expected)
                backward = worker.submit(torch.autograd.grad, found, heights)
                torch.testing.assert_close(backward.result()[0], gradient)

        total = example["crossbuf"].buffer(4, "float32", home="cpu")

        @torch.compile(backend="aot_eager")
        def accumulate(values):
            with total.access("cpu", like=values) as tensor:
                tensor.add_(values * 2)

        accumulate(torch.ones(4)), accumulate(torch.ones(4))
        assert total.read().tolist() == [4] * 4
    """
    printed = run(desktop, tmp_path, "-c", textwrap.dedent(checks))
    before, after = map(float, re.findall(r"length (.*)", printed))
    assert before > 20 and 15 <= after < 15.1


def test_the_batch_shows_a_falling_box(desktop, tmp_path):
    assert "colours (6, 3, 96, 96)" in run(desktop, tmp_path, ROOT / "examples" / "mujoco_batch.py")
    with Image.open(tmp_path / "observations.png") as sheet:
        colours, nearness = np.array(sheet, int).reshape(2, 96, 6, 96, 3).transpose(0, 2, 1, 3, 4)
    box = colours[..., 0] > colours[..., 2] + 30
    rows = [np.nonzero(mask)[0].mean() for mask in box]
    assert rows[0] < rows[2] < rows[5]
    assert nearness[0][box[0]].mean() > nearness[5][box[0]].mean() + 20

"""Windows under Xvfb, each in a process of its own."""

import re
import sys

import numpy as np
import pytest
from PIL import Image

import crossbuf
from tests.feeds.rig import eventually
from tests.standins import cuda

from .desktop import BAR, HEIGHT, xdotool

pytestmark = pytest.mark.slow

VIEW = [sys.executable, "-m", "crossbuf", "view"]
LOW, MIDDLE, HIGH = (68, 1, 84), (33, 145, 140), (253, 231, 37)
NAN, EMPTY, RED, GREEN, BLUE = (255, 0, 255), (24, 25, 28), (255, 0, 0), (0, 255, 0), (0, 0, 255)
VALUES = np.array([[10, 20, 30, np.nan], [np.inf, -np.inf, 30, 10]], np.float32)
COLOURS = [[LOW, MIDDLE, HIGH, NAN], [HIGH, LOW, HIGH, LOW]]


def greys(levels):
    return np.repeat(np.asarray(levels)[..., None], 3, -1)


@pytest.mark.parametrize(("home", "route"), [("cpu", "mapped"), ("vulkan", "external")])
def test_every_control(home, route, desktop, children, tmp_path):
    with crossbuf.publish("../heat", (2, 4), "float32", home=home) as feed:
        feed.write(VALUES)
        viewer = children([*VIEW, "../heat"], cwd=tmp_path)
        desktop.take("../heat")
        desktop.shows(COLOURS)
        desktop.reads(f"2 x 4 float32  |  frame 0  |  0 fps  |  {route}")

        bar = desktop.grab(HEIGHT, HEIGHT + BAR)
        xdotool("mousemove", 150, 50)
        desktop.reads("[0, 1] = 20")
        eventually(lambda: (desktop.grab(HEIGHT, HEIGHT + BAR) != bar).any())
        xdotool("mousemove", 350, 50)
        desktop.reads("[0, 3] = nan")

        # Three notches about double it, around the top left corner.
        xdotool("mousemove", 1, 1, "click", "--repeat", 3, "--delay", 5, 4)
        desktop.shows([[LOW, MIDDLE]])
        xdotool("mousemove", 300, 100, "mousedown", 1, "mousemove", 105, 100, "mouseup", 1)
        desktop.shows([[MIDDLE, HIGH]])
        desktop.reads("[0, 1] = 20")
        xdotool("key", "f")
        desktop.shows(COLOURS)

        xdotool("key", "s", "sleep", 0.1)
        saved = eventually(lambda: [path for path in tmp_path.glob("*.png") if path.stat().st_size])
        assert [path.name for path in saved] == ["heat-0.png"]
        with Image.open(saved[0]) as picture:
            np.testing.assert_allclose(picture, COLOURS, atol=2)

        feed.write(np.array([[0, 1, 2, 3], [4, 5, 5, 5]]) * 2.0)
        xdotool("key", "c")
        desktop.shows(greys([[0, 51, 102, 153], [204, 255, 255, 255]]))
        xdotool("key", "a", "space")
        desktop.reads("paused")
        for _ in range(10):
            feed.write(np.full((2, 4), 2.0))
        xdotool("mousemove", 150, 150)
        desktop.reads(f"frame 1  |  paused  |  {route}  |  [1, 1] = 10")
        xdotool("key", "space")
        desktop.shows(greys([[51]]))

        def flowing():
            feed.write(VALUES)
            return re.search(r"\| +[1-9][\d.]* fps", desktop.title())

        eventually(flowing)
        xdotool("key", "Escape")
        assert viewer.finish() == ""
        eventually(lambda: feed.subscribers == 0)


def test_view_outlasts_its_publisher_and_follows_the_next(desktop, children):
    with crossbuf.publish("camera", (1, 2, 3), "uint8") as feed:
        viewer = children([*VIEW, "camera", "--range", "0", "4", "--colormap", "gray"])
        desktop.take("camera")
        desktop.reads("Waiting for a frame")
        desktop.shows([[EMPTY]])
        feed.write(np.array([[RED, BLUE]], np.uint8))
    desktop.reads("The publisher has gone")
    desktop.shows([[RED, BLUE]])
    with crossbuf.publish("camera", (7, 1, 40, 40), "int64", kind="buffer") as feed:
        feed.write(np.broadcast_to(np.array([0, 1, 2, 3, 4, 2**60, -1]).reshape(7, 1, 1, 1), feed.shape))
        desktop.reads("7 x 1 x 40 x 40 int64")
        desktop.shows([greys([0, 64, 128, 191]), [*greys([255, 255, 0]), EMPTY]])
        xdotool("mousemove", 150, 150)
        desktop.reads(f"= {2**60}")
        assert re.search(r"\[5, \d+, \d+\]", desktop.title())
        feed.resize(0)
        feed.write(np.zeros(0, int))
        desktop.reads("nothing to show")
    xdotool("key", "q")
    assert viewer.finish() == ""


def test_show(desktop, children):
    caller = children("""
        crossbuf.show(np.array([[0.0, 1.0]]), "--loss")
        input()
        planes = np.zeros((3, 5, 10), np.float32)
        planes[0, :, :5] = planes[1, :, 5:] = 7
        crossbuf.show(planes, "--loss")
        input()
        crossbuf.show([[1, 2]], "--loss")
        crossbuf.show(np.zeros((8, 8), np.uint8))
        print("still running")
        input()
    """)
    desktop.take("[-]-loss")
    desktop.shows([[LOW, HIGH]])
    caller.tell()
    desktop.shows([[RED, GREEN]])
    # The caller is blocked, and the window is not.
    xdotool("mousemove", 300, 100)
    desktop.reads("[2, 7] = 0, 7, 0")
    xdotool("key", "q")
    eventually(lambda: not desktop.windows("[-]-loss"))
    caller.tell()
    assert caller.line() == "still running"
    desktop.take("crossbuf")
    assert not desktop.windows("[-]-loss")
    caller.end()
    eventually(lambda: not desktop.windows("crossbuf"))
    assert caller.stderr.read() == ""


def test_show_keeps_a_cuda_array_on_the_gpu(desktop, children, cuda_standin):
    caller = children(
        """
        with crossbuf.buffer((5, 10), "float32", home="cuda") as data:
            data.write(np.arange(10) // 5 + np.zeros((5, 1)))
            crossbuf.show(data.read(device="cuda"))
        input()
        """,
        **cuda.environment(),
    )
    desktop.take("crossbuf")
    desktop.shows([[LOW, HIGH]])
    desktop.reads("external")
    caller.tell()
    caller.finish()
    eventually(lambda: not desktop.windows("crossbuf"))


@pytest.mark.parametrize("toolkit", ["egl", "glfw"])
def test_window_in_the_callers_loop(toolkit, desktop, children, tmp_path):
    caller = children(
        f"""
        import glfw, moderngl
        if {toolkit == "egl"}:
            gl = moderngl.create_standalone_context(backend="egl")
        else:
            glfw.init()
            glfw.window_hint(glfw.VISIBLE, False)
            glfw.make_context_current(glfw.create_window(8, 8, "own", None, None))
            gl = moderngl.create_context()
        own = crossbuf.share(gl.buffer(b"mine"))
        with crossbuf.Window("loop", value_range=(0, 10), colormap="gray") as window:
            window.show(np.ones((2, 3, 5, 5)))
            window.show(np.array([[2, 8]], np.float16))
            window.save("saved.png")
            while not window.closed:
                window.poll()
                assert own.read().tobytes() == b"mine" and moderngl.get_context() is gl
                time.sleep(0.01)
            window.show(np.ones((2, 2)))
        own.close()
        print(any(crossbuf.stats().values()))
        """,
        cwd=tmp_path,
    )
    desktop.take("loop")
    desktop.shows(greys([[51, 204]]))
    xdotool("key", "a")
    desktop.shows(greys([[0, 255]]))
    xdotool("key", "Escape")
    assert caller.finish() == "False"
    with Image.open(tmp_path / "saved.png") as picture:
        np.testing.assert_array_equal(picture, greys([[51, 204]]))


def test_one_nan_in_a_large_picture_stays_visible(desktop, children):
    values = np.zeros((600, 1200), np.float32)
    values[301, 601], values[-1, -1] = np.nan, 1
    with crossbuf.publish("field", values.shape, "float32") as feed:
        feed.write(values)
        children([*VIEW, "field"])
        desktop.take("field")
        desktop.shows([[LOW, LOW], [LOW, LOW]])
        eventually(lambda: np.argwhere((desktop.grab() == NAN).all(-1)).tolist() == [[100, 200]])

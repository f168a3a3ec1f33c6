"""Windows under Xvfb, each in a process of its own."""

import re
import signal
import sys

import numpy as np
import pytest
from PIL import Image

import crossbuf
from tests.feeds.rig import eventually
from tests.standins import cuda

from .desktop import BAR, HEIGHT, xdotool
from .pictures import EMPTY, HIGH, LOW, MIDDLE, MINUS_INF, NAN, PLUS_INF, centre_of, greys

pytestmark = pytest.mark.slow

VIEW = [sys.executable, "-m", "crossbuf", "view"]
RED, GREEN, BLUE = (255, 0, 0), (0, 255, 0), (0, 0, 255)
KINDS = {"nan": NAN, "plus": PLUS_INF, "minus": MINUS_INF}
VALUES = np.array([[10, 20, 30, np.nan], [np.inf, -np.inf, 30, 10]], np.float32)
COLOURS = [[LOW, MIDDLE, HIGH, NAN], [PLUS_INF, MINUS_INF, HIGH, LOW]]


@pytest.mark.parametrize(("home", "route"), [("cpu", "mapped"), ("vulkan", "external")])
def test_every_control(home, route, desktop, children, tmp_path):
    with crossbuf.publish("../heat", (2, 4), "float32", home=home) as feed:
        feed.write(VALUES)
        viewer = children([*VIEW, "../heat"], cwd=tmp_path)
        desktop.take("../heat")
        desktop.shows(COLOURS)
        desktop.reads(f"2 x 4 float32  |  frame 0  |  0 fps  |  {route}  |  1 NaN, 1 +inf, 1 -inf")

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
            window.show(own)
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


def test_one_nan_or_inf_shows_at_any_zoom_and_is_counted(desktop, children):
    def marks_are(**places):
        def found():
            screen = desktop.grab()
            return all(
                centre_of(screen, KINDS[kind]) == pytest.approx(at, abs=1.6) for kind, at in places.items()
            )

        eventually(found)

    with crossbuf.publish("field", (1200, 2400), "float32") as feed:
        values = np.zeros(feed.shape, np.float32)
        values[601, 1201], values[0, 0], values[-1, -1] = np.nan, np.inf, -np.inf
        feed.write(values)
        viewer = children([*VIEW, "field", "--range", "0", "1"])
        desktop.take("field")
        desktop.reads("1 NaN, 1 +inf, 1 -inf")
        marks_are(nan=(100, 200), plus=(0, 0), minus=(199, 399))
        bar = desktop.grab(HEIGHT, HEIGHT + BAR)
        assert all((np.abs(bar - colour).max(-1) < 80).any() for colour in KINDS.values())
        # A pixel now covers 96 by 96 elements.
        xdotool("key", "--delay", 1, *["minus"] * 14)
        marks_are(nan=(100, 200), plus=(93.5, 187.5), minus=(105.5, 211.5))

        # Only alpha has any, and one is lost among many of another kind.
        values = np.zeros((600, 1200, 4), np.float16)
        values[:, :600, 3], values[301, 301, 3] = np.inf, np.nan
        feed.resize(values.shape, values.dtype)
        feed.write(values)
        desktop.reads("1 NaN, 359,999 +inf  |  4th channel not drawn")
        marks_are(nan=(100, 100), plus=(99.5, 99.5))

        # This is too wide for a texture.
        values = np.zeros((2, 20_000), np.float32)
        values[1, 5_002] = np.nan
        feed.resize(values.shape, values.dtype)
        feed.write(values)
        desktop.reads("1 NaN  |  1 in 3 columns drawn")
        marks_are(nan=(106, 100))
        xdotool("key", "q")
        assert viewer.finish() == ""


def test_view_opens_on_a_frame_too_wide_for_a_texture_and_a_stopped_publisher(desktop, children):
    publisher = children("""
        with crossbuf.publish("wide", (1, 20_000), "uint8") as feed:
            feed.write(np.repeat(np.uint8([[0, 255]]), 10_000, 1))
            print("ready")
            input()
    """)
    publisher.line()
    publisher.send_signal(signal.SIGSTOP)
    children([*VIEW, "wide"])
    desktop.take("wide")
    desktop.reads("Waiting for the publisher")
    publisher.send_signal(signal.SIGCONT)
    desktop.shows([[LOW, HIGH]])


def test_two_processes_get_a_window_each_with_their_options_and_can_block(desktop, children):
    source = """
        masks = np.zeros((2, 20, 20), np.float32)
        masks[0, :, 10:], masks[1, :, :10] = 1, 100
        crossbuf.show(masks, colormap="gray", normalize="tile", block=True)
        print("closed")
        input()
        crossbuf.show(masks[1], axes="WH", value_range=(0, 200), block=True)
    """
    first = children(source)
    desktop.take("crossbuf")
    second = children(source)
    desktop.take(f"crossbuf .{second.pid}. ")
    desktop.shows(greys([[0, 255, 255, 0]]))
    xdotool("key", "q")
    assert second.line() == "closed"
    second.tell()
    desktop.take(f"crossbuf .{second.pid}. ")
    desktop.shows([[MIDDLE], [LOW]])
    xdotool("key", "q")
    assert second.finish() == "" and first.poll() is None


def test_a_script_that_ends_before_its_window_opens_is_told_of_block(desktop, children):
    _, errors = children("crossbuf.show([1, 2])").communicate()
    assert "block=True" in errors


def test_dropped_windows_go_and_later_ones_start_afresh(desktop, children):
    caller = children("""
        import gc, glfw
        from crossbuf._cli.bench.measure import resident

        def churn(count):
            for _ in range(count):
                crossbuf.Window("dropped", size=(64, 64)).show(np.ones((256, 256), np.float32))
            return resident(), len(os.listdir("/proc/self/fd"))

        gc.disable()
        before, after = churn(5), churn(40)
        print(after[0] - before[0], after[1] - before[1])
        input()
        for value in (0, 1):
            window = crossbuf.Window(f"tiles {value}", axes="WNH", normalize="tile", colormap="gray")
            window.show(np.repeat([[1, 9], [2, 3]], 10, 0)[..., None] + np.zeros(20))
            window.wait()
        # This destroys the window, and those that were kept for reuse.
        window, _ = crossbuf.Window(), crossbuf.Window().close()
        glfw.terminate()
        glfw.init()
        del window
        with crossbuf.Window() as window:
            window.show([1])
    """)
    growth, descriptors = map(int, caller.line().split())
    # Each window has a texture of 256 KiB.
    assert growth < 2 << 20 and descriptors == 0
    eventually(lambda: not desktop.windows("dropped"))
    caller.tell()
    for value in (0, 1):
        desktop.take(f"tiles {value}")
        desktop.shows(greys([[0, 255, 255, 0]]))
        xdotool("key", "c", "plus", "q")
    assert caller.finish() == ""

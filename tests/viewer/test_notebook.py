"""`show` in a real Jupyter kernel, as a front end sees it."""

import base64
import io
import os
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from jupyter_client import KernelManager

from tests.feeds.rig import PATIENCE
from tests.standins import cuda, opencl

from .pictures import HIGH, LOW, MINUS_INF, NAN, PLUS_INF, centre_of, pixels_of, places_of

pytestmark = pytest.mark.slow

BAR = 26


class Picture:
    def __init__(self, message):
        content = message["content"]
        self.new = message["msg_type"] == "display_data"
        self.id = content["transient"]["display_id"]
        self.text = content["data"]["text/plain"]
        self.pixels = pixels_of(io.BytesIO(base64.b64decode(content["data"]["image/png"])))[:-BAR]

    @property
    def middle(self):
        return tuple(self.pixels[len(self.pixels) // 2, self.pixels.shape[1] // 2].tolist())


class Kernel:
    def __init__(self, client):
        self.client = client
        self.printed = ""

    def next_picture(self, until_idle=None):
        while True:
            message = self.client.get_iopub_msg(timeout=PATIENCE)
            kind, content = message["msg_type"], message["content"]
            if kind in ("display_data", "update_display_data"):
                return Picture(message)
            if kind == "error":
                assert content["ename"] == "KeyboardInterrupt", "\n".join(content["traceback"])
            if kind == "stream":
                assert content["name"] == "stdout", content["text"]
                self.printed += content["text"]
            if content.get("execution_state") == "idle" and message["parent_header"]["msg_id"] == until_idle:
                return None

    def start(self, cell):
        self.printed = ""
        return self.client.execute(textwrap.dedent(cell), stop_on_error=False)

    def finish(self, request):
        """The pictures that come before the cell ends, which are all that nbconvert would keep."""
        return list(iter(lambda: self.next_picture(request), None))

    def run(self, cell):
        return self.finish(self.start(cell))


@pytest.fixture(scope="module")
def manager(tmp_path_factory):
    folder = str(tmp_path_factory.mktemp("kernel"))
    manager = KernelManager(transport="ipc", ip=f"{folder}/k", connection_file=f"{folder}/kernel.json")
    manager.kernel_spec.argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    variables = cuda.environment() | opencl.environment(hidden=True)
    variables |= {"XDG_RUNTIME_DIR": folder, "IPYTHONDIR": folder, "DISPLAY": "none"}
    manager.start_kernel(env=os.environ | variables)
    yield manager
    manager.shutdown_kernel(now=True)


@pytest.fixture(scope="module")
def kernel(manager):
    client = manager.client()
    client.start_channels()
    client.wait_for_ready(PATIENCE)
    kernel = Kernel(client)
    kernel.run("import os, threading, time, numpy as np, crossbuf")
    yield kernel
    client.stop_channels()


def test_a_loop_updates_one_picture_at_a_limited_rate_and_ends_on_its_last_frame(kernel):
    first, *later = kernel.run("""
        frame, count, start = np.zeros((8, 8), np.uint8), 0, time.monotonic()
        while count < 200 or time.monotonic() < start + 0.3:
            crossbuf.show(frame, "loop")
            count += 1
            time.sleep(0.001)
        frame[:] = 255
        crossbuf.show(frame, "loop")
        frame[:] = 0
        print(count, time.monotonic() - start)
    """)
    count, seconds = kernel.printed.split()
    assert first.new and first.middle == LOW
    assert {(picture.new, picture.id) for picture in later} == {(False, first.id)}
    assert len(later) <= 10 * float(seconds) + 2
    assert later[-1].middle == HIGH and f"frame {count};" in later[-1].text


def test_a_running_cell_updates_its_picture_and_an_interrupt_ends_on_the_last_frame(kernel, manager):
    request = kernel.start("""
        for step in range(10**6):
            crossbuf.show([[step]])
            time.sleep(0.005)
    """)
    seen = [kernel.next_picture() for _ in range(3)]
    manager.interrupt_kernel()
    seen += kernel.finish(request)
    kernel.run('with crossbuf.subscribe("crossbuf") as feed: print(feed.next(0).index)')
    assert f"frame {kernel.printed.strip()};" in seen[-1].text


def test_each_cell_each_name_and_each_cleared_output_gets_a_picture_of_its_own(kernel):
    pictures = kernel.run('crossbuf.show([[0]], "a"); crossbuf.show([[1]], "b", colormap="gray")')
    pictures += kernel.run("""
        from IPython.display import clear_output
        crossbuf.show([[1]], "a")
        clear_output(wait=True)
        crossbuf.show([[1]], "a", value_range=(0, 5), colormap="gray", block=True)
    """)
    assert [picture.middle for picture in pictures] == [LOW, (255, 255, 255), HIGH, (51, 51, 51)]
    assert all(picture.new for picture in pictures) and len({picture.id for picture in pictures}) == 4


def test_a_thread_that_outlives_its_cell_updates_that_cells_picture(kernel):
    (first,) = kernel.run("""
        crossbuf.show([[0]], "trainer")
        go = threading.Event()
        threading.Thread(target=lambda: go.wait() and crossbuf.show([[1]], "trainer")).start()
    """)
    (last,) = kernel.run("go.set()") or [kernel.next_picture()]
    assert (last.new, last.id, last.middle) == (False, first.id, HIGH)


def test_a_task_that_runs_between_cells_updates_its_picture_and_a_capture_takes_one(kernel):
    (first,) = kernel.run("""
        import asyncio
        crossbuf.show([[0]], "task")
        asyncio.get_running_loop().call_later(0.2, crossbuf.show, [[1]], "task");
    """)
    last = kernel.next_picture()
    assert (last.new, last.id, last.middle) == (False, first.id, HIGH)
    assert kernel.run("%%capture taken\ncrossbuf.show([[1]], 'task')") == []
    kernel.run("print(*taken.outputs[0].data)")
    assert "image/png" in kernel.printed


@pytest.mark.parametrize("device", ["cpu", "cuda", "opencl"])
def test_one_nan_or_inf_in_a_large_array_is_visible_and_counted(device, kernel):
    # All three have one name, so the feed has to follow them.
    (picture,) = kernel.run(f"""
        from unittest import mock
        from crossbuf._viewer.values import HostValues
        values = np.zeros((400, 4096), np.float32)
        values[:, 2048:] = 5
        values[101, 1001], values[202, 2002], values[303, 3003] = np.nan, np.inf, -np.inf
        data = crossbuf.buffer(values.shape, values.dtype, home="{device}")
        data.write(values)
        # Only the host's painter needs the whole array there.
        with mock.patch.object(HostValues, "paint", autospec=True, side_effect=HostValues.paint) as on_host:
            crossbuf.show(data, "large")
        print(on_host.called)
    """)
    assert kernel.printed.strip() == str(device == "cpu")
    assert picture.text.startswith("1 NaN, 1 +inf, 1 -inf;") and "auto 0 to 5" in picture.text
    assert picture.pixels.shape == (100, 1024, 3)
    for place, colour in (((25, 250), NAN), ((50, 500), PLUS_INF), ((75, 750), MINUS_INF)):
        assert centre_of(picture.pixels, colour) == place and len(places_of(picture.pixels, colour)) == 9
    np.testing.assert_array_equal(picture.pixels[0, 511:513], [LOW, HIGH])


def test_a_loop_on_a_device_may_change_shape_and_ends_on_its_last_frame(kernel, manager):
    request = kernel.start("""
        def on_gpu(width, value):
            with crossbuf.buffer((4, width), "float32", home="cuda") as data:
                data.write(np.full(data.shape, value))
                return data.read(device="cuda")

        arrays = [on_gpu(2000, 0), on_gpu(3000, 0)]
        for step in range(10**6):
            crossbuf.show(arrays[step % 2], "device loop")
            time.sleep(0.005)
            if os.path.exists(os.environ["XDG_RUNTIME_DIR"] + "/stop"):
                break
        crossbuf.show(on_gpu(4000, 1), "device loop")
    """)
    seen = [kernel.next_picture() for _ in range(3)]
    Path(manager.connection_file).with_name("stop").touch()
    seen += kernel.finish(request)
    assert [picture.new for picture in seen] == [True] + [False] * (len(seen) - 1)
    assert (seen[1].middle, seen[-1].middle) == (LOW, HIGH) and "4 x 4000" in seen[-1].text


def test_a_call_that_fails_leaves_the_last_picture_with_its_own_options(kernel):
    pictures = kernel.run("""
        crossbuf.show([[0]], "kept")
        crossbuf.show([[1]], "kept")
        try:
            crossbuf.show(np.broadcast_to(0.0, (2**14,) * 3), "kept", axes="NHW", colormap="gray")
        except ValueError:
            print("refused")
    """)
    assert kernel.printed == "refused\n" and pictures[-1].middle == HIGH

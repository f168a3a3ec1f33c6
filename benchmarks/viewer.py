"""`show` beside a `Publisher.write`, and windows that are dropped."""

import gc
import itertools
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from functools import partial
from unittest import mock

import numpy as np

import crossbuf
from crossbuf._cli.bench.measure import figures, resident, seconds_each, take_turns
from crossbuf._cli.clients.base import pattern
from crossbuf._cli.machine import BROKEN
from crossbuf._cli.worker import Mismatch, Setback, Worker

_ROUNDS = 3
# A viewer draws a few times a second, so a batch is this many times as long as other benchmarks' are.
_LONGER = 200
_PATIENCE, _LONGEST = 60, 280


@contextmanager
def _display():
    """An X server of its own, so that no window lands on the user's desktop."""
    if not shutil.which("Xvfb"):
        raise crossbuf.Unsupported("Xvfb is not installed")
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1920x1080x24", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            variables = {"DISPLAY": f":{server.stdout.readline().strip()}", "XDG_SESSION_TYPE": "x11"}
            with mock.patch.dict(os.environ, variables):
                yield
        finally:
            server.terminate()


class Loops:
    """The two contenders. Every frame differs from the one before."""

    def __init__(self, shape):
        self.name = f"bench {secrets.token_hex(8)}"
        self.feed = crossbuf.publish(f"{self.name} alone", shape, "uint8")
        self.frames = itertools.cycle([pattern(seed, shape) for seed in (1, 2)])

    def show(self):
        crossbuf.show(next(self.frames), self.name)

    def write(self):
        self.feed.write(next(self.frames))

    def run(self, which, count):
        step = getattr(self, which)
        for _ in range(count):
            step()

    def count_for(self, seconds):
        return max(round(seconds / min(seconds_each(self.write) for _ in range(9))), 1)


def _alternate(run, count, effort):
    def sample(which):
        # The viewer finishes with the last frame, so that this does not slow the other contender.
        time.sleep(effort.batch_seconds * _LONGER / 4)
        return seconds_each(partial(run, which, count)) / count

    samplers = {"crossbuf": partial(sample, "show"), "Publisher.write": partial(sample, "write")}
    return take_turns(samplers, effort.rounds * _ROUNDS)


def _with_display(function, *arguments):
    """Xlib ends a process whose display goes, so `function` runs in one that ends first."""
    with _display(), Worker(_LONGEST) as worker:
        try:
            return worker.call(function, *arguments)
        except Setback as setback:
            raise (Mismatch if setback.status in BROKEN else crossbuf.Unsupported)(setback.detail) from None


def _await_colour(colour):
    from PIL import ImageGrab

    deadline = time.monotonic() + _PATIENCE
    while ImageGrab.grab(xdisplay=os.environ["DISPLAY"]).getpixel((280, 80))[:3] != colour:
        if time.monotonic() > deadline:
            raise Mismatch("the window did not show the frame")
        time.sleep(0.1)


def _window(frame, effort):
    loops = Loops(frame.shape)

    def show_plain(level):
        crossbuf.show(np.full(frame.shape, level, np.uint8), loops.name)
        _await_colour((level,) * 3)

    show_plain(100)
    result = _alternate(loops.run, loops.count_for(effort.batch_seconds * _LONGER), effort)
    show_plain(200)
    return result


def window(frame, effort):
    return _with_display(_window, frame, effort)


@contextmanager
def _kernel():
    """Gives what runs a cell, and returns the cell's messages."""
    try:
        from jupyter_client import KernelManager
    except ImportError as error:
        raise crossbuf.Unsupported("jupyter-client is not installed") from error

    def run(cell):
        messages = []
        reply = client.execute_interactive(cell, output_hook=messages.append, timeout=_LONGEST)["content"]
        if reply["status"] != "ok":
            raise Mismatch(f"the cell raised {reply.get('ename')}: {reply.get('evalue')}")
        return [message["content"] for message in messages]

    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        manager = KernelManager(transport="ipc", ip=f"{folder}/k", connection_file=f"{folder}/kernel.json")
        manager.kernel_spec.argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        manager.start_kernel(env=os.environ | {"IPYTHONDIR": folder})
        stack.callback(manager.shutdown_kernel)
        client = manager.client()
        client.start_channels()
        stack.callback(client.stop_channels)
        client.wait_for_ready(_PATIENCE)
        yield run


def notebook(frame, effort):
    """Each batch is a cell, timed from outside, so it includes the drawing of its first and last frames."""
    with _kernel() as run:
        run(f"from {__name__} import Loops; loops = Loops({frame.shape}); loops.show()")
        printed = run(f"print(loops.count_for({effort.batch_seconds * _LONGER}))")
        count, shown = int("".join(content.get("text", "") for content in printed)), 0

        def batch(which, count):
            nonlocal shown
            contents = run(f"loops.run({which!r}, {count})")
            if which == "show":
                shown += count
                lines = [content["data"]["text/plain"] for content in contents if "data" in content]
                if f"frame {shown};" not in lines[-1]:
                    raise Mismatch("the notebook did not end on the last frame")

        return _alternate(batch, count, effort)


def _descriptors():
    return len(os.listdir("/proc/self/fd"))


def _dropped(what, effort):
    gauge, unit = {"memory": (resident, "bytes"), "descriptors": (_descriptors, "count")}[what]
    picture = np.ones((64, 64), np.float32)

    def churn(count):
        for _ in range(count):
            crossbuf.Window(size=(64, 64)).show(picture)
        return gauge()

    gc.disable()
    before = churn(effort.many // 100)
    return figures({"crossbuf": [churn(effort.many)], "before": [before]}, unit)


def dropped(what, effort):
    return _with_display(_dropped, what, effort)

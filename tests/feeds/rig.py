"""A runtime directory, and child processes, for one test."""

import os
import subprocess
import sys
import textwrap
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

import crossbuf

from .frames import SHAPE

PATIENCE = 60
_PRELUDE = """
import os, random, sys, time
import numpy as np
import crossbuf
from tests.feeds.frames import SHAPE, is_whole, pixels
"""


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return result


def reaches(viewer, index):
    """What `latest` gives, once that is the frame with this index."""
    return eventually(lambda: (frame := viewer.latest()) and frame.index == index and frame)


@pytest.fixture(autouse=True)
def runtime(tmp_path, monkeypatch):
    """The directory of the test's feeds. Its path is too long for a socket's address."""
    folder = tmp_path / ("runtime-" * 8)
    folder.mkdir()
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(folder))
    return folder / "crossbuf"


@pytest.fixture
def feed():
    with crossbuf.publish("camera", SHAPE, "uint8") as publisher:
        yield publisher


@pytest.fixture
def viewer(feed):
    with crossbuf.subscribe("camera") as subscriber:
        yield subscriber


class Child(subprocess.Popen):
    def line(self):
        text = self.stdout.readline()
        assert text, self.stderr.read()
        return text.strip()

    def tell(self):
        """Let it past an `input()`."""
        print(file=self.stdin, flush=True)

    def finish(self):
        """The rest of its output. It must succeed, with nothing on standard error."""
        output, errors = self.communicate(timeout=PATIENCE)
        assert (self.returncode, errors) == (0, "")
        return output.strip()

    def end(self):
        self.kill()
        self.wait()


@pytest.fixture
def children():
    """Starts Python source, or a command, and kills it after the test."""

    def start(program, cwd=None, **variables):
        if isinstance(program, str):
            program = [sys.executable, "-u", "-c", _PRELUDE + textwrap.dedent(program)]
        paths = os.pathsep.join([str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH", "")])
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        environment = os.environ | {"PYTHONPATH": paths.rstrip(os.pathsep)} | variables
        child = cleanup.enter_context(Child(program, cwd=cwd, env=environment, text=True, **pipes))
        cleanup.callback(child.end)
        return child

    with ExitStack() as cleanup:
        yield start

"""The README's examples run as they are pasted."""

import subprocess
import sys

import pytest

from tests.test_docs import blocks_of, code_of

pytestmark = pytest.mark.slow


def test_the_first_example_shows_its_picture(desktop, children):
    # A loaded machine may take longer to open a window than the example sleeps.
    example = children([sys.executable, "-c", f"{blocks_of('README.md')[0]}\ninput()"])
    desktop.take("crossbuf")
    desktop.shows([[(255, 0, 0), (0, 255, 0)]])
    example.tell()
    example.finish()


def test_the_examples_run_in_order_with_no_display():
    check = """
copy = gl.buffer(reserve=points.nbytes)
gl.copy_buffer(copy, vertices)
assert 0.9 < np.frombuffer(copy.read(), np.float32).std() < 1.1
"""
    done = subprocess.run(
        [sys.executable, "-c", code_of("README.md") + check], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    (message,) = done.stderr.splitlines()
    assert message.startswith("crossbuf.show has no window.")

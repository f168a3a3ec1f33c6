"""The guide's code, and the example of a trainer with a viewer of its own."""

import re
import signal
import sys

import numpy as np
import pytest
from PIL import Image, ImageGrab

from tests.feeds.rig import eventually
from tests.test_docs import ROOT, blocks_of

from .desktop import xdotool
from .pictures import pixels_of

pytestmark = pytest.mark.slow


def test_the_guides_first_example_saves_its_picture(children, tmp_path):
    example = children([sys.executable, "-c", blocks_of("docs/viewer.md")[0]], cwd=tmp_path)
    (message,) = example.communicate()[1].splitlines()
    assert "no display" in message and example.returncode == 0
    assert pixels_of(tmp_path / "maps.png").shape == (97, 97, 3)


def test_the_cloud_grows_and_its_viewer_turns_while_the_trainer_is_stopped(desktop, children, tmp_path):
    """It leaves its picture for docs/images in its temporary directory."""
    viewer, trainer = (
        children([sys.executable, str(ROOT / "examples" / f"point_cloud_{name}.py")], OMP_NUM_THREADS="1")
        for name in ("viewer", "trainer")
    )
    (desktop.window,) = eventually(lambda: desktop.windows("Point cloud:"))
    xdotool("windowmove", desktop.window, 0, 0)

    def grab():
        return np.asarray(ImageGrab.grab((0, 0, 480, 480), xdisplay=desktop.display).convert("RGB"))

    eventually(lambda: int(re.search(r"(\d+) points", desktop.title())[1]) > 4000)
    trainer.send_signal(signal.SIGSTOP)
    first = grab()
    eventually(lambda: (grab() != first).any())
    # The points have left their grey ball for a ring in all the colours.
    lit = first[first.any(-1)]
    assert len(lit) > 5000 and np.bincount(lit.argmax(-1)).min() > 1000
    assert 100 < np.median(np.hypot(*(np.argwhere(first.any(-1)) - 240).T)) < 170
    assert viewer.poll() is None
    Image.fromarray(first).save(tmp_path / "point_cloud.png")

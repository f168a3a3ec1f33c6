"""The manual builds, its reference is current, and its general pages' code runs.

The pages on one feature are run by that feature's tests.
"""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tools import reference

ROOT = Path(__file__).parents[1]


def code_of(page):
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)
    assert blocks
    return "\n".join(blocks)


@pytest.mark.parametrize("page", ["docs/index.md", "docs/routes.md"])
def test_a_page_runs(page):
    done = subprocess.run([sys.executable, "-c", code_of(page)], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.slow
def test_the_readme_runs(gl):
    import torch

    device = "cuda" if torch.cuda.is_available() else "cpu"
    drawn = []
    given = {
        "torch": torch,
        "texture": gl.texture((8, 6), 4),
        "tensor": torch.full((3, 6, 8), 0.2, device=device),
        "observation": torch.zeros((6, 8, 3), dtype=torch.uint8, device=device),
        "draw": lambda name: drawn.append(copy_of(gl, name)),
    }
    exec(code_of("README.md").replace('"cuda"', f'"{device}"'), given)
    assert (given["observation"] == 51).all()
    assert 0.9 < drawn[0].std() < 1.1
    given.clear()


def copy_of(gl, name):
    copy = gl.buffer(reserve=12000)
    gl.copy_buffer(copy, gl.external_buffer(name, copy.size))
    return np.frombuffer(copy.read(), np.float32)


def test_the_reference_is_current():
    assert reference.PAGE.read_text() == reference.generate(), "run `python -m tools.reference`"


def test_the_manual_builds_strictly(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", ["README.md", "CONTRIBUTING.md"])
def test_links_outside_the_manual_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#]+)", (ROOT / page).read_text())
    assert targets
    assert [target for target in targets if not (ROOT / target).exists()] == []

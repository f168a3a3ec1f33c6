"""Runs the code blocks of the manual's pages on array libraries."""

import re
from pathlib import Path

from numpy.testing import assert_array_equal

import crossbuf


def blocks(page, heading):
    text = (Path(__file__).parents[2] / "docs" / page).read_text()
    (section,) = (part for part in text.split("\n## ") if part.startswith(f"{heading}\n"))
    return [compile(block, page, "exec") for block in re.findall(r"```python\n(.*?)```", section, re.DOTALL)]


def check_recipe(heading, vertices):
    """Each recipe leaves twos in its buffer."""
    target = vertices((1000, 3))
    (recipe,) = blocks("arrays.md", heading)
    exec(recipe, {"crossbuf": crossbuf, "points": target.shared, "where": "cpu"})
    assert_array_equal(target.values(), 2)

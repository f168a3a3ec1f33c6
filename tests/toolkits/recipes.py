"""Runs the manual's code for a renderer in a process that has imported it already."""

import re
import warnings
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def recipes(package):
    text = "".join((DOCS / f"{page}.md").read_text() for page in ("renderers", "observations"))
    blocks = re.findall(r"^```python\n(.*?)^```", text, re.M | re.S)
    found = [code for code in blocks if re.search(rf"^(import|from) {package}\b", code, re.M)]
    assert found
    return found


def run_recipes(package):
    """Gives the names that the last one defined."""
    for code in recipes(package):
        with warnings.catch_warnings():
            warnings.simplefilter("error", UserWarning)
            exec(code, names := {"__name__": "__main__"})
    return names

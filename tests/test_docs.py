"""The manual builds, its reference is current, and its general pages' code runs.

The pages on one feature are run by that feature's tests, and the README by the viewer's.
"""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tools import reference

ROOT = Path(__file__).parents[1]


def blocks_of(page, language="python"):
    blocks = re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)
    assert blocks
    return blocks


def code_of(page):
    return "\n".join(blocks_of(page))


def output_of(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@pytest.mark.parametrize("page", ["index", pytest.param("frames", marks=pytest.mark.slow)])
def test_the_guide_runs(page):
    output_of(code_of(f"docs/{page}.md"))


def test_the_routes_page_runs_and_its_sample_of_explain_is_true():
    def outline(text):
        """What the page's prose relies on, in whatever words `explain` has now."""
        entry, _, leaving = text.partition("\nenter ")[2].partition("\nexit ")
        return [(part.count(" copy "), "host wait" in part, "opencl" in part) for part in (entry, leaving)]

    (sample,) = (block for block in blocks_of("docs/routes.md", "text") if block.startswith("enter"))
    printed = output_of(code_of("docs/routes.md")).partition("require=")[0]
    assert outline(printed) == outline(f"\n{sample}") == [(0, True, True), (1, True, True)]


def test_the_readme_has_show_on_its_first_screen():
    assert "crossbuf.show(" in "".join((ROOT / "README.md").read_text().splitlines()[:25])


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

"""The one way to run pytest in a process of its own, where a skipped test would otherwise go unseen."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Collection, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from tests.standins.hip.releases import MAJORS

from . import journal

ROOT = Path(__file__).parents[2]


@contextmanager
def accounted(skips: Collection[str] = ()):
    """Yields Python's arguments for a run of pytest. After the block some test must have passed in that run.

    Each of `skips` is a piece of the text "TEST: REASON". A skip that none of them matches is a failure,
    and so is one of them that matches no skip.
    """
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "journal")
        yield [
            *("-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider"),
            *("-p", journal.__name__, f"--journal={path}"),
        ]
        outcomes = journal.read(path)
    skipped = [f"{test}: {reason}" for test, (outcome, reason) in outcomes.items() if outcome == "skipped"]
    unlisted = [line for line in skipped if not any(piece in line for piece in skips)]
    assert not unlisted, "skipped, and not listed:\n" + "\n".join(unlisted[:40])
    stale = [piece for piece in skips if not any(piece in line for line in skipped)]
    assert not stale, f"listed, and no longer skipped: {stale}"
    bad = [test for test, (outcome, _) in outcomes.items() if outcome in ("failed", "started")]
    assert not bad, f"failed or never finished: {bad}"
    assert len(outcomes) > len(skipped), "no test ran"


def passes_apart(
    *arguments: str | Path,
    skips: Collection[str] = (),
    hip: bool = False,
    display: bool = False,
    python: Sequence[str | Path] = (sys.executable,),
    environment: Mapping[str, str] = os.environ,
    **variables: str,
) -> str:
    """What pytest printed, after what went to standard error. `accounted` explains `skips`.

    `hip` runs the cases that name HIP, on its stand-in. `display` gives the process an X server.
    """
    if hip:
        arguments = (*arguments, "-p", "tests.hip.lane", "-k", "hip")
        variables["TEST_HIP_MAJOR"] = str(max(MAJORS))
    launcher = ["xvfb-run", "-a"] if hip or display else []
    with accounted(skips) as pytest:
        command = [*launcher, *python, *pytest, "-rP", *arguments]
        done = subprocess.run(
            command, env={**environment, **variables}, cwd=ROOT, capture_output=True, text=True
        )
        assert done.returncode == 0, _without_passes(done.stdout)[-8000:] + done.stderr[-4000:]
    return done.stderr + done.stdout


def _without_passes(printed: str) -> str:
    return printed.partition("= PASSES =")[0]

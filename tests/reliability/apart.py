"""Runs tests in a process of their own: those that leave a driver damaged, and HIP's."""

import os
import subprocess
import sys
from pathlib import Path

from tests.standins.hip.releases import MAJORS

ROOT = Path(__file__).parents[2]


def passes_apart(*arguments: str, hip: bool = False, **variables: str) -> str:
    """What pytest printed."""
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-rP",
        "--tb=short",
        "-p",
        "no:cacheprovider",
        *arguments,
    ]
    if hip:
        command = ["xvfb-run", "-a", *command, "-p", "tests.hip.lane", "-k", "hip"]
        variables["TEST_HIP_MAJOR"] = str(max(MAJORS))
    done = subprocess.run(command, env=os.environ | variables, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-8000:] + done.stderr[-4000:]
    return done.stdout

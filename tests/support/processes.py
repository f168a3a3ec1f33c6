"""Runs Python in a new process that has this one's drivers."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

from tests.standins import cuda, opencl

from .drivers import CUDA_STANDIN, OPENCL_STANDIN


def run_python(source: str, **variables: str) -> subprocess.CompletedProcess:
    drivers = opencl.environment(hidden=True) if OPENCL_STANDIN else {}
    drivers |= cuda.environment() if CUDA_STANDIN else {}
    return subprocess.run(
        [sys.executable, "-c", textwrap.dedent(source)],
        env=os.environ | drivers | variables,
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
        timeout=120,
    )


def output_of(source: str, **variables: str) -> str:
    """What the program prints. It must succeed, with nothing on standard error."""
    result = run_python(source, **variables)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout.strip()

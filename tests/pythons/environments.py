"""Pythons from conda-forge. Two have crossbuf's dependencies, and go under `build/` on first use.

They are installed anew when the requirements or this file change. crossbuf itself comes by `PYTHONPATH`.
"""

import fcntl
import hashlib
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PYPROJECT = ROOT / "pyproject.toml"
PROJECT = tomllib.loads(PYPROJECT.read_text())["project"]
# `cuda12` and `cuda13` exclude each other, and `cuda` allows both.
EXTRAS = [extra for extra in PROJECT["optional-dependencies"] if extra not in ("cuda12", "cuda13")]
# The last two have the headers that the CUDA stand-in is built against.
_FOR_THE_TESTS = ["pytest", "pytest-timeout", "nvidia-cuda-runtime", "nvidia-cuda-nvrtc"]


def available() -> bool:
    return shutil.which("micromamba") is not None


def newest() -> Path:
    """The newest Python, with the newest release of each dependency."""
    return _python("newest", "python", "highest")


def oldest() -> Path:
    """The oldest Python, and the oldest release of each dependency, that pyproject.toml allows."""
    return _python("oldest", f"python={PROJECT['requires-python'].removeprefix('>=')}", "lowest-direct")


def bare_free_threaded(prefix: Path) -> Path:
    """A free-threaded Python with no packages, installed anew."""
    _create(prefix, "python-freethreading")
    return prefix / "bin" / "python"


def _create(prefix: Path, interpreter: str) -> None:
    _run("micromamba", "create", "-y", "-p", prefix, "--override-channels", "-c", "conda-forge", interpreter)


def _python(name: str, interpreter: str, resolution: str) -> Path:
    prefix = ROOT / "build" / "pythons" / name
    python, stamp = prefix / "bin" / "python", prefix / "complete"
    digest = hashlib.sha256(repr(PROJECT).encode() + Path(__file__).read_bytes()).hexdigest()
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with open(prefix.with_suffix(".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (stamp.exists() and stamp.read_text() == digest):
            shutil.rmtree(prefix, ignore_errors=True)
            _create(prefix, interpreter)
            install = sys.executable, "-m", "uv", "pip", "install", "--python", python
            extras = [f"--extra={extra}" for extra in EXTRAS]
            _run(*install, "--resolution", resolution, "--requirement", PYPROJECT, *extras)
            _run(*install, *_FOR_THE_TESTS)
            stamp.write_text(digest)
    return python


def _run(*command: str | Path) -> None:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")

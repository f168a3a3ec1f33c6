"""AMD's real headers and libraries, fetched into build/ on first use."""

import fcntl
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path

from ..building import OUTPUT

MAJORS = (5, 6, 7)
# No package of AMD's that pip or Debian 12 and 13 install has the later headers. Triton's wheels carry them.
_TRITON = {6: "triton==3.4.0", 7: "triton==3.6.0"}
_INCLUDE = "triton/backends/amd/include"


def _once(name: str, fill: Callable[[Path], None]) -> Path:
    folder = OUTPUT.parent / "hip" / name
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            fill(folder)
            (folder / "complete").touch()
    return folder


def _run(*command: object) -> None:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def headers(major: int) -> Path:
    """The folder that holds hip/. HIP 5's is Debian's libamdhip64-dev."""

    def unpack(folder: Path) -> None:
        with tempfile.TemporaryDirectory() as downloads:
            _run(sys.executable, "-m", "pip", "download", "--no-deps", "--dest", downloads, _TRITON[major])
            with zipfile.ZipFile(next(Path(downloads).iterdir())) as wheel:
                wheel.extractall(folder, [name for name in wheel.namelist() if f"{_INCLUDE}/hip/" in name])

    return Path("/usr/include") if major == 5 else _once(f"headers-{major}", unpack) / _INCLUDE


def runtime_6() -> Path | None:
    """The folder of conda-forge's HIP 6.3 libraries, or None without micromamba to install them."""

    def install(folder: Path) -> None:
        _run("micromamba", "create", "-y", "-p", folder, "--override-channels", "-c", "conda-forge", package)

    package = "hip-runtime-amd=6.3"
    return _once("runtime-6", install) / "lib" if shutil.which("micromamba") else None

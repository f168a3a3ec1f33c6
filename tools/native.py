"""Compiles the extension `crossbuf._native` with GCC or Clang. `python -m tools.native` does so in place.

Installers go through setup.py. This serves where they cannot: offline, for Windows from Linux, and under the
sanitizers. It needs only the standard library.
"""

import hashlib
import os
import shlex
import subprocess
import sys
import sysconfig
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parents[1]
IN_PLACE = ROOT / "src" / "crossbuf" / "_native.abi3.so"
SOURCES = sorted(path.relative_to(ROOT).as_posix() for path in ROOT.glob("src/native/*.c"))
INCLUDES = ["src/native", "src/crossbuf/_arrays"]
# A fused multiply-add rounds once where NumPy rounds twice, so conversions would differ in the last bit.
FLAGS = ["-O3", "-ffp-contract=off", "-fvisibility=hidden"]
WARNINGS = ["-Wall", "-Wextra"]
COMPILER = os.environ.get("CC", "cc")
HEADERS = sysconfig.get_path("include")

_OBJECTS = ROOT / "build" / "native" / "objects"


class BuildFailed(Exception):
    pass


def build(
    target: Path,
    flags: Sequence[str] = (),
    *,
    compiler: str = COMPILER,
    headers: str | Path = HEADERS,
    libraries: Sequence[str | Path] = (),
) -> Path:
    """Write the extension to `target`. `headers` is the folder of Python.h. A failure leaves no `target`."""
    command = [*shlex.split(compiler), "-fPIC", *FLAGS, *WARNINGS, *flags]
    command += [f"-I{folder}" for folder in INCLUDES] + ["-isystem", str(headers)]
    if sys.platform == "darwin":
        libraries = [*libraries, "-Wl,-undefined,dynamic_lookup"]
    _OBJECTS.mkdir(parents=True, exist_ok=True)
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        objects = [_compiled(command, source) for source in SOURCES]
        _write(target, *command, "-shared", *objects, *libraries)
    except BuildFailed:
        target.unlink(missing_ok=True)
        raise
    return target


def build_if_stale(target: Path = IN_PLACE, flags: Sequence[str] = (), **options) -> None:
    """`build`, unless `target` is newer than all that it is made from."""
    inputs = [Path(__file__), *(path for folder in INCLUDES for path in (ROOT / folder).glob("*.[ch]"))]
    if not target.exists() or any(path.stat().st_mtime > target.stat().st_mtime for path in inputs):
        began = time.time()
        # A file that is edited while the compiler runs must count as newer.
        os.utime(build(target, flags, **options), (began, began))


def _compiled(command: Sequence[str], source: str) -> Path:
    """The object file. Its name comes from the preprocessed source, so only what changed is compiled."""
    digest = hashlib.sha256(repr(command).encode() + _run(*command, "-E", source)).hexdigest()
    compiled = _OBJECTS / f"{Path(source).stem}-{digest[:16]}.o"
    if not compiled.exists():
        _write(compiled, *command, "-c", source)
    return compiled


def _write(output: Path, *command: str | Path) -> None:
    """Another process may be building the same file, or may have loaded it, so it is replaced whole."""
    with TemporaryDirectory(dir=output.parent) as scratch:
        _run(*command, "-o", Path(scratch, output.name))
        Path(scratch, output.name).replace(output)


def _run(*command: str | Path) -> bytes:
    try:
        done = subprocess.run(command, cwd=ROOT, capture_output=True)
    except OSError as error:
        raise BuildFailed(f"Cannot run the C compiler: {error}") from None
    complaints = done.stderr.decode(errors="replace")
    if done.returncode:
        raise BuildFailed(complaints)
    sys.stderr.write(complaints)
    return done.stdout


if __name__ == "__main__":
    try:
        build_if_stale()
    except BuildFailed as failure:
        sys.exit(f"{failure}\nThe extension was not built.")

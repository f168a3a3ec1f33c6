"""Compiles the stand-ins' shared libraries on demand."""

import fcntl
import hashlib
import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

STANDINS = Path(__file__).resolve().parent
OUTPUT = STANDINS.parents[1] / "build" / "standins"
MINGW = "x86_64-w64-mingw32-gcc"

_FLAGS = ["-shared", "-O1", "-Wall", "-Werror", "-D_GNU_SOURCE"]
# The headers of Linux's that MinGW may see.
_PORTABLE_HEADERS = ("vulkan", "vk_video", "KHR", "hip")


def system_of(name: str) -> str:
    return "windows" if name.endswith(".dll") else "linux"


def build_library(name: str, sources: Sequence[Path], flags: Sequence[str] = ()) -> Path:
    """Return the library whose file name and soname are `name`, such as "libcuda.so.1" or "nvcuda.dll".

    Each set of sources, headers and flags gets a directory of its own, so a library that some
    process has loaded is never overwritten. `flags` come last and may name libraries.
    """
    sources = [Path(source).resolve() for source in sources]
    directory = OUTPUT / f"{re.sub(r'[.](so.*|dll)', '', name)}-{_digest(sources, flags)}"
    library = directory / name
    if library.exists():
        return library
    directory.mkdir(parents=True, exist_ok=True)
    with open(directory / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not library.exists():
            # A DLL knows itself by the name that it was written under.
            partial = directory / "partial" / name
            partial.parent.mkdir(exist_ok=True)
            command = [*_compiler(name, partial.parent), *_FLAGS, "-o", partial, *sources, *flags]
            result = subprocess.run(command, capture_output=True, text=True)
            if result.returncode:
                raise RuntimeError(f"Cannot build {name}:\n{result.stderr}")
            os.replace(partial, library)
    return library


def _compiler(name: str, scratch: Path) -> list[str]:
    if system_of(name) == "linux":
        return ["gcc", "-fPIC", "-g", "-pthread", f"-Wl,-soname,{name}"]
    for folder in _PORTABLE_HEADERS:
        (scratch / folder).unlink(missing_ok=True)
        (scratch / folder).symlink_to(Path("/usr/include", folder))
    return [MINGW, "-static-libgcc", f"-idirafter{scratch}"]


def _digest(sources: Sequence[Path], flags: Sequence[str]) -> str:
    """Hash the sources, and the headers here, beside them and in their parents up to here."""
    folders = {STANDINS, *(source.parent for source in sources)}
    folders |= {up for source in sources for up in source.parents if up.is_relative_to(STANDINS)}
    headers = sorted(header for folder in folders for header in folder.glob("*.h"))
    digest = hashlib.sha256(repr([_FLAGS, list(flags)]).encode())
    for path in [*sources, *headers]:
        digest.update(path.name.encode() + b"\0" + path.read_bytes())
    return digest.hexdigest()[:16]

"""Finds HIP's runtime and compiler. A copy that is loaded already comes first: torch brings its own."""

import ctypes
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..._core.errors import Unsupported
from ..._core.ffi import open_library
from ..._core.handles import WINDOWS

_MAJORS = (7, 6, 5)


def _is_loaded(name: str) -> bool:
    if sys.platform == "win32":
        return bool(ctypes.WinDLL("kernel32").GetModuleHandleW(name))
    with suppress(OSError):
        return bool(ctypes.CDLL(name, os.RTLD_NOLOAD))
    return False


def _folder() -> Path | None:
    """Where AMD's installer puts the libraries, which the system may not search."""
    if WINDOWS:
        return Path(os.environ["HIP_PATH"], "bin") if os.environ.get("HIP_PATH") else None
    return Path(os.environ.get("ROCM_PATH") or "/opt/rocm", "lib")


def _open(names: Sequence[str], remedy: str) -> Any:
    folder = _folder()
    places = list(filter(_is_loaded, names))
    for name in names:
        places += [name, str(folder / name)] if folder else [name]
    return open_library(tuple(places), remedy)


def open_runtime() -> Any:
    if WINDOWS:
        names = ["amdhip64.dll" if major == 5 else f"amdhip64_{major}.dll" for major in _MAJORS]
    else:
        names = [f"libamdhip64.so.{major}" for major in _MAJORS]
    with suppress(Unsupported):
        return _open(names, "")
    folder = _folder()
    if present := [str(folder / name) for name in names if folder and (folder / name).exists()]:
        return open_library((present[0],), "HIP needs it: repair or reinstall ROCm.")
    where = "HIP_PATH" if WINDOWS else "ROCM_PATH"
    raise Unsupported(
        f"HIP needs AMD's runtime, and none of {', '.join(names)} could be loaded. Install ROCm 5.7, 6 or 7 "
        f"(on Windows, AMD's driver), or set {where} to where it is."
    )


def _compilers_on_windows(major: int, minor: int) -> list[str]:
    """The runtime's own version, and then the SDK's from the newest: the driver brings only the runtime.

    HIP 7.10 to 7.13 put a zero before a minor version of two digits too, as in hiprtc07013.dll.
    """
    folder, stem = _folder(), f"hiprtc{major:02}"
    minors = [path.stem.removeprefix(stem) for path in folder.glob(f"{stem}*.dll")] if folder else []
    others = sorted(filter(str.isdecimal, minors), key=int, reverse=True)
    return [f"{stem}{digits}.dll" for digits in dict.fromkeys([f"{minor:02}", f"0{minor}", *others])]


def open_compiler(runtime: Any, major: int, minor: int) -> Any:
    names = _compilers_on_windows(major, minor) if WINDOWS else [f"libhiprtc.so.{major}"]
    try:
        return _open(names, "Converting a HIP array needs hipRTC: install ROCm, or on Windows the HIP SDK.")
    except Unsupported:
        # Before 7 the runtime holds a copy on Linux.
        if hasattr(runtime, "hiprtcCompileProgram"):
            return runtime
        raise

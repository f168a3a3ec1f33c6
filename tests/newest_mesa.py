"""conda-forge's newest Mesa, Vulkan loader and validation layer, for subprocesses."""

import fcntl
import os
import shutil
import subprocess
from pathlib import Path

PREFIX = Path(__file__).resolve().parents[1] / "build" / "newest-mesa"

_PACKAGES = ["mesalib", "vulkan-validation-layers", "libvulkan-loader"]


def available() -> bool:
    """Say whether it is installed, or micromamba is there to install it."""
    return (PREFIX / "complete").exists() or shutil.which("micromamba") is not None


def environment() -> dict[str, str]:
    """Return the variables to add to a subprocess's, installing on first use.

    They share no name with the Vulkan stand-in's, so the two sets combine in either order.
    """
    _install()
    return {
        "LD_LIBRARY_PATH": _in_front(PREFIX / "lib", "LD_LIBRARY_PATH", ""),
        "XDG_DATA_DIRS": _in_front(PREFIX / "share", "XDG_DATA_DIRS", "/usr/local/share:/usr/share"),
        "VK_DRIVER_FILES": str(next(PREFIX.glob("share/vulkan/icd.d/lvp_icd*.json"))),
        "__EGL_VENDOR_LIBRARY_DIRS": str(PREFIX / "share" / "glvnd" / "egl_vendor.d"),
        # The system's implicit layer belongs to the other Mesa.
        "NODEVICE_SELECT": "1",
    }


def _in_front(directory: Path, variable: str, default: str) -> str:
    return os.pathsep.join(filter(None, [str(directory), os.environ.get(variable) or default]))


def _install() -> None:
    PREFIX.parent.mkdir(exist_ok=True)
    with open(PREFIX.with_suffix(".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if (PREFIX / "complete").exists():
            return
        shutil.rmtree(PREFIX, ignore_errors=True)
        command = ["micromamba", "create", "-y", "-p", PREFIX, "--override-channels", "-c", "conda-forge"]
        result = subprocess.run([*command, *_PACKAGES], capture_output=True, text=True)
        if result.returncode:
            raise RuntimeError(f"Cannot install {', '.join(_PACKAGES)}:\n{result.stdout}{result.stderr}")
        (PREFIX / "complete").touch()

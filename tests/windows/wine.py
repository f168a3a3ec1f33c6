"""Windows CPython under Wine: `python -m tests.windows.wine ARGUMENTS` sets it up and runs it."""

import fcntl
import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from tests.standins.building import MINGW
from tools import native

from . import libraries

ROOT = Path(__file__).parents[2]
HOME = ROOT / "build" / "windows"
PYTHON, PACKAGES, PREFIX = HOME / "python", HOME / "packages", HOME / "prefix"
LOCK = ROOT / "requirements" / "lock.txt"

_OPENCL_12 = Path(__file__).with_name("opencl12.c")
_VERSION = "3.12"
_WHEELS = (
    *("numpy", "cffi", "rich", "platformdirs", "pytest", "pytest-timeout", "colorama"),
    *("moderngl", "glfw", "pillow", "cuda-bindings", "pyopencl"),
)
_ENVIRONMENT = {
    "WINEPREFIX": str(PREFIX),
    "WINEDEBUG": "-all",
    # NumPy needs Microsoft's C runtime. Of those switched off, two would open installers, WMI crashes
    # the `platform` module on Wine 8, and the debugger would wait for a click after any crash.
    "WINEDLLOVERRIDES": "ucrtbase=n,b;mscoree=;mshtml=;wbemprox=;winedbg.exe=",
}


def windows_path(path: Path) -> str:
    return "Z:" + str(path).replace("/", "\\")


def obstacle() -> str | None:
    """Why this machine cannot set it up."""
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        return "it needs Linux on x86-64"
    programs = [
        "wine",
        "xvfb-run",
        MINGW,
        MINGW.replace("gcc", "g++"),
        *([] if PYTHON.exists() else ["micromamba"]),
    ]
    missing = [name for name in programs if not shutil.which(name)]
    return f"it needs {', '.join(missing)}" if missing else None


def _call(*command: object) -> None:
    subprocess.run(list(map(str, command)), check=True, env=os.environ | _ENVIRONMENT)


def _make_python() -> None:
    options = ("--yes", "--quiet", "--platform", "win-64", "--channel", "conda-forge")
    _call("micromamba", "create", "--prefix", PYTHON, *options, f"python={_VERSION}")
    # pip lands here, and Wine would confuse it with Lib.
    shutil.rmtree(PYTHON / "lib", ignore_errors=True)


def _make_packages() -> None:
    options = ("--quiet", "--disable-pip-version-check", "--no-compile", "--only-binary", ":all:")
    target = ("--platform", "win_amd64", "--python-version", _VERSION, "--target", PACKAGES)
    _call(sys.executable, "-m", "pip", "install", *options, *target, "--constraint", LOCK, *_WHEELS)

    (loader,) = PACKAGES.glob("pyopencl.libs/opencl-*.dll")
    (module,) = PACKAGES.glob("pyopencl/_cl*.pyd")
    imports = subprocess.check_output([MINGW.replace("gcc", "objdump"), "-p", module], text=True)
    names = sorted(set(re.findall(r"\bcl[A-Z]\w+", imports)))
    exports = [
        name if name == "clCreateCommandQueueWithProperties" else f"{name} = OpenCL.{name}" for name in names
    ]
    (HOME / "opencl.def").write_text("\n".join(["EXPORTS", *exports]))
    _call(MINGW, "-shared", "-o", loader, HOME / "opencl.def", _OPENCL_12)


def _make_prefix() -> None:
    _call("xvfb-run", "--auto-servernum", "sh", "-c", "wine winecfg -v win10 && wineserver --wait")


def _once(folder: Path, recipe: str, make: Callable[[], None]) -> None:
    stamp = folder.with_suffix(".ready")
    with suppress(FileNotFoundError):
        if folder.exists() and stamp.read_text() == recipe:
            return
    print(f"Setting up {folder.relative_to(ROOT)}", file=sys.stderr)
    stamp.unlink(missing_ok=True)
    shutil.rmtree(folder, ignore_errors=True)
    make()
    stamp.write_text(recipe)


def set_up() -> None:
    HOME.mkdir(parents=True, exist_ok=True)
    with open(HOME / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        _once(PYTHON, _VERSION, _make_python)
        _once(PACKAGES, f"{_VERSION} {_WHEELS}\n{LOCK.read_text()}{_OPENCL_12.read_text()}", _make_packages)
        _once(PREFIX, "win10", _make_prefix)
        # Windows' Python takes this file, and Linux's the one beside it.
        native.build_if_stale(
            native.IN_PLACE.with_name("_native.pyd"),
            ["-Werror", "-static-libgcc"],
            compiler=MINGW,
            headers=PYTHON / "include",
            libraries=[PYTHON / "python3.dll"],
        )


def python(arguments: Sequence[str], variables: Mapping[str, str] = {}) -> subprocess.Popen[str]:
    """Start it in the repository, with a display of its own. Wine 8 can write only to a pipe."""
    set_up()
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    vulkan = PREFIX / "drive_c/windows/system32/vulkan-1.dll"
    built = libraries.of_parties(vulkan)
    if (inherited | dict(variables)).get("WINDOWS_STANDINS"):
        built += libraries.of_standins(vulkan)
        # crossbuf's cache of kernels names the stand-in compiler's files, so it goes with them.
        inherited["WIN_PD_OVERRIDE_LOCAL_APPDATA"] = windows_path(built[-1].parent)
    paths = {
        "WINDOWS_LIBRARIES": ";".join(map(windows_path, built)),
        "WINEPATH": windows_path(PYTHON / "Library" / "bin"),
        "PYTHONPATH": ";".join(
            map(windows_path, (ROOT / "src", PACKAGES, ROOT, Path(__file__).parent / "site"))
        ),
        "PYTHONPYCACHEPREFIX": windows_path(HOME / "bytecode"),
        "PYTHONUTF8": "1",
    }
    command = ["xvfb-run", "--auto-servernum", "wine", str(PYTHON / "python.exe"), *arguments]
    return subprocess.Popen(
        command,
        env=inherited | _ENVIRONMENT | paths | dict(variables),
        cwd=ROOT,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )


def output_of(*arguments: str, **variables: str) -> str:
    """What a run that must succeed prints."""
    with python(arguments, variables) as process:
        output = process.stdout.read()
    assert process.returncode == 0, output
    return output


if __name__ == "__main__":
    if sys.argv[1:] == ["--say-if-left-out"]:
        print(f"The Windows lane was left out: {obstacle()}.\n" if obstacle() else "", end="")
        sys.exit()
    if reason := obstacle():
        sys.exit(f"Windows Python cannot run here: {reason}.")
    with python(sys.argv[1:]) as process:
        sys.stdout.writelines(process.stdout)
    sys.exit(process.returncode)

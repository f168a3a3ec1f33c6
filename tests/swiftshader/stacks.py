"""SwiftShader, a Vulkan driver with real external semaphores, and Zink on top of it, for subprocesses.

Debian ships SwiftShader inside Chromium. Its package is unpacked into `build/`, and not installed.
"""

import fcntl
import json
import shutil
import subprocess
import tempfile
from pathlib import Path

PREFIX = Path(__file__).resolve().parents[2] / "build" / "swiftshader"
_LIBRARY = "libvk_swiftshader.so"


def available() -> bool:
    """Say whether it is unpacked, or apt is there to fetch it."""
    return (PREFIX / "complete").exists() or shutil.which("apt-get") is not None


def vulkan_environment(devices: int = 1) -> dict[str, str]:
    """The variables that make SwiftShader a process's only Vulkan driver, with one device or two."""
    _install()
    return {
        "VK_DRIVER_FILES": ":".join(str(PREFIX / f"icd{number}.json") for number in range(devices)),
        "TEST_VULKAN_DEVICE": "SwiftShader",
    }


def zink_environment() -> dict[str, str]:
    """The same, with the system's Mesa drawing OpenGL through SwiftShader."""
    return vulkan_environment() | {
        "LIBGL_ALWAYS_SOFTWARE": "1",
        "MESA_LOADER_DRIVER_OVERRIDE": "zink",
        "GALLIUM_DRIVER": "zink",
        # SwiftShader lacks features that Zink wants before it offers these versions by itself.
        "MESA_GL_VERSION_OVERRIDE": "3.3",
        "MESA_GLSL_VERSION_OVERRIDE": "330",
    }


def unpack(package: str, target: Path) -> None:
    """Fetch a Debian package with lists of apt's own, so that neither root nor `apt-get update` is needed."""
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "lists" / "partial").mkdir(parents=True)
        apt = ["apt-get", "-qq", f"-oDir::State::Lists={folder}/lists", f"-oDir::Cache={folder}"]
        for command in ([*apt, "update"], [*apt, "download", package]):
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"Cannot fetch {package}:\n{done.stdout}{done.stderr}")
        target.mkdir(parents=True)
        subprocess.run(["dpkg", "-x", *Path(folder).glob("*.deb"), target], check=True)


def _install() -> None:
    PREFIX.parent.mkdir(exist_ok=True)
    with open(PREFIX.with_suffix(".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if (PREFIX / "complete").exists():
            return
        shutil.rmtree(PREFIX, ignore_errors=True)
        unpack("chromium-common", PREFIX / "package")
        chromium = PREFIX / "package" / "usr" / "lib" / "chromium"
        manifest = json.loads((chromium / "vk_swiftshader_icd.json").read_text())
        # The loader takes each copy of the library for another driver, which gives a second device.
        for number in range(2):
            library = shutil.copy(chromium / _LIBRARY, PREFIX / f"{number}-{_LIBRARY}")
            manifest["ICD"]["library_path"] = str(library)
            (PREFIX / f"icd{number}.json").write_text(json.dumps(manifest))
        shutil.rmtree(PREFIX / "package")
        (PREFIX / "complete").touch()

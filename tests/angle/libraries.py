"""ANGLE, an OpenGL ES driver whose semaphores work, from a Debian Chromium that has its libraries."""

import fcntl
import os
import platform
import shutil

from tests.swiftshader import stacks

PREFIX = stacks.PREFIX.with_name("angle")
ABSENT = "this release's chromium-common has only stubs for ANGLE's libraries; 150 had them, 156 does not"
_SMALLEST_REAL_LIBRARY = 1 << 20


def environment() -> dict[str, str] | None:
    """The variables that make ANGLE, on SwiftShader, a process's EGL. `None` if it cannot be had."""
    PREFIX.parent.mkdir(exist_ok=True)
    with open(PREFIX.with_suffix(".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (PREFIX / "complete").exists() and not _install():
            return None
    path = os.pathsep.join(filter(None, [str(PREFIX), os.environ.get("LD_LIBRARY_PATH")]))
    return stacks.vulkan_environment() | {"LD_LIBRARY_PATH": path}


def _install() -> bool:
    """Takes the release's own version, which is the oldest on offer: security updates are newer."""
    shutil.rmtree(PREFIX, ignore_errors=True)
    packages = PREFIX / "packages"
    release = platform.freedesktop_os_release()["VERSION_CODENAME"]
    stacks.unpack(f"chromium-common/{release}", packages / "chromium")
    chromium = packages / "chromium" / "usr" / "lib" / "chromium"
    driver = chromium / "libGLESv2.so"
    if real := driver.exists() and driver.stat().st_size >= _SMALLEST_REAL_LIBRARY:
        stacks.unpack("libxnvctrl0", packages / "xnvctrl")
        # ANGLE looks for these beside its EGL library.
        for library in (driver, chromium / "libvulkan.so.1", *packages.glob("xnvctrl/**/libXNVCtrl.so.0")):
            shutil.copy(library, PREFIX)
        shutil.copy(chromium / "libEGL.so", PREFIX / "libEGL.so.1")
        (PREFIX / "complete").touch()
    shutil.rmtree(packages)
    return real

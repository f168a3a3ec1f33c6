"""The OpenGL device that a window would get, which need not be the one that the commands use."""

import os

import crossbuf

from ..._apis.opengl import headless
from ..._apis.opengl.egl_devices import client_extensions
from ..._apis.opengl.systems import EGL
from ..._core.ffi import ffi
from .. import machine
from ..machine import Record
from ..worker import Setback, Worker

# The variable that names a display, with the EGL platform that opens it and that platform's extension.
_DISPLAYS = {
    "WAYLAND_DISPLAY": (0x31D8, "EGL_EXT_platform_wayland"),
    "DISPLAY": (0x31D5, "EGL_EXT_platform_x11"),
}


def _describe(platform: int, extension: str) -> Record:
    system = EGL()
    if extension in client_extensions(system):
        display = system.calls.GetPlatformDisplayEXT(platform, 0, ffi.NULL)
        if context := headless._create(system.calls, display, False):
            system.bind((display, 0, 0, context))
            return machine.describe_present("opengl")[0]
    raise crossbuf.Unsupported("EGL gave no OpenGL context on the display")


def examine(worker: Worker, windowless: Record | None) -> Record | None:
    """`None` if there is no display that EGL could open."""
    platform = next((platform for name, platform in _DISPLAYS.items() if os.environ.get(name)), None)
    if platform is None or machine.system() != "linux":
        return None
    worker.stop()
    try:
        device = worker.call(_describe, *platform)
    except Setback as setback:
        return setback.record()
    found = {key: device[key] for key in ("name", "driver", "uuid", "software")}
    differs = windowless is None or any(found[key] != windowless[key] for key in ("name", "uuid"))
    return {"status": "ok", "detail": "", "differs": differs} | found

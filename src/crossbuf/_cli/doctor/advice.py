"""The one thing to do about a pair whose data goes through the host."""

import platform
from typing import NamedTuple

from ..machine import TITLES, Record, system


class Planned(NamedTuple):
    route: Record
    # The driver calls that failed during planning.
    failures: list[str]
    # Whether the two devices are known to be different GPUs.
    apart: bool


def one_gpu() -> str:
    """How to bring a window's OpenGL to the GPU that computes."""
    if system() == "win32":
        return "Choose one GPU for python.exe under Settings, Display, Graphics."
    return (
        "Start your program with __NV_PRIME_RENDER_OFFLOAD=1 __GLX_VENDOR_LIBRARY_NAME=nvidia, "
        "or for Mesa with DRI_PRIME=1."
    )


def for_staged(home: Record, guest: Record, planned: Planned, forced: str | None) -> str:
    route, failures, apart = planned
    apis = home["api"], guest["api"]
    if "cpu" in apis:
        return "Nothing: the host has to copy what it cannot address. Keep the work on the device."
    if forced:
        return "Unset CROSSBUF_ROUTE."
    if failures:
        return f"{failures[0]}. Update the GPU's driver, and report what `crossbuf selftest` says."
    if system() == "darwin":
        return "Nothing: macOS's drivers share no memory between these APIs. Results are the same."
    if "microsoft" in platform.release():
        return "Nothing: WSL2's drivers share no memory between these APIs. Results are the same."
    if home["software"] != guest["software"]:
        return _for_software(*((home, guest) if home["software"] else (guest, home)))
    if apart:
        return "They are different GPUs. " + (one_gpu() if "opengl" in apis else "Use one for both.")
    if not (home["graphics"] or guest["graphics"]):
        return "Give the resource a graphics home, and make both of these its guests."
    reasons = route["rejected"].values()
    for fault in home["faults"] + guest["faults"]:
        if any(fault in reason for reason in reasons):
            return f"{fault}. Use another version of that driver."
    if "opencl" in apis:
        return "This OpenCL driver cannot share with it. Update the driver, or compute with another API."
    return "Update the GPU's driver. Some remote desktops offer no sharing; results are the same."


def _for_software(software: Record, gpu: Record) -> str:
    if software["graphics"]:
        return graphics_driver_for(gpu)
    return f"Install the GPU's own {TITLES[software['api']]} driver."


def graphics_driver_for(gpu: Record) -> str:
    remedy = "Install the GPU's own graphics driver"
    if gpu["api"] == "cuda" and system() == "linux":
        return f"{remedy}; in a container, add `graphics` to NVIDIA_DRIVER_CAPABILITIES."
    return f"{remedy}."

"""A strict OpenCL platform over PoCL, with GL sharing, external memory and semaphores."""

from __future__ import annotations

import ctypes
import functools
import os
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import UUID

from tests.standins.building import build_library

if TYPE_CHECKING:
    import pyopencl

Option = bool | str | bytes | UUID | None

LIVE_KINDS = (
    "contexts",
    "queues",
    "memory",
    "gl_objects",
    "imports",
    "acquired",
    "mappings",
    "kernels",
    "events",
    "semaphores",
)


class Standin:
    """Controls the stand-in of this process."""

    def __init__(self, path: Path) -> None:
        self._library = library = ctypes.CDLL(str(path))
        library.standin_set.restype = library.standin_fail.restype = ctypes.c_bool
        library.standin_fail.argtypes = [ctypes.c_char_p, ctypes.c_int, ctypes.c_long, ctypes.c_long]
        for report in (library.standin_violations, library.standin_calls, library.standin_live):
            report.restype = ctypes.c_void_p
        library.standin_collect()

    @property
    def platform(self) -> pyopencl.Platform:
        import pyopencl

        for platform in pyopencl.get_platforms():
            if "stand-in" in platform.name:
                return platform
        raise RuntimeError("No stand-in platform: install PoCL, and call load() before any use of OpenCL.")

    @property
    def device(self) -> pyopencl.Device:
        """It stays usable if the platform is hidden afterwards."""
        (device,) = self.platform.get_devices()
        return device

    def violations(self) -> list[str]:
        """Return the breaches of contract since the last call."""
        return self._lines(self._library.standin_violations())

    def calls(self) -> Counter[str]:
        pairs = map(str.split, self._lines(self._library.standin_calls()))
        return Counter({name: int(count) for name, count in pairs})

    def reset_counts(self) -> None:
        self._library.standin_reset_counts()

    def live(self) -> dict[str, int]:
        """Count what the application holds, for each of `LIVE_KINDS`."""
        counts = Counter(self._lines(self._library.standin_live()))
        return {kind: counts[kind] for kind in LIVE_KINDS}

    def fail(self, call: str, code: int, after: int = 0, times: int | None = 1) -> None:
        """Let `after` calls pass, then make `times` of them (None: all) do nothing and give `code`."""
        if code >= 0:
            raise ValueError(f"OpenCL errors are negative, unlike {code}.")
        self._plant(call, code, after, times)

    def null_handle(self, call: str, after: int = 0, times: int | None = 1) -> None:
        """Make a creating call report success and return a null handle."""
        if not call.startswith("clCreate") or call == "clCreateKernelsInProgram":
            raise ValueError(f"{call} returns no handle.")
        self._plant(call, 0, after, times)

    def set(self, option: str, value: Option) -> None:
        if not self._library.standin_set(option.encode(), _spell(option, value).encode()):
            raise ValueError(f"Cannot set {option!r} to {value!r}.")

    def reset(self) -> None:
        """Restore the options, and drop violations, counts and planted failures. Objects stay."""
        self._library.standin_reset()

    def _plant(self, call: str, code: int, after: int, times: int | None) -> None:
        if not self._library.standin_fail(call.encode(), code, after, -1 if times is None else times):
            raise ValueError(f"The stand-in does not intercept {call}.")

    def _lines(self, address: int) -> list[str]:
        text = ctypes.string_at(address).decode()
        # The process's own `free`, which under AddressSanitizer is not the C library's.
        ctypes.pythonapi.free(ctypes.c_void_p(address))
        return text.splitlines()


@functools.cache
def load() -> Standin:
    """Add the stand-in to this process. The loader looks for it once, at the first OpenCL call."""
    os.environ["OPENCL_LAYERS"] = str(_build())
    return Standin(_build())


def environment(**options: Option) -> dict[str, str]:
    """Return the variables to add for a subprocess, which then prints violations on standard error."""
    settings = ",".join(f"{option}={_spell(option, value)}" for option, value in options.items())
    return {"OPENCL_LAYERS": str(_build()), "STANDIN_OPENCL": settings}


@functools.cache
def _build() -> Path:
    sources = sorted(Path(__file__).parent.glob("*.c"))
    # The loader unloads its layers at exit, when the stand-in's threads may still be running.
    flags = ["-fvisibility=hidden", "-Wl,-z,nodelete,-Bsymbolic", "-ldl"]
    return build_library("libopencl_standin.so", sources, flags)


def _spell(option: str, value: Option) -> str:
    if isinstance(value, UUID):
        return value.hex
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, str):
        return value
    if option.endswith("_uuid") and value is None:
        return ""
    return "on" if value else "off"

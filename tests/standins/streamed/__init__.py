"""What the CUDA and HIP stand-ins share: a core in C, a compiler, and the harness."""

import ctypes
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from ..building import build_library, system_of

_HERE = Path(__file__).resolve().parent
_TEXT_SIZE = 1 << 18
_SYSTEM_FLAGS = {
    "linux": ["-fvisibility=hidden", "-Wl,-Bsymbolic,--no-undefined", "-ldl"],
    # Without the two macros gl.h would include windows.h, whose names clash with the core's.
    "windows": ["-DAPIENTRY=", "-DWINGDIAPI=", "-lopengl32"],
}

Value = bool | int | str | bytes


class Standin:
    """Steers and observes the stand-in that this process has loaded."""

    def __init__(self, driver: Path, compiler: Path) -> None:
        self._driver = ctypes.CDLL(str(driver), ctypes.RTLD_GLOBAL)
        self._libraries = [self._driver, ctypes.CDLL(str(compiler), ctypes.RTLD_GLOBAL)]
        self._driver.standin_host_waits.restype = ctypes.c_long
        self._driver.standin_host_waits_here.restype = ctypes.c_long
        for library in self._libraries:
            library.standin_set.restype = ctypes.c_bool

    def violations(self) -> list[str]:
        """Return and forget the misuse seen so far, each as "call: what was wrong"."""
        return [line for library in self._libraries for line in _lines(library.standin_violations)]

    def calls(self) -> Counter[str]:
        """Count the driver's and the compiler's calls, by unversioned name."""
        pairs = (line.split() for library in self._libraries for line in _lines(library.standin_calls))
        return Counter({name: int(count) for name, count in pairs})

    def host_waits(self) -> int:
        """Count the calls that would block the host, whether or not work was pending."""
        return self._driver.standin_host_waits()

    def host_waits_here(self) -> int:
        """Count those of this thread."""
        return self._driver.standin_host_waits_here()

    def reset_counts(self) -> None:
        for library in self._libraries:
            library.standin_reset_counts()

    def live(self) -> dict[str, int]:
        """Count, by kind, the objects that the application has yet to free. Kinds with none are left out."""
        return dict(Counter(_lines(self._driver.standin_live)))

    def fail(self, call: str, code: int, after: int = 0, times: int = 1) -> None:
        """Let `after` calls through, then fail `times` of them (-1 for all) with no effect."""
        self._check_entry_point(call)
        self.set("fail", f"{call}:{int(code)}:{after}:{times}")

    def null_handle(self, call: str) -> None:
        """Make a creating call report success and return a null handle, until `reset`."""
        self._check_entry_point(call)
        self.set("null_handle", call)

    def hang(self, hung: bool = True) -> None:
        """Stop or resume all queued work."""
        self.set("hang", hung)

    def set(self, option: str, value: Value) -> None:
        setting = _setting(option, value)
        for library in self._libraries:
            if not library.standin_set(setting.encode()):
                raise ValueError(f"The stand-in has no setting {setting!r}")

    def reset(self) -> None:
        """Undo every injected fault and option."""
        for library in self._libraries:
            library.standin_reset()

    def _check_entry_point(self, call: str) -> None:
        names = (call, f"{call}_v2")
        if not any(hasattr(library, name) for library in self._libraries for name in names):
            raise ValueError(f"The stand-in has no entry point {call!r}")


def build_driver(name: str, home: Path, entry_points: str, variable: str, flags: Sequence[str]) -> Path:
    """`home` has the folder `entry_points`, and maybe one for each system.

    `variable` is where a subprocess finds its options.
    """
    system = system_of(name)
    folders = _HERE / "core", _HERE / system, home / entry_points, home / system
    return _build(name, [path for folder in folders for path in sorted(folder.glob("*.c"))], variable, flags)


def build_compiler(name: str, source: Path, variable: str, flags: Sequence[str]) -> Path:
    prelude = f'-DPRELUDE="{_HERE / "compiler" / "prelude.h"}"'
    sources = [_HERE / system_of(name) / "system.c", _HERE / "compiler" / "compiler.c", source]
    return _build(name, sources, variable, [prelude, *flags])


def _build(name: str, sources: Sequence[Path], variable: str, flags: Sequence[str]) -> Path:
    common = [f'-DOPTIONS_VARIABLE="{variable}"', *_SYSTEM_FLAGS[system_of(name)]]
    return build_library(name, [_HERE / "control.c", *sources], [*flags, *common])


def settings(options: dict[str, Value]) -> str:
    return ",".join(_setting(option, value) for option, value in options.items())


def _lines(fill) -> list[str]:
    text = ctypes.create_string_buffer(_TEXT_SIZE)
    fill(text, ctypes.c_size_t(_TEXT_SIZE))
    return text.value.decode().splitlines()


def _setting(option: str, value: Value) -> str:
    if isinstance(value, bytes):
        return f"{option}={value.hex()}"
    return f"{option}={value if isinstance(value, str) else int(value)}"


def prepend(variable: str, *entries: Path | str) -> str:
    return ":".join(str(entry) for entry in (*entries, os.environ.get(variable)) if entry)

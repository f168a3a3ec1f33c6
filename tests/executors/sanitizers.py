"""Builds the extension with AddressSanitizer and UBSan, and gives the environment that runs it."""

import os
import subprocess
from pathlib import Path

from tools import native

FLAGS = ("-g", "-fno-omit-frame-pointer", "-fsanitize=address,undefined,float-cast-overflow")
FLAGS += ("-fno-sanitize-recover=all",)
# pytest must leave standard error alone, or a report would be lost with the process.
PYTEST_ARGUMENTS = ("--capture=sys",)
# Those that reach most of the extension in the least time.
TESTS = (
    "tests/executors/test_build.py::test_the_tests_run_on_the_executor_that_was_asked_for",
    "tests/programs",
    "tests/speed/test_warm_calls.py",
    "tests/speed/test_warm_cuda.py",
    "tests/arrays/test_native.py",
    "tests/video/test_native.py",
    "tests/conformance/test_driver_errors.py",
    "tests/reliability/test_recovery.py",
)
_PLANTED = Path(__file__).with_name("planted.c")


def runtime() -> dict[str, str]:
    """The variables with which Python can load a library that has AddressSanitizer."""
    # The sanitizer must come first, and must find C++'s exception functions when it starts.
    libraries = [
        subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    return {
        "LD_PRELOAD": ":".join(libraries),
        # Python and the drivers free little at exit. A test's child process preloads a stand-in first.
        "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1:verify_asan_link_order=0",
    }


def environment(folder: Path, optimisation: str) -> dict[str, str]:
    """Puts into `folder` a package that differs from crossbuf only in its extension."""
    package = folder / "crossbuf"
    binary = package / native.IN_PLACE.name
    native.build(binary, [*FLAGS, optimisation], compiler="gcc", libraries=[_PLANTED])
    for entry in native.IN_PLACE.parent.iterdir():
        if entry.name != binary.name:
            (package / entry.name).symlink_to(entry)
    return runtime() | {
        "PYTHONPATH": os.pathsep.join(map(str, (folder, native.ROOT))),
        # Python's own allocator would hide the ends of small objects, and the reuse of freed ones.
        "PYTHONMALLOC": "malloc",
        "CROSSBUF_NATIVE": "",
    }

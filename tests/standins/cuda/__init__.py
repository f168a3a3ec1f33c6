"""A strict stand-in for NVIDIA's driver and NVRTC. README.md says what it enforces."""

import functools
from importlib.metadata import distribution
from pathlib import Path

from ..streamed import Standin, Value, build_compiler, build_driver, prepend, settings

OPTIONS_VARIABLE = "CUDA_STANDIN"

_HERE = Path(__file__).resolve().parent


@functools.cache
def load() -> Standin:
    """Make this process use the stand-in. Call it before `cuda.bindings` makes its first call."""
    return Standin(*_build())


def environment(**options: Value) -> dict[str, str]:
    """Return the variables to add to a subprocess's environment so that it uses the stand-in."""
    driver, compiler = _build()
    return {
        "LD_LIBRARY_PATH": prepend("LD_LIBRARY_PATH", driver.parent, compiler.parent),
        # cuda.bindings prefers the wheel's NVRTC to any that is not loaded already.
        "LD_PRELOAD": prepend("LD_PRELOAD", compiler.name),
        OPTIONS_VARIABLE: settings(options),
    }


@functools.cache
def _build() -> tuple[Path, Path]:
    def flags(package: str, header: str) -> list[str]:
        found = next(file for file in distribution(package).files or () if file.name == header)
        return [f"-isystem{Path(found.locate()).parent}"]

    sources = sorted(_HERE.glob("driver/*.c"))
    return (
        build_driver("libcuda.so.1", sources, OPTIONS_VARIABLE, flags("nvidia-cuda-runtime", "cuda.h")),
        build_compiler(
            "libnvrtc.so.13", _HERE / "nvrtc.c", OPTIONS_VARIABLE, flags("nvidia-cuda-nvrtc", "nvrtc.h")
        ),
    )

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
    major = distribution("cuda-bindings").version.partition(".")[0]
    return build("libcuda.so.1", f"libnvrtc.so.{major}")


def build(driver: str, compiler: str, *driver_flags: str) -> tuple[Path, Path]:
    """The libraries of these names, which also say what system they are for."""

    def include(package: str, header: str) -> str:
        found = next(file for file in distribution(package).files or () if file.name == header)
        return f"-isystem{Path(found.locate()).parent}"

    flags = [include("nvidia-cuda-runtime", "cuda.h"), *driver_flags]
    return (
        build_driver(driver, _HERE, "driver", OPTIONS_VARIABLE, flags),
        build_compiler(
            compiler, _HERE / "nvrtc.c", OPTIONS_VARIABLE, [include("nvidia-cuda-nvrtc", "nvrtc.h")]
        ),
    )

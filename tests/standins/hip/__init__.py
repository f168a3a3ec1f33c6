"""A strict stand-in for AMD's HIP runtime and hipRTC. README.md says what it enforces."""

import functools
from pathlib import Path

from ..streamed import Standin, Value, build_compiler, build_driver, prepend, settings
from .releases import headers

OPTIONS_VARIABLE = "HIP_STANDIN"
ARCHITECTURE = "gfx1030"

_HERE = Path(__file__).resolve().parent


@functools.cache
def load(major: int = 5) -> Standin:
    """Make this process use the stand-in. Call it before crossbuf first looks for HIP."""
    return Standin(*build(major))


def environment(major: int = 5, **options: Value) -> dict[str, str]:
    """Return the variables to add to a subprocess's environment so that it uses the stand-in."""
    # Preloaded, since a real runtime of a later version would otherwise come first.
    return {"LD_PRELOAD": prepend("LD_PRELOAD", *build(major)), OPTIONS_VARIABLE: settings(options)}


@functools.cache
def build(major: int) -> tuple[Path, Path]:
    """The runtime and the compiler."""
    return build_named(major, f"libamdhip64.so.{major}", f"libhiprtc.so.{major}")


def build_named(major: int, runtime: str, compiler: str, *runtime_flags: str) -> tuple[Path, Path]:
    """The libraries of these names, which also say what system they are for."""
    flags = ["-D__HIP_PLATFORM_AMD__", f'-DARCHITECTURE="{ARCHITECTURE}"']
    return (
        build_driver(
            runtime, _HERE, "runtime", OPTIONS_VARIABLE, [*flags, f"-I{headers(major)}", *runtime_flags]
        ),
        # hiprtc.h is HIP 5's for every version.
        build_compiler(compiler, _HERE / "hiprtc.c", OPTIONS_VARIABLE, flags),
    )

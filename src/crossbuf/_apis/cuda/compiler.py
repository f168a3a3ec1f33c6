"""Compiles CUDA C++ with NVRTC, and loads it."""

from typing import TYPE_CHECKING, Any

from cuda.bindings import nvrtc

from ..._core.errors import DriverError, Unsupported, missing_extra
from ..streamed.cache import compiled
from .binding import call, create, cu

if TYPE_CHECKING:
    from .context import CudaContext

# The oldest major version for which crossbuf has an extra.
_OLDEST_CUDA = 12


def _install_nvrtc(major: int) -> str:
    return f"Install CUDA {major}'s NVRTC: in crossbuf's source folder, run pip install \".[cuda{major}]\"."


def _call(function: Any, *arguments: object) -> Any:
    try:
        results = function(*arguments)
    except RuntimeError as error:
        raise missing_extra("nvidia-cuda-nvrtc", "cuda", "Converting a CUDA array") from error
    if results[0]:
        raise DriverError("cuda", function.__name__, int(results[0]), results[0].name)
    return results[-1] if len(results) <= 2 else results[1:]


def _output(program: Any, kind: str) -> bytes:
    output = bytearray(_call(getattr(nvrtc, f"nvrtcGet{kind}Size"), program))
    _call(getattr(nvrtc, f"nvrtcGet{kind}"), program, output)
    return bytes(output)


def _options(architecture: int) -> list[bytes]:
    """For machine code, which any driver of NVRTC's major version loads; for a GPU newer than NVRTC, PTX."""
    known = (known for known in _call(nvrtc.nvrtcGetSupportedArchs) if known <= architecture)
    nearest = max(known, default=None)
    if nearest is None:
        raise Unsupported(
            f"This NVRTC cannot compile for a GPU as old as sm_{architecture}. {_install_nvrtc(_OLDEST_CUDA)}"
        )
    target = f"{'sm' if nearest == architecture else 'compute'}_{nearest}"
    return [f"--gpu-architecture={target}".encode(), b"--fmad=false"]


def compile_source(source: str, options: list[bytes]) -> bytes:
    program = _call(nvrtc.nvrtcCreateProgram, source.encode(), b"crossbuf.cu", 0, [], [])
    try:
        (code,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
        if code:
            log = _output(program, "ProgramLog").rstrip(b"\0").decode(errors="replace")
            raise DriverError("cuda", "nvrtcCompileProgram", int(code), f"{code.name}: {log}")
        return _output(program, "CUBIN" if b"=sm_" in options[0] else "PTX")
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def code_for(source: str, architecture: int) -> bytes:
    """What `cuModuleLoadData` takes, from the cache if this compiler has made it before."""
    options = _options(architecture)
    inputs = _call(nvrtc.nvrtcVersion), options, source
    return compiled("nvrtc", inputs, lambda: compile_source(source, options))


def load_kernel(context: "CudaContext", source: str, name: str) -> Any:
    """A `CUfunction`, whose module stays loaded until exit."""
    architecture = 10 * context.attribute("COMPUTE_CAPABILITY_MAJOR") + context.attribute(
        "COMPUTE_CAPABILITY_MINOR"
    )
    compiler, driver = _call(nvrtc.nvrtcVersion)[0], call(cu.cuDriverGetVersion) // 1000
    if compiler > driver:
        remedy = _install_nvrtc(driver) if driver >= _OLDEST_CUDA else "Update NVIDIA's driver."
        raise Unsupported(
            f"The compiler, NVRTC {compiler}, is newer than NVIDIA's driver, which loads code only up to "
            f"CUDA {driver}. {remedy}"
        )
    image = code_for(source, architecture)
    with context.current(), context.relaxed():
        return create(cu.cuModuleGetFunction, create(cu.cuModuleLoadData, image), name.encode())

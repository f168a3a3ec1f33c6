"""Compiles CUDA C++ with NVRTC, keeps the result on disk for later processes, and loads it."""

import hashlib
import os
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cuda.bindings import nvrtc
from platformdirs import user_cache_path

from ..._core.errors import DriverError, missing_extra
from .binding import create, cu

if TYPE_CHECKING:
    from .context import CudaContext

# An entry is the SHA-256 of its name and code, and then the code. Another format takes another folder.
_CACHE_FOLDER = "nvrtc-1"
_DIGEST_SIZE = hashlib.sha256().digest_size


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
    nearest = max(known, default=architecture)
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


def _digest(entry: Path, code: bytes) -> bytes:
    return hashlib.sha256(entry.name.encode() + code).digest()


def _recall(entry: Path) -> bytes | None:
    try:
        content = entry.read_bytes()
    except OSError:
        return None
    code = content[_DIGEST_SIZE:]
    return code if content[:_DIGEST_SIZE] == _digest(entry, code) else None


def _remember(entry: Path, code: bytes) -> None:
    with suppress(OSError):
        entry.parent.mkdir(0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=entry.parent) as folder:
            draft = Path(folder, entry.name)
            draft.write_bytes(_digest(entry, code) + code)
            os.replace(draft, entry)


def code_for(source: str, architecture: int) -> bytes:
    """What `cuModuleLoadData` takes, from the cache if this compiler has made it before."""
    options = _options(architecture)
    key = hashlib.sha256(repr((_call(nvrtc.nvrtcVersion), options, source)).encode()).hexdigest()
    entry = user_cache_path("crossbuf", appauthor=False) / _CACHE_FOLDER / key
    code = _recall(entry)
    if code is None:
        code = compile_source(source, options)
        _remember(entry, code)
    return code


def load_kernel(context: "CudaContext", source: str, name: str) -> Any:
    """A `CUfunction`, whose module stays loaded until exit."""
    architecture = 10 * context.attribute("COMPUTE_CAPABILITY_MAJOR") + context.attribute(
        "COMPUTE_CAPABILITY_MINOR"
    )
    image = code_for(source, architecture)
    with context.current():
        return create(cu.cuModuleGetFunction, create(cu.cuModuleLoadData, image), name.encode())

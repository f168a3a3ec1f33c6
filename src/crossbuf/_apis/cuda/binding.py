"""`cuda-bindings`, with error codes turned into exceptions."""

from functools import cache
from typing import Any

from ..._core.errors import DriverError, Unsupported, missing_extra, null_handle

try:
    from cuda.bindings import driver as cu
except ImportError as error:
    raise missing_extra("cuda-bindings", "cuda", "CUDA") from error

__all__ = ["call", "create", "cu", "failure", "initialise"]

# After one of these, every CUDA call in the process fails.
_STICKY = {226, 700, 702, 710, *range(714, 720), 721, 810, 911}


def failure(function: Any, code: Any) -> DriverError:
    meaning = getattr(code, "name", "")
    if int(code) in _STICKY:
        meaning += (
            ": earlier work, perhaps not crossbuf's, broke the CUDA context, so the process must restart"
        )
    return DriverError("cuda", function.__name__, int(code), meaning)


def call(function: Any, *arguments: object) -> Any:
    """The function's result, if it has one."""
    results = function(*arguments)
    if results[0]:
        raise failure(function, results[0])
    return results[-1] if len(results) < 3 else results[1:]


def create(function: Any, *arguments: object) -> Any:
    """The handle or pointer that the function returns, which is not null."""
    handle = call(function, *arguments)
    if not int(handle):
        raise null_handle("cuda", function.__name__)
    return handle


@cache
def initialise() -> None:
    try:
        call(cu.cuInit, 0)
    except DriverError as error:
        raise Unsupported(
            f"CUDA has no usable device: {error}. Check `nvidia-smi` and CUDA_VISIBLE_DEVICES."
        ) from error
    except RuntimeError as error:
        raise Unsupported(
            "CUDA needs NVIDIA's driver, and its library (libcuda) could not be loaded."
        ) from error

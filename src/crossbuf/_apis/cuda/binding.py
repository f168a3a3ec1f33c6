"""`cuda-bindings`, with error codes turned into exceptions."""

import sys
from functools import cache
from typing import Any

from ..._core.errors import DriverError, Error, Unsupported, missing_extra, null_handle
from ..streamed.capture import CAPTURE_ERRORS, capturing


def _absent(error: Unsupported) -> Unsupported:
    """`error`, unless the user's "cuda" was most likely an AMD GPU, for which its remedy is no use."""
    if not getattr(getattr(sys.modules.get("torch"), "version", None), "hip", None):
        return error
    return Unsupported(
        'To crossbuf "cuda" is NVIDIA\'s CUDA, which is not available here. This torch is a ROCm build, '
        'whose "cuda" devices are HIP\'s: say "hip", or pass a torch.device such as tensor.device.'
    )


try:
    from cuda.bindings import driver as cu
except ImportError as error:
    raise _absent(missing_extra("cuda-bindings", "cuda", "CUDA")) from error

__all__ = ["call", "create", "cu", "failure", "initialise"]

# After one of these, every CUDA call in the process fails.
_STICKY = {226, 700, 702, 710, *range(714, 720), 721, 810, 911}


def failure(function: Any, code: Any) -> Error:
    if int(code) in CAPTURE_ERRORS:
        return capturing("CUDA", f"The driver refuses {function.__name__}")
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
        message = f"CUDA has no usable device: {error}. Check `nvidia-smi` and CUDA_VISIBLE_DEVICES."
        raise _absent(Unsupported(message)) from error
    except RuntimeError as error:
        message = "CUDA needs NVIDIA's driver, and its library (libcuda) could not be loaded."
        raise _absent(Unsupported(message)) from error

"""Warp's arrays, devices and streams."""

from typing import Any

import numpy as np
import warp

from .. import _apis
from .._apis.cpu.context import HOST
from .._arrays.strided import Strided
from .._core.context import Context, Queue
from .._core.errors import StateError, Unsupported


def device(spec: Any) -> tuple[Context, Queue] | None:
    """A Warp device stands for the stream that is current on it."""
    if not isinstance(spec, warp.Device | warp.Stream):
        return None
    where = spec if isinstance(spec, warp.Device) else spec.device
    if where.is_cpu:
        return HOST, None
    if not where.is_primary:
        raise Unsupported(f"Warp's device {where} is a CUDA context other than its GPU's primary one.")
    stream = spec.stream if spec is where else spec
    context = _apis.load("cuda").numbered(where.ordinal)
    return context, context.queue_for(stream.cuda_stream or 0)


def describe(array: Any, stream: object) -> Strided | None:
    if not isinstance(array, warp.array):
        if hasattr(array, "contiguous"):
            raise TypeError(f"A Warp {type(array).__name__} has no strides. Pass its contiguous().")
        return None
    if array.device is None or (array.size and not array.ptr):
        raise StateError("This Warp array has no storage. Make one with a shape, as warp.zeros does.")
    where = device(array.device)
    assert where is not None
    # These give vectors and matrices axes of their own. DLPack would too, but it has no structs.
    interface = array.__array_interface__ if array.device.is_cpu else array.__cuda_array_interface__
    struct = hasattr(array.dtype, "numpy_dtype")
    dtype = np.dtype(array.dtype.numpy_dtype() if struct else interface["typestr"])
    described = Strided(
        where[0], None, array.ptr or 0, interface["shape"], interface["strides"], dtype, array, where[1], True
    )
    if not struct and getattr(array.dtype, "_wp_scalar_type_", array.dtype).__name__ == "bfloat16":
        described.dtype, described.bfloat16 = np.dtype(np.uint16), True
    return described

"""JAX's arrays and devices."""

from types import SimpleNamespace
from typing import Any

import jax

from .. import _apis
from .._apis.cpu.context import HOST
from .._arrays.strided import Strided
from .._core.context import Context, Queue
from .._core.errors import StateError, Unsupported
from . import protocols


def device(spec: Any) -> tuple[Context, Queue] | None:
    """JAX keeps its streams to itself, so its GPU stands for the default stream."""
    if not isinstance(spec, jax.Device):
        return None
    if spec.platform == "cpu":
        return HOST, None
    if spec.platform != "gpu":
        raise Unsupported(
            f"crossbuf cannot reach JAX's {spec.platform} device. `write` takes its arrays, through the host."
        )
    api = _apis.load("hip" if "rocm" in spec.client.platform_version else "cuda")
    context = api.numbered(spec.local_hardware_id)
    return context, context.default_queue


def is_immutable(array: Any) -> bool:
    return True


def describe(array: Any, stream: object) -> Strided | None:
    if isinstance(array, jax.core.Tracer):
        raise TypeError(
            "A JAX tracer has no memory. Return it from the jitted function, and pass the result."
        )
    if not isinstance(array, jax.Array):
        return None
    if jax.dtypes.issubdtype(array.dtype, jax.dtypes.extended):
        raise TypeError(f"crossbuf cannot convert JAX's {array.dtype}. Use jax.random.key_data.")
    if array.is_deleted():
        raise StateError("This JAX array has been deleted, or donated to a computation.")
    if len(array.devices()) > 1:
        raise ValueError("This JAX array lies on several devices. Move it to one with jax.device_put.")
    (where,) = array.devices()
    if where.platform in ("cpu", "gpu"):
        # Of JAX's protocols, only DLPack orders the array's computation before a stream.
        exporter = SimpleNamespace(__dlpack__=array.__dlpack__, __dlpack_device__=array.__dlpack_device__)
        described = protocols.describe(exporter, stream)
    else:
        described = protocols.describe_copy(array, f"JAX's {where.platform} device")
    assert described is not None
    # Its capsule does not say so.
    described.read_only = "JAX arrays are immutable; leave out out=, and pass the result to JAX"
    # Nothing can overwrite the array, so the host need not wait for the copy.
    described.ordered = True
    return described

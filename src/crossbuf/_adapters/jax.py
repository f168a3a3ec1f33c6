"""JAX's arrays, whose DLPack capsules do not say that they are immutable."""

from typing import Any

from .._arrays.strided import Strided
from . import protocols


def describe(array: Any, stream: object) -> Strided | None:
    described = protocols.describe(array, stream)
    if described is not None:
        described.read_only = "JAX arrays are immutable; leave out out=, and pass the result to JAX"
    return described

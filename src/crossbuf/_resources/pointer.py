"""`from_pointer`, which lets `write` and `read` take a raw pointer in place of an array."""

import operator
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, SupportsIndex

from numpy.typing import DTypeLike

from .._arrays.strided import Recogniser, Strided
from .._core.layout import ShapeLike, as_dtype, as_shape, buffer_layout, c_strides
from .devices import DeviceSpec, resolve

_form = operator.attrgetter("context", "queue", "shape", "strides", "dtype")


def _recogniser(_: object, described: Strided) -> Recogniser | None:
    form = _form(described)

    def address_of(other: _Pointer) -> int | None:
        return other._described.offset if _form(other._described) == form else None

    return Recogniser(address_of) if described.data is None else None


class _Pointer:
    def __init__(self, described: Strided) -> None:
        self._described = described

    def _crossbuf_strided(self) -> Strided:
        return replace(self._described, recogniser=_recogniser)

    def __repr__(self) -> str:
        return (
            f"<crossbuf pointer {self._described.shape} {self._described.dtype} of {self._described.context}>"
        )


def from_pointer(
    pointer: Any,
    shape: ShapeLike,
    dtype: DTypeLike,
    device: DeviceSpec,
    *,
    strides: Iterable[SupportsIndex] | None = None,
    owner: object = None,
) -> object:
    """Describe raw memory, as an argument for `write` and `read`.

    Those calls copy on `device`'s queue. Unless you give them a `stream`, they wait until the copy is done.

    Args:
        pointer: An address or, on OpenCL, a `cl_mem` handle or a `pyopencl.Buffer`.
        shape: The array's shape.
        dtype: Its element type.
        device: Where it is.
        strides: In bytes; C order by default.
        owner: Kept alive for as long as the result, and any copy that uses it.
    """
    where, element = resolve(device, None), as_dtype(dtype)
    converter = where._context.converter
    if converter is None:
        raise ValueError(f"{where.api} has no pointers. Use `share` for its objects.")
    handle = getattr(pointer, "int_ptr", pointer)
    if isinstance(handle, bool | float) or not hasattr(handle, "__int__"):
        raise TypeError(f"A pointer is an integer, not {type(pointer).__name__}.")
    if not 0 < int(handle) < 1 << 63:
        raise ValueError(f"{int(handle)} is not a pointer.")
    extents, element = buffer_layout(as_shape(shape), element.newbyteorder("=")).shape, element.base
    steps = c_strides(extents, element.itemsize) if strides is None else tuple(map(operator.index, strides))
    if len(steps) != len(extents):
        raise ValueError(f"strides {steps} do not match shape {extents}.")
    described = Strided(
        where._context, None, int(handle), extents, steps, element, (owner, pointer, where), where._queue
    )
    converter.adopt_pointer(described)
    return _Pointer(described)

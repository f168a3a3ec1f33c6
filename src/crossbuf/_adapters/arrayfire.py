"""The arrays of `arrayfire` and `arrayfire-py`, which are column-major, lazy and copy-on-write."""

from ctypes import c_bool, c_int, c_longlong, c_void_p
from typing import Any

import arrayfire
import numpy as np

from .._arrays.strided import Strided
from .._core.errors import StateError
from .arrayfire_library import Library

# In the order of `af_dtype`.
DTYPES = tuple(
    map(np.dtype, ("f4", "c8", "f8", "c16", "?", "i4", "u4", "u1", "i8", "u8", "i2", "u2", "f2", "i1"))
)


class _Reference:
    """Keeps an array's memory out of ArrayFire's pool, even if the Python object is given other memory."""

    def __init__(self, library: Library, handle: c_void_p) -> None:
        self._library = library
        self._handle = c_void_p()
        self._handle.value = library.get(c_void_p, "af_retain_array", handle)

    def __del__(self) -> None:
        if self._handle:
            with self._library.at_home_of(self._handle):
                self._library.call("af_release_array", self._handle)


def _handle(array: Any) -> c_void_p:
    # In arrayfire-py the handle's `value` is always None, whatever it holds.
    handle = c_void_p.from_buffer_copy(array.arr)
    if not handle:
        raise StateError(
            "This ArrayFire array has no storage yet. Give it dimensions, or assign it a result."
        )
    return handle


def _evaluate(library: Library, handle: c_void_p) -> None:
    if library.get(c_bool, "af_is_sparse", handle):
        raise TypeError("A sparse ArrayFire array has no strides. Make it dense first.")
    library.call("af_eval", handle)


def unshare(array: Any) -> None:
    """Give an array that is about to be written memory of its own."""
    if not isinstance(array, arrayfire.Array):
        return
    library, handle = Library(), _handle(array)
    with library.at_home_of(handle):
        _evaluate(library, handle)
        if library.get(c_int, "af_get_data_ref_count", handle) > 1:
            # This copies the array and locks the copy. A lock of the user's stays, on the original.
            library.get(c_void_p, "af_get_device_ptr", handle)
            library.call("af_unlock_array", handle)


def describe(array: Any, stream: object) -> Strided | None:
    if not isinstance(array, arrayfire.Array):
        return None
    library, handle = Library(), _handle(array)
    with library.at_home_of(handle):
        context, queue = library.active_queue()
        _evaluate(library, handle)
        if context.is_host:
            library.call("af_sync", -1)
        dtype = DTYPES[library.get(c_int, "af_get_type", handle)]
        shape = library.per_axis("af_get_dims", handle)
        while len(shape) > 1 and shape[-1] == 1:
            shape.pop()
        steps = library.per_axis("af_get_strides", handle)[: len(shape)]
        offset = library.get(c_longlong, "af_get_offset", handle) * dtype.itemsize
        # Unlike the device pointer, the raw one takes no lock and does not copy a view.
        pointer = library.get(c_void_p, "af_get_raw_ptr", handle) or 0
        # The pool reuses memory in the order of ArrayFire's own queue, which covers a copy there.
        owner = array if stream is None else _Reference(library, handle)

    strides = tuple(step * dtype.itemsize for step in steps)
    described = Strided(context, None, pointer + offset, tuple(shape), strides, dtype, owner, queue, True)
    if context.api == "opencl" and pointer:
        import pyopencl

        described.data, described.offset = pyopencl.Buffer.from_int_ptr(pointer, retain=True), offset
    return described

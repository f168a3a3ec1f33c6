"""Reads DLPack capsules, and makes them for device memory."""

import ctypes
from typing import Any, NamedTuple

import numpy as np

from .._core.hostmem import array_at
from .._core.layout import MAX_AXES, c_strides

CPU, CUDA, CUDA_HOST, ROCM, ROCM_HOST, CUDA_MANAGED = 1, 2, 3, 10, 11, 13
_BFLOAT = 4
_TYPES_BY_CODE = {0: "i1 i2 i4 i8", 1: "u1 u2 u4 u8", 2: "f2 f4 f8", _BFLOAT: "u2", 5: "c8 c16", 6: "b1"}
_DTYPES = {
    (code, 8 * dtype.itemsize): dtype
    for code, names in _TYPES_BY_CODE.items()
    for dtype in map(np.dtype, names.split())
}
_READ_ONLY, _COPIED = 1, 2


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


# Prototypes of our own, since those on `ctypes.pythonapi` are shared with other libraries.
_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Imported(NamedTuple):
    """The memory lives as long as `capsule`, which is left unconsumed so that it frees itself."""

    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype[Any]
    bfloat16: bool
    writable: bool
    capsule: object


def _open(capsule: object) -> tuple[_Tensor, int]:
    name = _capsule_name(capsule)
    pointer = _capsule_pointer(capsule, name)
    if name == b"dltensor":
        return _Tensor.from_address(pointer), 0
    if name != b"dltensor_versioned" or (versioned := _Versioned.from_address(pointer)).major != 1:
        raise TypeError("The array's __dlpack__ gave no unused capsule of DLPack 0 or 1.")
    return versioned.tensor, versioned.flags


def consume(array: Any, stream: int | None) -> Imported:
    """Import `array`. Its library orders the work that produces it before `stream`."""
    keywords = {} if stream is None else {"stream": stream}
    try:
        capsule = array.__dlpack__(max_version=(1, 0), **keywords)
    except TypeError:
        capsule = array.__dlpack__(**keywords)
    tensor, flags = _open(capsule)

    bfloat16 = tensor.code == _BFLOAT
    dtype = _DTYPES.get((tensor.code, tensor.bits))
    if dtype is None or not tensor.lanes:
        raise TypeError(
            f"crossbuf cannot read DLPack type code {tensor.code} with {tensor.bits} bits and "
            f"{tensor.lanes} lanes. Cast the array to a standard dtype."
        )
    if not 0 <= tensor.ndim <= MAX_AXES:
        raise ValueError(f"An array has at most {MAX_AXES} axes, not {tensor.ndim}.")
    shape = tuple(tensor.shape[: tensor.ndim])
    size = dtype.itemsize * tensor.lanes
    if tensor.strides:
        strides = tuple(stride * size for stride in tensor.strides[: tensor.ndim])
    else:
        strides = c_strides(shape, size)
    if tensor.lanes > 1:
        shape, strides = (*shape, tensor.lanes), (*strides, dtype.itemsize)
    writable = not flags & (_READ_ONLY | _COPIED)
    return Imported(tensor.data + tensor.byte_offset, shape, strides, dtype, bfloat16, writable, capsule)


def export(
    address: int,
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
    device: tuple[int, int],
    owner: object,
    max_version: tuple[int, int] | None,
) -> object:
    """A capsule for C-contiguous device memory, which keeps `owner` alive.

    It is NumPy's with the device changed, so its deleter is native code that is safe without the
    GIL and at exit. NumPy never touches the memory.
    """
    bfloat16 = dtype.name == "bfloat16"
    if dtype.kind == "V" and not bfloat16:
        raise BufferError("DLPack has no structured dtypes. Use __cuda_array_interface__, or `ptr`.")
    element = np.dtype(np.uint16) if bfloat16 else dtype
    capsule = array_at(address, shape, element, owner=owner).__dlpack__(max_version=max_version)
    tensor, _ = _open(capsule)
    tensor.device_type, tensor.device_id = device
    tensor.code = _BFLOAT if bfloat16 else tensor.code
    return capsule

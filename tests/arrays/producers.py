"""Arrays of no known library, which offer one protocol each."""

import ctypes
from types import SimpleNamespace

import numpy as np

_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
# Offsets from dlpack.h.
_VERSIONED_TENSOR = 32
_FIELDS = {
    "device_type": (8, ctypes.c_int32),
    "ndim": (16, ctypes.c_int32),
    "code": (20, ctypes.c_uint8),
    "bits": (21, ctypes.c_uint8),
    "lanes": (22, ctypes.c_uint16),
}
DLPACK_CUDA, DLPACK_BFLOAT = 2, 4


class DLPack:
    """NumPy's capsule for `array`, with some `fields` of its DLTensor replaced."""

    def __init__(self, array, byte_offset=0, **fields):
        self._array, self._byte_offset, self._fields = array, byte_offset, fields
        self.streams = []

    def __dlpack_device__(self):
        return self._fields.get("device_type", 1), 0

    def __dlpack__(self, *, stream=None, max_version=None):
        self.streams.append(stream)
        capsule = self._array.__dlpack__(max_version=max_version)
        if max_version:
            tensor = _pointer(capsule, b"dltensor_versioned") + _VERSIONED_TENSOR
        else:
            tensor = _pointer(capsule, b"dltensor")
        for name, value in self._fields.items():
            offset, kind = _FIELDS[name]
            kind.from_address(tensor + offset).value = value
        ctypes.c_uint64.from_address(tensor).value -= self._byte_offset
        ctypes.c_uint64.from_address(tensor + 40).value += self._byte_offset
        return capsule


class OldDLPack(DLPack):
    def __dlpack__(self, *, stream=None):
        return super().__dlpack__(stream=stream)


def interface(view, address):
    """The array interface of `view`'s elements, were the first at `address`."""
    return view.__array_interface__ | {"data": (address, False), "strides": view.strides}


def cuda_interface(view, address, **entries):
    return SimpleNamespace(__cuda_array_interface__=interface(view, address) | entries)


def cuda_dlpack(view, address, kind=DLPack, **fields):
    unreadable = np.asarray(SimpleNamespace(__array_interface__=interface(view, address)))
    return kind(unreadable, device_type=DLPACK_CUDA, **fields)

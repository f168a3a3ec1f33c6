"""Gives a context of Wine's OpenCL the Win32 extensions, in crossbuf's tables of functions.

Memory and semaphores are those of the stand-in GPU, which opens a handle only as the kind that it is.
"""

import ctypes
from ctypes import POINTER, c_bool, c_int, c_uint64, c_void_p
from types import SimpleNamespace

import pyopencl as cl

import crossbuf
from crossbuf._apis.opencl import external
from crossbuf._apis.opencl.binding import calls

from .standin import library

# From cl_ext.h.
MEMORY_NT, MEMORY_KMT, SEMAPHORE_NT, SEMAPHORE_KMT = 0x2061, 0x2062, 0x2056, 0x2057
_MEMORY_FD, _SEMAPHORE_FD, _MEMORY_QUERY, _SEMAPHORE_QUERY = 0x2060, 0x2055, 0x204F, 0x204D
_BINARY, _MEMORY_DEVICES = [0x203D, 1], 0x2051
# As payloads.h numbers them.
_KINDS = {MEMORY_NT: 1, MEMORY_KMT: 2, SEMAPHORE_NT: 5, SEMAPHORE_KMT: 6}


class _Payload(ctypes.Structure):
    _fields_ = [("bytes", c_void_p), ("size", c_uint64)]


def _bound(name, result, *parameters):
    return ctypes.CFUNCTYPE(result, *parameters)((name, library))


_open = _bound("open_payload", POINTER(_Payload), c_void_p, c_int)
_turn = _bound("binary_turn", c_uint64, c_void_p, c_bool)
_reach, _signal = (_bound(name, c_bool, c_void_p, c_uint64) for name in ("reach", "signal_now"))


class SharingOpenCL:
    """`imported` has the type of each handle that it took. It lists the fd types too, as a trap."""

    def __init__(self, monkeypatch, memory_types, semaphore_types=()):
        self.queue = cl.CommandQueue(cl.Context(cl.get_platforms()[0].get_devices()[:1]))
        self.imported, self._acquired = [], set()
        self._offered = {
            _MEMORY_QUERY: [_MEMORY_FD, *memory_types],
            _SEMAPHORE_QUERY: [_SEMAPHORE_FD, *semaphore_types],
        }
        table = SimpleNamespace(**{name: getattr(self, name) for name in external.EXTENSION_SIGNATURES})
        self.device = crossbuf.device(self.queue)
        context = self.device._context
        context.extensions |= {"cl_khr_external_memory", "cl_khr_external_semaphore"}
        context.uuid = crossbuf.device("vulkan").uuid
        monkeypatch.setitem(vars(calls), "CreateBufferWithProperties", self.CreateBufferWithProperties)
        with monkeypatch.context() as briefly:
            briefly.setitem(vars(calls), "GetDeviceInfo", self.GetDeviceInfo)
            briefly.setattr(external, "extension_calls", lambda *_: table)
            context.external = external.CLExternalSharing(context)

    def _payload(self, query, properties):
        handle_type, handle, end = properties
        assert handle_type in self._offered[query][1:] and end == 0, properties
        payload = _open(handle, _KINDS[handle_type])
        assert payload, f"the handle is not of type {handle_type:#x}"
        self.imported.append(handle_type)
        return payload.contents

    def GetDeviceInfo(self, device, query, size, found, _):
        found[0 : len(self._offered[query])] = self._offered[query]
        return 0

    def CreateBufferWithProperties(self, context, properties, flags, size, host, code):
        assert properties[2:5] == [_MEMORY_DEVICES, self.queue.device.int_ptr, 0]
        payload = self._payload(_MEMORY_QUERY, properties[:2] + properties[5:])
        assert (size, host) == (payload.size, 0)
        memory = (ctypes.c_char * size).from_address(payload.bytes)
        buffer = cl.Buffer(self.queue.context, flags | cl.mem_flags.USE_HOST_PTR, hostbuf=memory)
        ctypes.WinDLL("OpenCL.dll").clRetainMemObject(c_void_p(buffer.int_ptr))
        return buffer.int_ptr

    def EnqueueAcquireExternalMemObjectsKHR(self, queue, count, memories, *_):
        assert self._acquired.isdisjoint(memories)
        self._acquired.update(memories)
        return 0

    def EnqueueReleaseExternalMemObjectsKHR(self, queue, count, memories, *_):
        assert self._acquired.issuperset(memories)
        self._acquired.difference_update(memories)
        return 0

    def CreateSemaphoreWithPropertiesKHR(self, context, properties, code):
        assert properties[:2] == _BINARY
        return ctypes.addressof(self._payload(_SEMAPHORE_QUERY, properties[2:]))

    def EnqueueWaitSemaphoresKHR(self, queue, count, semaphores, *_):
        assert _reach(semaphores[0], _turn(semaphores[0], False))
        return 0

    def EnqueueSignalSemaphoresKHR(self, queue, count, semaphores, *_):
        self.queue.finish()
        assert _signal(semaphores[0], _turn(semaphores[0], True))
        return 0

    def ReleaseSemaphoreKHR(self, semaphore):
        return 0

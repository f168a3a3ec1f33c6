"""Direct3D 12's party, on d3d12app.c."""

import ctypes
import functools
import math
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np

import crossbuf
from tests.support.party import SHAPE, Party

from .libraries import STANDINS, build_library

DIRECT, COMPUTE, COPY = 0, 2, 3
DEFAULT, UPLOAD, READBACK = 1, 2, 3
RGBA8 = 28
_library = ctypes.CDLL(str(build_library("d3d12app")))
_parties = []


def app(name, *arguments, result=ctypes.c_void_p):
    function = ctypes.CFUNCTYPE(result)((f"app_{name}", _library))
    return function(*(ctypes.c_uint64(item) if isinstance(item, int) else item for item in arguments))


@functools.cache
def users_device(kind=DIRECT):
    device = app("device", ctypes.CDLL("d3d12.dll").D3D12CreateDevice)
    return crossbuf.D3D12Device(device, app("queue", device, kind))


class D3D12Party(Party):
    """Its own objects are on the host: bytes to copy in, or where a copy out lands."""

    def __init__(self, cleanup, device):
        super().__init__(cleanup)
        self.spec = device
        self._made = []
        _parties.append(self)
        cleanup.callback(self._close)

    def _close(self):
        self.finish()
        _parties.remove(self)
        if not _parties:
            app("finish")
        for made in self._made:
            app("release", made)

    def own(self, pointer):
        assert pointer
        self._made.append(pointer)
        return pointer

    def finish(self):
        assert app("idle", self.spec.queue, result=ctypes.c_int)

    def create(self, extent, format=0, *, heap=DEFAULT, shared=False, flags=0):
        made = app("create", self.spec.device, heap, shared, format, *(*extent, 1, 1)[:3], flags)
        return crossbuf.D3D12Resource(self.spec, self.own(made))

    def new(self, data, like=None):
        return SimpleNamespace(data=data.tobytes())

    def copy(self, source, target, shape):
        inward, rows, pitch = isinstance(source, SimpleNamespace), ctypes.c_uint(), ctypes.c_uint()
        resource, data = (target, source.data) if inward else (source, None)
        delay = 0 if STANDINS else self.slowness
        address = app(
            "copy",
            self.spec.queue,
            resource.handle,
            data,
            math.prod(shape),
            delay,
            ctypes.byref(rows),
            ctypes.byref(pitch),
        )
        if not inward:
            target.rows = range(address, address + rows.value * pitch.value, pitch.value)

    def download(self, own, shape):
        self.finish()
        row = math.prod(shape) // len(own.rows)
        return np.frombuffer(b"".join(ctypes.string_at(at, row) for at in own.rows), np.uint8).reshape(shape)

    def adoptable(self, kind):
        form = ([math.prod(SHAPE)], 0) if kind.endswith("buffer") else (SHAPE[1::-1], RGBA8)
        native = self.create(*form, shared=kind.startswith("shared"))
        self.fill(native, np.zeros(SHAPE, np.uint8))
        return native

    @contextmanager
    def stalled(self):
        gate = self.own(app("fence", self.spec.device, False))
        app("wait", self.spec.queue, gate, 1)
        try:
            yield
        finally:
            app("host_signal", gate, 1)

"""wgpu's party, which uses only wgpu's own calls."""

import functools
import math

import numpy as np
import wgpu

from tests.support.party import SHAPE, Party

COPIES = "COPY_SRC|COPY_DST"
ADOPTED = ("own-buffer", "own-image")
_BALLAST_BYTES = 4 << 20


def new_device():
    (adapter, *_) = (
        each for each in wgpu.gpu.enumerate_adapters_sync() if each.info["backend_type"] == "Vulkan"
    )
    return adapter.request_device_sync()


lasting_device = functools.cache(new_device)


def _packing(shape):
    return {"bytes_per_row": math.prod(shape[1:])}, (shape[1], shape[0], 1)


class WgpuParty(Party):
    """Every other `fill` is a write that wgpu only queues. Copies are submitted, behind other work."""

    def __init__(self, cleanup):
        super().__init__(cleanup)
        self.spec = self.device = lasting_device()
        self._ballast = self.device.create_buffer(size=_BALLAST_BYTES, usage=COPIES)
        self._fills = 0

    def _texture(self, shape):
        return self.device.create_texture(size=_packing(shape)[1], format="rgba8unorm", usage=COPIES)

    def _queue_write(self, target, data):
        if isinstance(target, wgpu.GPUTexture):
            self.device.queue.write_texture({"texture": target}, data, *_packing(data.shape))
        else:
            self.device.queue.write_buffer(target, 0, data)

    def new(self, data, like=None):
        if isinstance(like, wgpu.GPUTexture):
            own = self._texture(data.shape)
        else:
            own = self.device.create_buffer(size=data.nbytes, usage=COPIES)
        self._queue_write(own, data)
        return own

    def fill(self, native, data):
        self._fills += 1
        (self._queue_write if self._fills % 2 else super().fill)(native, data)

    def copy(self, source, target, shape):
        encoder = self.device.create_command_encoder()
        for _ in range(self.slowness):
            encoder.clear_buffer(self._ballast)
        if isinstance(source, wgpu.GPUTexture):
            encoder.copy_texture_to_texture({"texture": source}, {"texture": target}, _packing(shape)[1])
        else:
            encoder.copy_buffer_to_buffer(source, 0, target, 0, math.prod(shape))
        self.device.queue.submit([encoder.finish()])

    def download(self, own, shape):
        queue = self.device.queue
        is_texture = isinstance(own, wgpu.GPUTexture)
        data = (
            queue.read_texture({"texture": own}, *_packing(shape)) if is_texture else queue.read_buffer(own)
        )
        return np.frombuffer(data, np.uint8).reshape(shape)

    def adoptable(self, kind):
        if kind.endswith("image"):
            return self._texture(SHAPE)
        return self.device.create_buffer(size=math.prod(SHAPE), usage=COPIES)

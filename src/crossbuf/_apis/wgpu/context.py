"""A wgpu device that is not connected, and so shares by the staged route alone."""

from typing import Any, NoReturn

import numpy as np

from ..._core.capabilities import HostSharing
from ..._core.context import Context, Queue
from ..._core.errors import Unsupported
from ..._core.external import NoHandles
from ..._core.layout import Box, Layout
from ..._core.memory import Memory
from ..._core.wgpu_natives import WgpuObject
from .buffers import Buffer, new_buffer
from .textures import Texture, new_texture


class _NoMapping(HostSharing):
    def __init__(self, reason: str) -> None:
        self._reason = reason

    def obstacle(self) -> str:
        return self._reason

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise Unsupported(self._reason)

    import_host = emit_to_host = _refuse


class StagedContext(Context):
    api = "wgpu"
    graphics = True

    def __init__(self, gpu_device: Any, why_not_connected: str) -> None:
        super().__init__()
        self.gpu_device = gpu_device
        info = gpu_device.adapter.info
        self.name, self.driver = info["device"], f"{info['backend_type']} {info['description']}"
        self.software = info["adapter_type"] == "CPU"
        reason = f"wgpu exposes no native handles: {why_not_connected}"
        self.external, self.host_sharing = NoHandles(reason), _NoMapping(reason)

    def native(self, queue: Queue) -> Any:
        return self.gpu_device.queue

    def buffer_memory(self, layout: Layout, native: WgpuObject) -> Memory:
        return Buffer(self, layout, native)

    def texture_memory(self, layout: Layout, native: WgpuObject) -> Memory:
        return Texture(self, layout, native)

    def allocate(self, layout: Layout, queue: Queue, *, image: bool, host_visible: bool = False) -> Memory:
        if image:
            return Texture(self, layout, WgpuObject(new_texture(self.gpu_device, layout)))
        return Buffer(self, layout, WgpuObject(new_buffer(self.gpu_device, layout.nbytes)))

    def pads(self, layout: Layout) -> bool:
        return layout.channels == 3

    def copy(self, source: Memory, target: Memory, box: Box, queue: Queue) -> None:
        rows = np.empty((box.depth, box.height, box.width * source.layout.texel), np.uint8)
        source.download(rows, box, queue)
        target.upload(rows, box, queue)

    def wait(self, queue: Queue) -> None:
        """Nothing to wait for: wgpu copies what it is given at once, and a download waits by itself."""

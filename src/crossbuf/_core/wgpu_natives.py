"""How the adapter hands one of wgpu's objects to `share`."""

from typing import Any


class WgpuObject:
    """A `GPUBuffer` or `GPUTexture`, and its `GPUDevice`."""

    def __init__(self, device: Any, resource: Any) -> None:
        self.device = device
        self.resource = resource

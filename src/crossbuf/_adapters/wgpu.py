"""wgpu's buffers and textures."""

from typing import Any

import wgpu

from .._core.wgpu_natives import WgpuObject


def native(obj: Any) -> object:
    if isinstance(obj, wgpu.GPUTextureView):
        raise TypeError("A GPUTextureView cannot be shared. Share its texture.")
    return WgpuObject(obj) if isinstance(obj, (wgpu.GPUBuffer, wgpu.GPUTexture)) else None

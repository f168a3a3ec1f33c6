"""pygfx's buffers and textures, whose wgpu objects it makes on first use."""

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pygfx
import wgpu

from .._apis.wgpu import lend_new_buffer
from .._core.wgpu_natives import WgpuObject
from .private import PrivateNames

_PRIVATE = PrivateNames("pygfx", "0.17")
with _PRIVATE.importing():
    from pygfx.renderers.wgpu.engine.mipmapsutil import generate_texture_mipmaps
    from pygfx.renderers.wgpu.engine.shared import get_shared
    from pygfx.renderers.wgpu.engine.update import ensure_wgpu_object, update_resource

_Buffer, _Texture = wgpu.BufferUsage, wgpu.TextureUsage
# Usage is fixed once the object exists, and pygfx has not yet worked out what it will need.
_BUFFER_USAGE = _Buffer.COPY_SRC | _Buffer.COPY_DST | _Buffer.VERTEX | _Buffer.INDEX | _Buffer.STORAGE
_BUFFER_USAGE |= _Buffer.UNIFORM | _Buffer.INDIRECT
_TEXTURE_USAGE = _Texture.COPY_SRC | _Texture.COPY_DST | _Texture.TEXTURE_BINDING
# Which of these a texture can have depends on its format, its dimensions and the device.
_RENDERED, _STORED = _Texture.RENDER_ATTACHMENT, _Texture.STORAGE_BINDING


def _make_texture(texture: Any) -> Any:
    usage = texture._wgpu_usage | _TEXTURE_USAGE
    for optional in (_RENDERED | _STORED, _RENDERED, _STORED):
        texture._wgpu_usage = usage | optional
        with suppress(wgpu.GPUValidationError):
            return ensure_wgpu_object(texture)
    texture._wgpu_usage = usage
    return ensure_wgpu_object(texture)


def _make_buffer(buffer: Any) -> None:
    buffer._wgpu_usage |= _BUFFER_USAGE
    # A zero-copy buffer is a multiple of 4 bytes long, and has exactly these usages. pygfx makes any other.
    if buffer.nbytes % 4 == 0 and buffer._wgpu_usage == _BUFFER_USAGE:
        buffer._wgpu_object = lend_new_buffer(get_shared().device, buffer.nbytes)
        buffer._gfx_mark_for_sync()


@_PRIVATE.needed
def native(obj: Any) -> object:
    if not isinstance(obj, (pygfx.Buffer, pygfx.Texture)):
        return None
    if isinstance(obj, pygfx.Texture):
        on_written = partial(generate_texture_mipmaps, obj) if obj.generate_mipmaps else None
        return WgpuObject(obj._wgpu_object or _make_texture(obj), on_written), {"drawn_unscaled": True}
    if obj._wgpu_object is None:
        _make_buffer(obj)
    made = ensure_wgpu_object(obj)
    if obj.data is not None:
        data = np.asarray(obj.data)
        return made, {"shape": data.shape, "dtype": data.dtype}
    count, _, scalar = (obj.format or "u1").rpartition("x")
    return made, {"shape": (-1, int(count)) if count else -1, "dtype": scalar.replace("s", "i")}


def prepare(obj: Any, native: object) -> None:
    """Send the changes that pygfx has waiting, which its next frame would put over ours."""
    update_resource(obj)

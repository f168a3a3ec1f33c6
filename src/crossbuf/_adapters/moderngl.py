"""moderngl's buffers, textures, renderbuffers and framebuffers."""

from typing import Any

import moderngl

from .._apis.opengl import constants as c
from .._core.errors import StateError
from .._core.natives import GLBuffer, GLFramebuffer, GLRenderbuffer, GLTexture

_TARGETS = {
    moderngl.Texture: c.TEXTURE_2D,
    moderngl.Texture3D: c.TEXTURE_3D,
    moderngl.TextureArray: c.TEXTURE_2D_ARRAY,
    moderngl.TextureCube: c.TEXTURE_CUBE_MAP,
}


def native(obj: Any) -> object:
    if isinstance(getattr(obj, "mglo", None), moderngl.InvalidObject):
        raise StateError(f"This moderngl {type(obj).__name__} has been released.")
    if isinstance(obj, moderngl.Buffer):
        return GLBuffer(obj.glo)
    if isinstance(obj, moderngl.Renderbuffer):
        return GLRenderbuffer(obj.glo)
    if isinstance(obj, moderngl.Framebuffer):
        depth_only = obj.color_attachments == () and obj.depth_attachment is not None
        return GLFramebuffer(obj.glo, "depth" if depth_only else "color")
    for kind, target in _TARGETS.items():
        if isinstance(obj, kind):
            return GLTexture(obj.glo, c.TEXTURE_2D_MULTISAMPLE if getattr(obj, "samples", 0) else target)
    return None

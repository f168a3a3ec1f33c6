"""Dear ImGui's textures, through imgui-bundle and its OpenGL renderer."""

from typing import Any

from imgui_bundle import hello_imgui, imgui, immvision

from .._core.natives import GLTexture


def native(obj: Any) -> object:
    if isinstance(obj, (imgui.ImTextureRef, imgui.ImTextureData)):
        name = obj.get_tex_id()
    elif isinstance(obj, hello_imgui.TextureGpu):
        name = obj.texture_id()
    elif isinstance(obj, immvision.GlTexture):
        name = obj.texture_id
    else:
        return None
    if not name:
        raise ValueError(
            f"This {type(obj).__name__} has no storage yet. Give it a texture, or let ImGui draw a frame."
        )
    return GLTexture(name)

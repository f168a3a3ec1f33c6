"""fastplotlib's graphics, which keep their data in pygfx's textures and buffers."""

from typing import Any

from fastplotlib import graphics

from .._core.errors import StateError, Unsupported
from .._core.wgpu_natives import WgpuObject
from .private import PrivateNames

_PRIVATE = PrivateNames("fastplotlib", "0.7")


def native(obj: Any) -> Any:
    if isinstance(obj, (graphics.LineGraphic, graphics.ScatterGraphic)):
        return _PRIVATE.get(obj, "world_object.geometry.positions")
    if isinstance(obj, graphics.GraphicCollection):
        raise Unsupported(f"A {type(obj).__name__} has storage for each of its graphics. Share those.")
    if not isinstance(obj, (graphics.ImageGraphic, graphics.ImageVolumeGraphic)):
        return None
    textures = _PRIVATE.get(obj, "data.buffer")
    if textures.size > 1:
        raise Unsupported(
            f"This image is too large for one texture, and lies in {textures.size}. "
            "Share each of those in its `data.buffer`."
        )
    return textures.item()


def prepare(graphic: Any, shared: WgpuObject) -> None:
    if (storage := native(graphic)) is not None and storage._wgpu_object is not shared.resource:
        raise StateError(f"The {type(graphic).__name__} has new storage. Close this, and share it again.")

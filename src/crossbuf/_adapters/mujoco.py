"""MuJoCo's `Renderer`. Each use draws its scene, as `render` does, but does not read it back."""

from typing import Any

import mujoco
import numpy as np

from .._core.errors import StateError
from .._core.natives import GLFramebuffer

_FLAT_SHADING = [mujoco.mjtRndFlag.mjRND_SEGMENT.value, mujoco.mjtRndFlag.mjRND_IDCOLOR.value]


def _render_context(renderer: Any) -> Any:
    if renderer._mjr_context is None:
        raise StateError("The MuJoCo renderer is closed.")
    return renderer._mjr_context


def native(obj: Any) -> object:
    if not isinstance(obj, mujoco.Renderer):
        return None
    # The framebuffer has the model's offscreen size, of which the renderer uses one corner.
    return GLFramebuffer(_render_context(obj).offFBO), {"region": np.s_[: obj.height, : obj.width]}


def context(obj: Any) -> object:
    return obj._gl_context if isinstance(obj, mujoco.Renderer) else None


def prepare(renderer: Any, native: GLFramebuffer) -> None:
    scene = renderer.scene
    flags = scene.flags.copy()
    try:
        # MuJoCo draws depth so, which turns off multisampling and transparency.
        if native.attachment == "depth":
            scene.flags[_FLAT_SHADING] = True
        viewport = mujoco.MjrRect(0, 0, renderer.width, renderer.height)
        mujoco.mjr_render(viewport, scene, _render_context(renderer))
    finally:
        scene.flags[:] = flags

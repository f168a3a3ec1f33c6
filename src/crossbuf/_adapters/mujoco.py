"""MuJoCo's `Renderer`. Each use draws its scene, as `render` does, but does not read it back.

MuJoCo draws depth and segmentation with flat shading, into the same framebuffer as colour.
"""

from functools import lru_cache, partial
from typing import Any
from weakref import WeakKeyDictionary

import mujoco
import numpy as np

from .._core.errors import StateError
from .._core.natives import GLFramebuffer
from .._core.observations import GLObservation, Labels, Projection
from . import read_together
from .private import PrivateNames

_PRIVATE = PrivateNames("mujoco", "4.2")
_Flag = mujoco.mjtRndFlag
_FLAT_SHADING = [_Flag.mjRND_SEGMENT.value, _Flag.mjRND_IDCOLOR.value]
_WIREFRAME, _SKYBOX = _Flag.mjRND_WIREFRAME.value, _Flag.mjRND_SKYBOX.value
_SKYBOX_TEXTURE = mujoco.mjtTexture.mjTEXTURE_SKYBOX.value

# The kinds of picture that each renderer's framebuffer has held since the present call began.
_drawn: WeakKeyDictionary[Any, set[str]] = WeakKeyDictionary()


def _render_context(renderer: Any) -> Any:
    if (found := _PRIVATE.get(renderer, "_mjr_context")) is None:
        raise StateError("The MuJoCo renderer is closed.")
    return found


def native(obj: Any) -> object:
    return attachment(obj, "color")


def attachment(obj: Any, name: Any) -> object:
    if not isinstance(obj, mujoco.Renderer):
        return None
    # The framebuffer has the model's offscreen size, of which the renderer uses one corner.
    return _observation(obj, name), {"region": np.s_[: obj.height, : obj.width]}


def _observation(renderer: Any, name: Any) -> GLObservation:
    source = partial(GLFramebuffer, _render_context(renderer).offFBO)
    if name == "segmentation":
        return GLObservation(source(), partial(_draw, renderer, name), labels=partial(_labels, renderer))
    if name in ("depth", "linear-depth"):
        projection = None if name == "depth" else partial(_projection, renderer)
        return GLObservation(source("depth"), partial(_draw, renderer, "depth"), projection)
    return GLObservation(source(name), partial(_draw, renderer, "color"))


def context(obj: Any) -> object:
    return _PRIVATE.get(obj, "_gl_context") if isinstance(obj, mujoco.Renderer) else None


def prepare(renderer: Any, native: GLObservation | GLFramebuffer) -> None:
    """An observation is drawn as it is copied. A framebuffer that guests see in place is drawn now."""
    prepared = read_together.get(set())
    if renderer not in prepared:
        prepared.add(renderer)
        _drawn[renderer] = set()
    if isinstance(native, GLFramebuffer):
        _draw(renderer, "depth" if native.attachment == "depth" else "color")


def _draw(renderer: Any, kind: str) -> None:
    drawn = _drawn.setdefault(renderer, set())
    if kind in drawn:
        return
    if kind == "depth" and "color" in drawn and _shading_leaves_depth_alone(renderer):
        drawn.add(kind)
        return
    drawn.clear()
    scene = renderer.scene
    flags = scene.flags.copy()
    try:
        if kind != "color":
            scene.flags[_FLAT_SHADING] = True
        viewport = mujoco.MjrRect(0, 0, renderer.width, renderer.height)
        mujoco.mjr_render(viewport, scene, _render_context(renderer))
    finally:
        scene.flags[:] = flags
    drawn.update(["color"] if kind == "color" else ["depth", "segmentation"])


def _shading_leaves_depth_alone(renderer: Any) -> bool:
    """Whether a picture in colour has the depths of a flat one, which has none of these effects."""
    scene = renderer.scene
    return not (
        _render_context(renderer).offSamples
        or scene.flags[_WIREFRAME]
        or (scene.flags[_SKYBOX] and _SKYBOX_TEXTURE in renderer.model.tex_type)
        or any(geom.transparent for geom in scene.geoms[: scene.ngeom])
    )


def _projection(renderer: Any) -> Projection:
    model = renderer.model
    limits, extent = model.vis.map, model.stat.extent
    return _rounded(limits.znear * extent, limits.zfar * extent, bool(renderer.scene.camera[0].orthographic))


@lru_cache(maxsize=16)
def _rounded(near: float, far: float, orthographic: bool) -> Projection:
    """The planes that OpenGL's float32 matrix stands for. The far one can be off by a part in 10,000."""
    if not orthographic:
        n, f = np.float32(near), np.float32(far)
        shift, scale = float((f + n) / (f - n) / 2 - np.float32(0.5)), float(f * n / (f - n))
        near, far = scale / (1 + shift), scale / shift if shift else np.inf
    return Projection(near, far, orthographic, reversed=True)


def _labels(renderer: Any) -> Labels:
    scene = renderer.scene
    labels = np.full((scene.ngeom + 2, 2), -1, np.int32)
    for geom in scene.geoms[: scene.ngeom]:
        if geom.segid >= 0:
            labels[geom.segid + 1] = geom.objid, geom.objtype
    return labels

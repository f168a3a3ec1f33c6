"""napari's image layers, each of which a viewer draws with one of vispy's visuals."""

from contextlib import AbstractContextManager
from typing import Any

import napari
from vispy.gloo.context import get_current_canvas
from vispy.visuals import ImageVisual, VolumeVisual

from .._core.errors import ContextError, StateError, Unsupported
from .._core.natives import GL_TEXTURE_3D, GLTexture
from . import ask
from .private import PrivateNames

_PRIVATE = PrivateNames("napari", "0.10")


def _canvas(viewer: Any) -> Any:
    return _PRIVATE.get(viewer, "window._qt_viewer.canvas._scene_canvas")


def _viewers(layer: Any) -> list[Any]:
    return [viewer for viewer in _PRIVATE.get(napari.Viewer, "_instances") if layer in viewer.layers]


def context(obj: Any) -> object:
    if not isinstance(obj, napari.layers.Image):
        return None
    viewers = _viewers(obj)
    if len(viewers) > 1:
        raise ValueError(f"The layer is in {len(viewers)} viewers. Name one with context=.")
    return _canvas(viewers[0]) if viewers else None


def activate(obj: Any) -> AbstractContextManager[None] | None:
    if not isinstance(obj, napari.Viewer):
        return None
    if obj not in _PRIVATE.get(napari.Viewer, "_instances"):
        raise ContextError("The viewer was closed, and its OpenGL context was destroyed.")
    return ask("activate", _canvas(obj))  # type: ignore[no-any-return]


def native(obj: Any) -> object:
    if not isinstance(obj, napari.layers.Layer):
        return None
    if not isinstance(obj, napari.layers.Image):
        raise Unsupported(f"napari works out what it draws of a {type(obj).__name__} layer. Share an Image.")
    if obj.multiscale:
        raise Unsupported(
            "A multiscale layer gets new storage as the view moves. Share one of a single scale."
        )
    viewer = next((viewer for viewer in _viewers(obj) if _canvas(viewer) is get_current_canvas()), None)
    if viewer is None:
        raise ValueError("This layer has no storage yet. Add it to the viewer first.")
    if not obj.visible:
        raise ValueError("A hidden layer has no storage, and showing it uploads its data. Show it first.")
    visual = _PRIVATE.get(_PRIVATE.get(viewer, "window._qt_viewer.canvas.layer_to_visual")[obj], "node")
    if not isinstance(visual, (ImageVisual, VolumeVisual)):
        raise Unsupported("This layer is too large for one texture, so napari draws it in tiles.")
    return visual


def prepare(layer: Any, native: GLTexture) -> None:
    if not isinstance(layer, napari.layers.Image):
        return
    dimensions = 3 if native.target == GL_TEXTURE_3D else 2
    if not any(viewer.dims.ndisplay == dimensions for viewer in _viewers(layer)):
        raise StateError(f"The layer is no longer shown in {dimensions}D. Close this, and share it again.")

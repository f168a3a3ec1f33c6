"""pyrender's `OffscreenRenderer`, whose framebuffer keeps the frame of its last `render`."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from math import inf
from typing import Any

import pyrender

from .._core.errors import ContextError, Unsupported
from .._core.natives import GLFramebuffer
from .._core.observations import GLObservation, Projection
from . import ask
from .private import PrivateNames

_PRIVATE = PrivateNames("pyrender", "0.1.45")


def native(obj: Any) -> object:
    if not isinstance(obj, pyrender.OffscreenRenderer):
        return None
    return _framebuffer(obj, "color")


def attachment(obj: Any, name: object) -> object:
    if name != "linear-depth" or not isinstance(obj, pyrender.OffscreenRenderer):
        return None
    depth = _framebuffer(obj, "depth")
    _projection(obj)
    return GLObservation(depth, projection=partial(_projection, obj)), {}


def _framebuffer(renderer: Any, name: Any) -> GLFramebuffer:
    if not _platform(renderer).supports_framebuffers():
        raise Unsupported("On OSMesa pyrender draws into host memory. Set PYOPENGL_PLATFORM=egl.")
    if (resolved := _PRIVATE.get(renderer, "_renderer._main_fb")) is None:
        raise ValueError("This OffscreenRenderer has no storage yet. Call its `render` first.")
    return GLFramebuffer(resolved, name)


def _projection(renderer: Any) -> Projection:
    """pyrender's own depth takes every camera for a perspective one, and has 0 where nothing is."""
    near, far = (_PRIVATE.get(renderer, f"_renderer._latest_{plane}") for plane in ("znear", "zfar"))
    return Projection(near, inf if far is None else far, background=0)


def _platform(renderer: Any) -> Any:
    if (platform := _PRIVATE.get(renderer, "_platform")) is None:
        raise ContextError("The OffscreenRenderer was deleted, and its OpenGL context was destroyed.")
    return platform


def context(obj: Any) -> object:
    return obj if isinstance(obj, pyrender.OffscreenRenderer) else None


def activate(obj: Any) -> AbstractContextManager[None] | None:
    return _current(obj) if isinstance(obj, pyrender.OffscreenRenderer) else None


def watch(obj: Any) -> object:
    return ask("watch", getattr(_platform(obj), "_window", None)) if context(obj) else None


@contextmanager
def _current(renderer: Any) -> Iterator[None]:
    platform = _platform(renderer)
    # By default the context is that of a hidden window, and pyglet keeps its own note of the current one.
    if by_pyglet := ask("activate", getattr(platform, "_window", None)):
        with by_pyglet:
            yield
    else:
        platform.make_current()
        yield

"""pyglet's textures, regions, sprites, buffers, framebuffers and windows."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np
import pyglet

from .._apis.opengl.uploads import bindings_kept
from .._core.errors import ContextError, StateError
from .._core.natives import GLBuffer, GLFramebuffer, GLRenderbuffer, GLTexture
from .private import PrivateNames

_PRIVATE = PrivateNames("pyglet", "2.1")


def _name(obj: Any) -> int:
    name = obj.id if getattr(obj, "_id", 0) is not None else None
    if name is None:
        raise StateError(f"This pyglet {type(obj).__name__} has been deleted.")
    return int(name)


def _texture(texture: Any) -> object:
    gl = pyglet.gl
    defaults: dict[str, object] = {}
    owner = texture
    if isinstance(texture, pyglet.image.TextureRegion):
        owner = texture.owner
        region = np.s_[texture.y : texture.y + texture.height, texture.x : texture.x + texture.width]
        if min(texture.x, texture.y) < 0 or region[0].stop > owner.height or region[1].stop > owner.width:
            raise ValueError(f"{texture} reaches outside its texture, {owner}.")
        layered = owner.target in (gl.GL_TEXTURE_3D, gl.GL_TEXTURE_2D_ARRAY)
        defaults["region"] = (texture.z, *region) if layered else region
    defaults["mipmaps"] = owner.min_filter not in (gl.GL_NEAREST, gl.GL_LINEAR)
    return GLTexture(_name(owner), owner.target), defaults


@_PRIVATE.needed
def native(obj: Any) -> object:
    if isinstance(obj, pyglet.sprite.Sprite):
        return obj._texture
    if isinstance(obj, pyglet.image.Texture):
        return _texture(obj)
    if isinstance(obj, pyglet.image.ImageData):
        raise ValueError(f"A pyglet {type(obj).__name__} has no OpenGL storage. Share its get_texture().")
    if isinstance(obj, pyglet.image.buffer.Renderbuffer):
        return GLRenderbuffer(_name(obj))
    if isinstance(obj, pyglet.image.buffer.Framebuffer):
        return GLFramebuffer(_name(obj))
    if isinstance(obj, pyglet.graphics.vertexbuffer.BackedBufferObject):
        prepare(obj, None)
        shape = (-1, obj.count) if obj.count > 1 else -1
        return GLBuffer(_name(obj)), {"shape": shape, "dtype": np.dtype(obj.c_type)}
    if isinstance(obj, pyglet.graphics.vertexbuffer.AbstractBuffer):
        return GLBuffer(_name(obj))
    return GLFramebuffer(0) if isinstance(obj, pyglet.window.BaseWindow) else None


def prepare(obj: Any, native: object) -> None:
    """Send what a vertex list's buffer has waiting, which the next draw would put over ours."""
    if isinstance(obj, pyglet.graphics.vertexbuffer.BackedBufferObject) and getattr(obj, "_dirty", True):
        with bindings_kept():
            obj.commit()


@_PRIVATE.needed
def context(obj: Any) -> object:
    if isinstance(obj, pyglet.window.BaseWindow):
        return obj
    made_in = getattr(obj._texture if isinstance(obj, pyglet.sprite.Sprite) else obj, "_context", None)
    current = pyglet.gl.current_context
    if made_in is None or current is None or isinstance(obj, pyglet.image.buffer.Framebuffer):
        return made_in
    # What is loaded before the first window opens is made in a hidden window's context.
    return current if current.object_space is made_in.object_space else made_in


def activate(obj: Any) -> AbstractContextManager[None] | None:
    if isinstance(obj, pyglet.window.BaseWindow):
        return _current(obj.context)
    return _current(obj) if isinstance(obj, pyglet.gl.Context) else None


def watch(obj: Any) -> Callable[[], bool] | None:
    watched = obj.context if isinstance(obj, pyglet.window.BaseWindow) else obj
    return (lambda: watched.canvas is None) if isinstance(watched, pyglet.gl.Context) else None


@contextmanager
def _current(wanted: Any) -> Iterator[None]:
    if wanted is None or wanted.canvas is None:
        raise ContextError("The pyglet window was closed, and its OpenGL context with it.")
    previous = pyglet.gl.current_context
    wanted.set_current()
    try:
        yield
    finally:
        if previous is not None and previous is not wanted and previous.canvas is not None:
            previous.set_current()

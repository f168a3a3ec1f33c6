"""moderngl's buffers, textures, renderbuffers, framebuffers and contexts."""

import ctypes
import gc
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any

import moderngl

from .._apis.opengl import constants as c
from .._apis.opengl.activation import Activation
from .._apis.opengl.context import current_context
from .._core.errors import ContextError, StateError
from .._core.natives import GLBuffer, GLFramebuffer, GLRenderbuffer, GLTexture

_TARGETS = {
    moderngl.Texture: c.TEXTURE_2D,
    moderngl.Texture3D: c.TEXTURE_3D,
    moderngl.TextureArray: c.TEXTURE_2D_ARRAY,
    moderngl.TextureCube: c.TEXTURE_CUBE_MAP,
}
_KINDS = (moderngl.Buffer, moderngl.Renderbuffer, moderngl.Framebuffer, *_TARGETS)
# Those of glcontext that remember an earlier context.
_BACK_ENDS = ("x11", "wgl", "darwin")


def _is_released(obj: object) -> bool:
    return isinstance(getattr(obj, "mglo", None), moderngl.InvalidObject)


def native(obj: Any) -> object:
    if _is_released(obj):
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
            if getattr(obj, "samples", 0):
                return GLTexture(obj.glo, c.TEXTURE_2D_MULTISAMPLE)
            return GLTexture(obj.glo, target), {"mipmaps": _draws_mipmaps(obj)}
    return None


def _draws_mipmaps(texture: Any) -> bool:
    """`build_mipmaps` sets such a filter. OpenGL can make the levels of neither integers nor depth."""
    if not texture.dtype.startswith(("f", "n")) or (isinstance(texture, moderngl.Texture) and texture.depth):
        return False
    return texture.filter[0] not in (moderngl.NEAREST, moderngl.LINEAR)


def context(obj: Any) -> object:
    """None if the current context has the object, since a resource with no context= makes faster calls."""
    if not isinstance(obj, _KINDS) or _is_released(obj):
        return None
    if (reached := _is_reached(obj)) is not None:
        return None if reached else obj.ctx
    if _is_hidden_by_a_namesake(obj):
        raise ContextError(
            f"This moderngl {type(obj).__name__} belongs to a window that is not current. Make that "
            "current, or pass it as context=."
        )
    return None


def activate(obj: object) -> AbstractContextManager[None] | None:
    return _current(obj) if isinstance(obj, moderngl.Context) else None


def watch(ctx: Any) -> Callable[[], bool] | None:
    """Releasing a context that is attached to a window does not destroy it."""
    return partial(_is_released, ctx) if getattr(_platform_context(ctx), "standalone", False) else None


def _platform_context(ctx: Any) -> Any:
    if _is_released(ctx):
        raise ContextError("The moderngl context was released, and its objects with it.")
    return getattr(ctx.mglo, "_context", None)


def _can_enter(ctx: Any) -> bool:
    """The first context that moderngl attaches to a window keeps no handle, and `with` does nothing."""
    return hasattr(_platform_context(ctx), "standalone")


def _is_reached(obj: Any) -> bool | None:
    """Whether the object has the same name in the current context, or `None` if that cannot be told."""
    if not _can_enter(obj.ctx):
        return None
    before = current_context()
    if before is None:
        return False
    try:
        restore = Activation(_current(obj.ctx)).enter(None)
    except ContextError:
        # A toolkit may have given its context a new window since moderngl noted the old one.
        if _platform_context(obj.ctx).standalone:
            raise
        return None
    try:
        owner = current_context()
    finally:
        assert restore is not None
        restore()
    # Contexts that share their other objects do not share framebuffers.
    shared = not isinstance(obj, moderngl.Framebuffer)
    return owner is before or (shared and owner is not None and owner.shares_with_current())


def _is_hidden_by_a_namesake(obj: Any) -> bool:
    """Whether the object's name stands for an object of a later moderngl context, which is current."""
    if obj.ctx is moderngl.get_context():
        return False
    return any(
        _is_reached(other)
        for other in gc.get_objects()
        if type(other) in _KINDS and _kind(other) is _kind(obj) and getattr(other, "_glo", None) == obj.glo
        if obj.glo and other.ctx is not obj.ctx and not _is_released(other) and not _is_released(other.ctx)
    )


def _kind(obj: object) -> type:
    """Textures of all targets draw their names from one pool."""
    return moderngl.Texture if type(obj) in _TARGETS else type(obj)


@contextmanager
def _current(ctx: Any) -> Iterator[None]:
    """Leaves it to crossbuf to restore the earlier context. On EGL, moderngl's own exit restores none."""
    # The C object remembers one earlier context, for the user's own `with` block. Entering overwrites that.
    platform = _platform_context(ctx)
    header = object.__basicsize__
    size = type(platform).__basicsize__ - header if _holds_only_handles(platform) else 0
    remembered = ctypes.string_at(id(platform) + header, size)
    ctx.__enter__()
    ctypes.memmove(id(platform) + header, remembered, size)
    yield


def _holds_only_handles(platform: object) -> bool:
    """Whether it is one of glcontext's C objects. Any other may count references, which bytes cannot undo."""
    kind = type(platform)
    return kind.__module__ in _BACK_ENDS and kind.__name__ == "GLContext" and not gc.is_tracked(platform)

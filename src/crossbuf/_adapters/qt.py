"""Qt's OpenGL classes, through PySide6 or PyQt6."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

from .._apis.opengl.context import current_context
from .._apis.opengl.uploads import bindings_kept
from .._core.errors import ContextError
from .._core.natives import GLBuffer, GLFramebuffer, GLTexture
from .._core.user_warnings import warn_user

_BINDINGS = ("PySide6", "PyQt6")
# The textures that have been shared in each context, and those that have outlived theirs.
_textures: WeakKeyDictionary[object, WeakSet[Any]] = WeakKeyDictionary()
_orphans: list[Any] = []


def _module_of(obj: object, module: str, name: str) -> Any:
    """The module, of either binding, whose class of that name `obj` is an instance of. None is imported."""
    loaded = (sys.modules.get(f"{binding}.{module}") for binding in _BINDINGS)
    return next((found for found in loaded if found and isinstance(obj, getattr(found, name))), None)


def _is_a(obj: object, module: str, name: str) -> bool:
    return _module_of(obj, module, name) is not None


def _is_view(obj: object) -> bool:
    return _is_a(obj, "QtOpenGLWidgets", "QOpenGLWidget") or _is_a(obj, "QtOpenGL", "QOpenGLWindow")


def _gui_of(obj: object) -> Any:
    """The QtGui of the binding that `obj`'s class, or a base of it, comes from."""
    packages = (base.__module__.partition(".")[0] for base in type(obj).__mro__)
    return sys.modules[next(package for package in packages if package in _BINDINGS) + ".QtGui"]


def _keep_if_orphaned(texture: Any) -> None:
    """Qt crashes as it frees a texture whose context is gone, and `close` may drop the last reference."""
    qt_context, context = _gui_of(texture).QOpenGLContext.currentContext(), current_context()
    if qt_context is None or context is None:
        return
    if context not in _textures:
        textures = _textures[context] = WeakSet()
        qt_context.destroyed.connect(lambda *_: _orphans.extend(one for one in textures if one.isCreated()))
    _textures[context].add(texture)


def native(obj: Any) -> object:
    if _is_a(obj, "QtOpenGL", "QOpenGLTexture"):
        if not obj.isStorageAllocated():
            raise ValueError(
                "This QOpenGLTexture has no storage yet. Call setFormat, setSize and allocateStorage first."
            )
        _keep_if_orphaned(obj)
        format = obj.format().name
        filtered = not (format.endswith(("U", "I")) or format.startswith("D"))
        return GLTexture(obj.textureId(), obj.target().value), {"mipmaps": filtered and obj.mipLevels() > 1}
    if _is_a(obj, "QtOpenGL", "QOpenGLBuffer"):
        if not obj.isCreated():
            raise ValueError("This QOpenGLBuffer has no storage yet. Call create, bind and allocate first.")
        # Qt's only way to ask whether the current context has the buffer.
        with bindings_kept():
            if not obj.bind():
                raise ContextError(
                    "This QOpenGLBuffer belongs to another context. Pass its view as context=."
                )
        return GLBuffer(obj.bufferId())
    if _is_a(obj, "QtOpenGL", "QOpenGLFramebufferObject"):
        return GLFramebuffer(obj.handle())
    return GLFramebuffer(obj.defaultFramebufferObject()) if _is_view(obj) else None


def context(obj: object) -> object:
    if _is_view(obj):
        return obj
    is_framebuffer = _is_a(obj, "QtOpenGL", "QOpenGLFramebufferObject")
    if (is_framebuffer or _is_a(obj, "QtOpenGL", "QOpenGLTexture")) and _is_ambiguous(obj, is_framebuffer):
        warn_user(
            f"This {type(obj).__name__} does not say which view it belongs to, and there is one whose "
            "objects the current context lacks. Pass its view as context=, or another object may be shared."
        )
    return None


def _is_ambiguous(obj: object, is_framebuffer: bool) -> bool:
    """Whether some view has its own pool of names. Contexts that share textures do not share framebuffers."""
    gui = _gui_of(obj)
    current, application = gui.QOpenGLContext.currentContext(), gui.QGuiApplication.instance()
    if current is None:
        return False
    views = filter(_is_view, [*application.allWindows(), *getattr(application, "allWidgets", list)()])
    others = (found for view in views if (found := view.context()) is not None and found is not current)
    return any(is_framebuffer or not current.areSharing(current, other) for other in others)


def activate(obj: object) -> AbstractContextManager[None] | None:
    return _current(obj) if _is_view(obj) or _is_a(obj, "QtGui", "QOpenGLContext") else None


def watch(obj: Any) -> Callable[[], bool] | None:
    """A widget that moves to another window gets a new context, so it is the context that is watched."""
    if activate(obj) is None:
        return None
    notices: list[bool] = []
    (_context_of(obj) if _is_view(obj) else obj).destroyed.connect(lambda *_: notices.append(True))
    return lambda: bool(notices)


def _context_of(view: Any) -> Any:
    try:
        found = view.context()
    except RuntimeError:
        raise ContextError(f"The {type(view).__name__} was deleted, and its OpenGL context too.") from None
    if found is None:
        raise ContextError(
            f"This {type(view).__name__} has no OpenGL context yet. Share from initializeGL, or after "
            "it has been shown."
        )
    return found


def _offscreen_surface(wanted: Any) -> Any:
    surface = _module_of(wanted, "QtGui", "QOpenGLContext").QOffscreenSurface(wanted.screen())
    surface.setFormat(wanted.format())
    surface.create()
    return surface


@contextmanager
def _current(obj: Any) -> Iterator[None]:
    """Qt keeps its own note of the current context, so only its own calls may change that."""
    wanted = _context_of(obj) if _is_view(obj) else obj
    # Qt ends the process if another thread asks for it.
    if wanted.thread() != wanted.thread().currentThread():
        raise ContextError(
            f"The {type(obj).__name__}'s OpenGL context belongs to another thread. Use the resource there, "
            "as from a signal or a timer."
        )
    previous = wanted.currentContext()
    previous_surface = previous and previous.surface()
    if previous is wanted:
        # A view's own makeCurrent would also change the bound framebuffer.
        wanted.makeCurrent(previous_surface)
        yield
        return
    if obj is wanted:
        surface = wanted.surface() or _offscreen_surface(wanted)
        wanted.makeCurrent(surface)
    else:
        obj.makeCurrent()
    try:
        if wanted.currentContext() is not wanted:
            raise ContextError(f"Qt could not make the {type(obj).__name__}'s context current.")
        yield
    finally:
        # A block may have deleted either context, and using a deleted object is a RuntimeError.
        restored = False
        with suppress(RuntimeError):
            restored = previous is not None and previous.makeCurrent(previous_surface)
        with suppress(RuntimeError):
            if not restored:
                wanted.doneCurrent()

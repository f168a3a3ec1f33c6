"""vispy's gloo objects, its image, volume, marker, line and mesh visuals, and its canvases.

gloo queues its OpenGL calls until the next draw, where they would undo ours: they are sent first.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any
from weakref import WeakKeyDictionary, ref

from vispy import app, gloo, visuals
from vispy.gloo.buffer import Buffer, DataBufferView
from vispy.gloo.context import canvasses, forget_canvas, get_current_canvas, set_current_canvas
from vispy.gloo.globject import GLObject
from vispy.gloo.texture import BaseTexture

from .._apis.opengl.uploads import bindings_kept
from .._core.errors import ContextError, Unsupported
from .._core.natives import GLBuffer, GLFramebuffer, GLRenderbuffer, GLTexture
from .._core.user_warnings import warn_user
from . import ask
from .private import PrivateNames

_PRIVATE = PrivateNames("vispy", "0.17")
with _PRIVATE.importing():
    from vispy.visuals._scalable_textures import CPUScaledTextureMixin

_SCALED = (visuals.ImageVisual, visuals.VolumeVisual)
_canvases: WeakKeyDictionary[object, ref[Any]] = WeakKeyDictionary()


@_PRIVATE.needed
def native(obj: Any) -> object:
    if isinstance(obj, app.Canvas):
        return GLFramebuffer(obj._backend._vispy_get_fb_bind_location())
    if isinstance(obj, DataBufferView):
        raise TypeError(
            "A view of a gloo buffer cannot be shared. Share its base, and write a field or region."
        )
    if isinstance(obj, GLObject):
        return _gloo_object(obj)
    if (storage := _storage(obj)) is None:
        return None
    if _is_empty(obj):
        raise ValueError(
            f"This {type(obj).__name__} has no storage yet. Call set_data with an array of the right shape."
        )
    prepare(obj, None)
    if isinstance(obj, _SCALED):
        _warn_of_scaling(obj)
        return storage, {"drawn_unscaled": _has_own_scale(storage)}
    if isinstance(obj, visuals.MeshVisual):
        if obj.shading == "smooth":
            warn_user(
                f"This {type(obj).__name__} is lit by normals, which a write does not update. "
                'Make it with shading="flat".'
            )
        return storage, {"shape": (-1, obj.mesh_data.get_faces().shape[-1], 3), "dtype": "float32"}
    return storage


def _storage(visual: Any) -> Any:
    """The gloo object that the visual draws its data from."""
    if isinstance(visual, _SCALED):
        return visual._texture
    if isinstance(visual, visuals.MarkersVisual):
        return visual._vbo
    if isinstance(visual, visuals.LineVisual):
        if visual.method != "gl":
            raise Unsupported('An "agg" line is drawn from triangles that vispy works out. Use method="gl".')
        return visual._line_visual._pos_vbo
    return visual._vertices if isinstance(visual, visuals.MeshVisual) else None


def _is_empty(visual: Any) -> bool:
    if isinstance(visual, visuals.LineVisual):
        return visual.pos is None
    if isinstance(visual, visuals.MeshVisual):
        return visual.mesh_data.get_vertices(indexed="faces") is None
    return not isinstance(visual, visuals.VolumeVisual) and visual._data is None


def _has_own_scale(texture: Any) -> bool:
    """Whether `clim` is in other units than OpenGL's, in which 1 is white."""
    if isinstance(texture, CPUScaledTextureMixin) or isinstance(texture.clim, str):
        return False
    return bool(texture.clim[0] < 0 or texture.clim[1] > 1)


def _warn_of_scaling(visual: Any) -> None:
    texture = visual._texture
    if texture.shape[-1] != 1:
        return
    if isinstance(texture, CPUScaledTextureMixin):
        advice = (
            "scales its data on the CPU: `write` needs value_range=visual.clim, and widening clim brings "
            'the old data back. Make it with texture_format="auto".'
        )
    elif texture.clim[0] == texture.clim[1]:
        advice = f"has clim {texture.clim}, and vispy will not see the data that you write. Set its clim."
    else:
        return
    warn_user(f"This {type(visual).__name__} {advice}")


def _belongs(obj: Any, canvas: Any) -> bool:
    """An object joins a canvas's queue at its first draw, and is made when that is flushed."""
    made = canvas.context.shared.parser.get_object(obj.id)
    return hasattr(made, "handle") or obj.glir._shared is canvas.context.glir._shared


def _owner(obj: Any) -> Any:
    """The canvas that has this gloo object. The current one is preferred, and takes one that none has."""
    latest_first = [canvas for reference in reversed(canvasses) if (canvas := reference()) is not None]
    owner = next((canvas for canvas in latest_first if _belongs(obj, canvas)), None)
    if owner is None and ("CREATE", obj.id) not in (command[:2] for command in obj.glir._shared._commands):
        raise ContextError(f"This {type(obj).__name__} was deleted, or its canvas was closed.")
    return owner or get_current_canvas()


def _gloo_object(obj: Any) -> object:
    canvas = get_current_canvas()
    if canvas is None:
        raise ContextError("There is no vispy canvas. Make one first.")
    if _owner(obj) is not canvas:
        raise ContextError(f"This {type(obj).__name__} belongs to another canvas. Pass that as context=.")
    if isinstance(obj, Buffer) and not obj.nbytes:
        raise ValueError(f"This {type(obj).__name__} has no storage yet. Call set_data first.")
    canvas.context.glir.associate(obj.glir)
    _flush(canvas)
    made = canvas.context.shared.parser.get_object(obj.id)
    if not hasattr(made, "handle"):
        raise ContextError(f"This {type(obj).__name__} was deleted.")
    _canvases[obj] = ref(canvas)
    if isinstance(obj, BaseTexture):
        return GLTexture(made.handle, int(made._target))
    if isinstance(obj, Buffer):
        dtype = getattr(obj, "dtype", None)
        # gloo wraps a plain array's rows in a structure with this one field.
        plain = dtype is not None and dtype.names == ("f0",)
        return GLBuffer(made.handle), {"dtype": dtype["f0"] if dtype and plain else dtype}
    if isinstance(obj, gloo.RenderBuffer):
        return GLRenderbuffer(made.handle)
    return GLFramebuffer(made.handle) if isinstance(obj, gloo.FrameBuffer) else None


def _flush(canvas: Any) -> None:
    context = canvas.context
    if not context.glir._shared._commands:
        return
    with bindings_kept():
        # This also starts the frame of a canvas that was just made current, and it assumes the current one.
        if canvas is get_current_canvas():
            context.flush_commands()
        else:
            context.glir.flush(context.shared.parser)


@_PRIVATE.needed
def prepare(obj: Any, native: object) -> None:
    if isinstance(obj, visuals.ImageVisual):
        if obj._need_texture_upload:
            obj._build_texture()
    elif isinstance(obj, visuals.LineVisual):
        if obj._changed["pos"]:
            obj._line_visual._prepare_draw(obj._line_visual)
    elif isinstance(obj, visuals.MeshVisual):
        if obj._data_changed:
            obj._update_data()
    elif isinstance(obj, app.Canvas):
        _flush(obj)
    elif obj in _canvases and (canvas := _canvases[obj]()) is not None:
        _flush(canvas)


@_PRIVATE.needed
def context(obj: Any) -> object:
    if isinstance(obj, app.Canvas):
        return obj
    if isinstance(obj, visuals.BaseVisual) and getattr(obj, "canvas", None) is not None:
        return obj.canvas
    storage = obj if isinstance(obj, GLObject) else _storage(obj)
    return None if storage is None or isinstance(obj, DataBufferView) else _owner(storage)


def activate(obj: object) -> AbstractContextManager[None] | None:
    return _current(obj) if isinstance(obj, app.Canvas) else None


def watch(obj: object) -> Callable[[], bool] | None:
    if not isinstance(obj, app.Canvas):
        return None
    # Closing a Qt widget keeps its context, but closing any other window destroys it.
    canvas = ref(obj)
    return ask("watch", obj.native) or (lambda: _has_closed(canvas()))


def _has_closed(canvas: Any) -> bool:
    """During its `close` event a canvas counts as closed, but it is still listed, and has its context."""
    return getattr(canvas, "_closed", False) and not any(listed() is canvas for listed in canvasses)


def _name_current(canvas: Any) -> None:
    """`set_current_canvas` alone would start a new frame, which unbinds the canvas's framebuffer."""
    frame_is_due = canvas.context._do_CURRENT_command
    set_current_canvas(canvas)
    canvas.context._do_CURRENT_command = frame_is_due


@contextmanager
def _current(canvas: Any) -> Iterator[None]:
    previous, by_toolkit = get_current_canvas(), ask("activate", canvas.native)
    if canvas._closed and not by_toolkit:
        raise ContextError("The vispy canvas was closed, and its OpenGL context with it.")
    with by_toolkit or nullcontext():
        if not by_toolkit:
            canvas._backend._vispy_set_current()
        _name_current(canvas)
        try:
            yield
        finally:
            if canvas._closed:
                forget_canvas(canvas)
            if previous is not None and previous is not canvas and not previous._closed:
                if not by_toolkit:
                    previous._backend._vispy_set_current()
                _name_current(previous)

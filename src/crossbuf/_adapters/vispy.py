"""vispy's gloo objects, its image, volume and marker visuals, and its canvases.

gloo queues its OpenGL calls until the next draw, where they would undo ours: they are sent first.
"""

import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any
from weakref import WeakKeyDictionary, ref

from vispy import app, gloo, visuals
from vispy.gloo.buffer import Buffer, DataBufferView
from vispy.gloo.context import get_current_canvas, set_current_canvas
from vispy.gloo.globject import GLObject
from vispy.gloo.texture import BaseTexture
from vispy.visuals._scalable_textures import CPUScaledTextureMixin

from .._core.errors import ContextError
from .._core.natives import GLBuffer, GLFramebuffer, GLRenderbuffer, GLTexture
from . import ask

_SCALED = (visuals.ImageVisual, visuals.VolumeVisual)
_canvases: WeakKeyDictionary[object, ref[Any]] = WeakKeyDictionary()


def native(obj: Any) -> object:
    if isinstance(obj, (visuals.ImageVisual, visuals.MarkersVisual)) and obj._data is None:
        raise ValueError(
            f"This {type(obj).__name__} has no storage yet. Call set_data with an array of the right shape."
        )
    if isinstance(obj, _SCALED):
        prepare(obj, None)
        _warn_of_scaling(obj)
        return obj._texture
    if isinstance(obj, visuals.MarkersVisual):
        return obj._vbo
    if isinstance(obj, DataBufferView):
        raise TypeError(
            "A view of a gloo buffer cannot be shared. Share its base, and write a field or region."
        )
    return _gloo_object(obj) if isinstance(obj, GLObject) else None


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
    warnings.warn(f"This {type(visual).__name__} {advice}", stacklevel=6)


def _gloo_object(obj: Any) -> object:
    canvas = get_current_canvas()
    if canvas is None:
        raise ContextError("There is no vispy canvas. Make one first.")
    if isinstance(obj, Buffer) and not obj.nbytes:
        raise ValueError(f"This {type(obj).__name__} has no storage yet. Call set_data first.")
    canvas.context.glir.associate(obj.glir)
    canvas.context.flush_commands()
    made = canvas.context.shared.parser.get_object(obj.id)
    if not hasattr(made, "handle"):
        raise ContextError(
            f"This {type(obj).__name__} was deleted, or belongs to another canvas. Pass that as context=."
        )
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


def prepare(obj: Any, native: object) -> None:
    if isinstance(obj, visuals.ImageVisual):
        if obj._need_texture_upload:
            obj._build_texture()
    elif obj in _canvases and (canvas := _canvases[obj]()) is not None:
        canvas.context.glir.flush(canvas.context.shared.parser)


def context(obj: Any) -> object:
    if isinstance(obj, (GLObject, visuals.BaseVisual)):
        return getattr(obj, "canvas", None) or get_current_canvas()
    return None


def activate(obj: object) -> AbstractContextManager[None] | None:
    return _current(obj) if isinstance(obj, app.Canvas) else None


@contextmanager
def _current(canvas: Any) -> Iterator[None]:
    previous = get_current_canvas()
    by_toolkit = ask("activate", canvas.native)
    with by_toolkit or nullcontext():
        if by_toolkit:
            set_current_canvas(canvas)
        else:
            canvas.set_current()
        try:
            yield
        finally:
            if previous is not None:
                set_current_canvas(previous)

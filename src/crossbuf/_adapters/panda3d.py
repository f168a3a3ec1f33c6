"""Panda3D's textures, windows and buffers.

A window or buffer does not give its framebuffer's name, and several may take turns with one context. So it
is shared through a texture that Panda3D renders into, or fills at the end of each frame.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from panda3d.core import GraphicsOutput, GraphicsStateGuardian, GraphicsStateGuardianBase, Texture

from .._apis.opengl import constants as c
from .._apis.opengl.context import GLContext, current
from .._apis.opengl.uploads import bindings_kept
from .._core.errors import ContextError, StateError, Unsupported
from .._core.natives import GLTexture
from .._core.observations import GLObservation, Projection
from .private import PrivateNames

_PRIVATE = PrivateNames("panda3d", "1.10.16")
_TARGETS = {
    Texture.TT_2d_texture: c.TEXTURE_2D,
    Texture.TT_3d_texture: c.TEXTURE_3D,
    Texture.TT_2d_texture_array: c.TEXTURE_2D_ARRAY,
    Texture.TT_cube_map: c.TEXTURE_CUBE_MAP,
}
_PLANES = {
    "color": (GraphicsOutput.RTP_color,),
    **dict.fromkeys(("depth", "linear-depth"), (GraphicsOutput.RTP_depth, GraphicsOutput.RTP_depth_stencil)),
}
_ON_DEVICE = (GraphicsOutput.RTM_bind_or_copy, GraphicsOutput.RTM_copy_texture)
# The state guardian, Panda3D's word for a context, that `activate` made current.
_active: ContextVar[Any] = ContextVar("active", default=None)
# By the guardian's address.
_contexts: WeakValueDictionary[int, GLContext] = WeakValueDictionary()


@dataclass(frozen=True)
class _Texture(GLTexture):
    texture: Any = field(default=None, compare=False, repr=False)
    guardian: Any = field(default=None, compare=False, repr=False)
    # The size of the window or buffer that it is a picture of.
    size: tuple[int, int] | None = field(default=None, compare=False, repr=False)


def context(obj: Any) -> object:
    if isinstance(obj, GraphicsOutput):
        return _guardian(obj)
    if not isinstance(obj, Texture):
        return None
    # Of equals, `max` takes the first.
    guardians = [GraphicsStateGuardianBase.get_default_gsg(), *GraphicsStateGuardianBase.get_gsgs()]
    in_use = [guardian for guardian in guardians if guardian is not None and _outputs(guardian)]
    return max(in_use, key=lambda guardian: obj.is_prepared(guardian.prepared_objects), default=None)


def _guardian(obj: Any) -> Any:
    if isinstance(obj, GraphicsOutput) and obj.gsg is None:
        raise ContextError("The window or buffer was closed.")
    guardian = obj.gsg if isinstance(obj, GraphicsOutput) else obj
    return guardian if isinstance(guardian, GraphicsStateGuardian) else None


def _outputs(guardian: Any) -> list[Any]:
    return [
        output for output in guardian.get_engine().windows if output.gsg == guardian and output.is_valid()
    ]


def activate(obj: Any) -> AbstractContextManager[None] | None:
    guardian = _guardian(obj)
    return None if guardian is None else _current(guardian)


def watch(obj: Any) -> Callable[[], bool] | None:
    """A reference to the guardian, such as ours, keeps the driver's context beyond its last window."""
    guardian = _guardian(obj)
    return None if guardian is None else partial(_has_ended, guardian.this)


def _has_ended(address: int) -> bool:
    return not any(
        found.this == address and _outputs(found) for found in GraphicsStateGuardianBase.get_gsgs()
    )


@contextmanager
def _current(guardian: Any) -> Iterator[None]:
    _make_current(guardian)
    token = _active.set(guardian)
    try:
        yield
    finally:
        _active.reset(token)


def _make_current(guardian: Any) -> None:
    if "OpenGL" not in guardian.pipe.interface_name:
        raise Unsupported(f"Panda3D draws with {guardian.pipe.interface_name} here. Load pandagl.")
    if not guardian.get_engine().threading_model.is_single_threaded():
        raise Unsupported("Panda3D draws on a thread of its own here. Leave threading-model empty.")
    if not (outputs := _outputs(guardian)):
        raise ContextError("Panda3D's OpenGL context was destroyed with its last window or buffer.")
    known = _contexts.get(guardian.this)
    if known is None or not known.usable():
        # Panda3D has no call that only makes its context current. A screenshot of one pixel comes closest.
        host = outputs[0].get_host()
        pixel = host.make_mono_display_region(0, 1 / host.get_x_size(), 0, 1 / host.get_y_size())
        pixel.get_screenshot()
        host.remove_display_region(pixel)
        _contexts[guardian.this] = current()


def native(obj: Any) -> object:
    if not isinstance(obj, Texture):
        return attachment(obj, "color")
    if (guardian := _active.get()) is None:
        raise ContextError("Panda3D has no OpenGL context yet. Open a window or a buffer first.")
    if obj.texture_type not in _TARGETS:
        raise Unsupported("Of Panda3D's textures, 2D, 3D, 2D array and cube map ones can be shared.")
    shared = _Texture(_upload(obj, guardian), _TARGETS[obj.texture_type], obj, guardian)
    unpadded = None
    if obj.get_pad_x_size() or obj.get_pad_y_size():
        unpadded = np.s_[: obj.y_size - obj.get_pad_y_size(), : obj.x_size - obj.get_pad_x_size()]
    return shared, {"region": unpadded, "mipmaps": obj.uses_mipmaps()}


def _upload(texture: Any, guardian: Any) -> int:
    """Send what is waiting, which the next frame would put over ours, and give the texture's name."""
    prepared = texture.prepare_now(0, guardian.prepared_objects, guardian)
    if prepared.was_modified():
        texture.prepare(guardian.prepared_objects)
        # A screenshot begins a frame, which uploads the queued textures, but it draws nothing.
        with bindings_kept():
            _outputs(guardian)[0].get_host().get_screenshot()
    return int(_PRIVATE.get(prepared, "get_native_id")())


def prepare(obj: Any, native: Any) -> None:
    shared: Any = native.source if isinstance(native, GLObservation) else native
    if shared.size and tuple(obj.size) != shared.size:
        raise StateError(f"The frame went from {shared.size} to {tuple(obj.size)}. Share it again.")
    if _upload(shared.texture, shared.guardian) != shared.id:
        raise StateError("The texture has new storage. Close this, and share it again.")


def attachment(output: Any, name: Any) -> object:
    if not isinstance(output, GraphicsOutput):
        return None
    if name not in _PLANES:
        raise ValueError(
            f'A window or buffer of Panda3D has "color", "depth" and "linear-depth", not {name!r}.'
        )
    if name != "color" and not output.get_fb_properties().depth_bits:
        raise ValueError("This window or buffer has no depth buffer.")
    if name != "color" and any(_wipes_depth(region) for region in _regions(output)[1:]):
        raise ValueError(
            "A display region that is drawn over the scene clears its depth. For ShowBase's, call "
            "base.cam2d.node().get_display_region(0).set_clear_depth_active(False)."
        )
    if name == "linear-depth":
        _projection(output)
    texture, (width, height) = _render_texture(output, _PLANES[name]), output.size
    shared = _Texture(_upload(texture, output.gsg), c.TEXTURE_2D, texture, output.gsg, (width, height))
    projection = partial(_projection, output)
    return (
        GLObservation(shared, projection=projection) if name == "linear-depth" else shared,
        {"region": np.s_[:height, :width]},
    )


def _render_texture(output: Any, planes: tuple[int, ...]) -> Any:
    """The output's texture for one of `planes`. If it has none, it gets one, and a frame is drawn."""
    indices = range(output.count_textures())
    found = [
        at
        for at in indices
        if output.get_texture_plane(at) in planes and output.get_rtm_mode(at) in _ON_DEVICE
    ]
    texture = output.get_texture(found[0]) if found else Texture(output.name)
    if not found:
        output.add_render_texture(texture, GraphicsOutput.RTM_bind_or_copy, planes[0])
    if not found or not texture.is_prepared(output.gsg.prepared_objects):
        output.engine.render_frame()
        # Another context may have been drawn last.
        _make_current(output.gsg)
    if not texture.is_prepared(output.gsg.prepared_objects):
        raise ValueError("This window or buffer has no storage yet, since it is not drawn. Make it active.")
    return texture


def _regions(output: Any) -> list[Any]:
    """Those that have a camera, in the order in which they are drawn."""
    regions = [region for region in output.active_display_regions if not region.camera.is_empty()]
    return sorted(regions, key=lambda region: region.sort)


def _fills_the_frame(region: Any) -> bool:
    return tuple(region.dimensions) == (0, 1, 0, 1)


def _wipes_depth(region: Any) -> bool:
    return region.get_clear_depth_active() and _fills_the_frame(region)


def _projection(output: Any) -> Projection:
    """That of the display region which is drawn first. Later ones are taken for overlays."""
    first = next(iter(_regions(output)), None)
    if first is None or not _fills_the_frame(first):
        raise ValueError("Distances need one camera, whose display region fills the window or buffer.")
    lens = first.camera.node().get_lens(first.lens_index)
    if not (lens.is_perspective() or lens.is_orthographic()):
        raise Unsupported(f"A {type(lens).__name__} is neither a perspective nor an orthographic lens.")
    return Projection(lens.near, lens.far, lens.is_orthographic())

"""VTK's render windows, renderers, textures and actors; and PyVista's, which derive from them or hold one."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from math import nan
from typing import Any

import numpy as np
from vtkmodules import vtkRenderingOpenGL2 as opengl
from vtkmodules.util.vtkConstants import VTK_UNSIGNED_CHAR
from vtkmodules.vtkCommonCore import VTK_COLOR_MODE_DIRECT_SCALARS, VTK_COLOR_MODE_MAP_SCALARS
from vtkmodules.vtkRenderingCore import vtkActor, vtkRenderer, vtkTexture

from .._apis.opengl import constants as c
from .._apis.opengl.context import current
from .._apis.opengl.uploads import bindings_kept
from .._core.errors import ContextError, StateError, Unsupported
from .._core.natives import GLBuffer, GLFramebuffer, GLTexture
from .._core.observations import GLObservation, Projection
from .._core.user_warnings import warn_user
from .private import PrivateNames

_PRIVATE = PrivateNames("vtk", "9.7")
# The window that `activate` made current, for a texture, which need not know its own.
_active: ContextVar[Any] = ContextVar("active", default=None)


@dataclass(frozen=True)
class _Texture(GLTexture):
    window: Any = field(default=None, compare=False, repr=False)


def _window(obj: Any) -> Any:
    """That of a window, a plotter or a renderer."""
    plotting = sys.modules.get("pyvista.plotting.plotter")
    if plotting and isinstance(obj, plotting.BasePlotter):
        if obj.render_window is None:
            raise ContextError("The plotter was closed, and its OpenGL context was destroyed.")
        return obj.render_window
    window = obj.GetRenderWindow() if isinstance(obj, vtkRenderer) else obj
    return window if isinstance(window, opengl.vtkOpenGLRenderWindow) else None


def context(obj: Any) -> object:
    if isinstance(obj, vtkActor):
        consumers = map(obj.GetConsumer, range(obj.GetNumberOfConsumers()))
        return next(filter(None, map(_window, consumers)), None)
    if isinstance(obj, opengl.vtkOpenGLTexture):
        return obj.GetTextureObject() and obj.GetTextureObject().GetContext()
    return _window(obj)


def activate(obj: Any) -> AbstractContextManager[None] | None:
    window = _window(obj)
    return None if window is None else _current(window)


@contextmanager
def _current(window: Any) -> Iterator[None]:
    if not window.GetInitialized():
        raise ContextError("The render window has no OpenGL context. Render it, or show the plotter, first.")
    window.MakeCurrent()
    token = _active.set(window)
    try:
        yield
    finally:
        _active.reset(token)


def native(obj: Any) -> object:
    if isinstance(obj, vtkTexture):
        return _texture(obj)
    return _points(obj) if isinstance(obj, vtkActor) else attachment(obj, "color")


def prepare(obj: Any, native: Any) -> None:
    if isinstance(obj, vtkTexture):
        if _load(obj, native.window) != native.id:
            raise StateError("The texture has new storage. Close this, and share it again.")
    elif isinstance(obj, vtkActor) and _vertex_buffer(obj).GetHandle() != native.id:
        raise StateError("The actor has other points now. Close this, and share it again.")


def attachment(obj: Any, name: Any) -> object:
    window = _window(obj)
    if window is None or name == "segmentation":
        return None
    defaults = {}
    if isinstance(obj, vtkRenderer):
        (x, y), (width, height) = obj.GetOrigin(), obj.GetSize()
        defaults["region"] = np.s_[y : y + height, x : x + width]
    if name not in ("depth", "linear-depth"):
        return GLFramebuffer(_PRIVATE.get(window, "GetDisplayFramebuffer")().GetFBOIndex(), name), defaults
    depth = GLFramebuffer(_PRIVATE.get(window, "GetRenderFramebuffer")().GetFBOIndex(), "depth")
    if name == "depth":
        return depth, defaults
    renderers = (
        [obj] if isinstance(obj, vtkRenderer) else [r for r in window.GetRenderers() if not r.GetLayer()]
    )
    if len(renderers) != 1:
        raise ValueError(
            f"The window has {len(renderers)} renderers, each with its camera. Share one of them."
        )
    return GLObservation(depth, projection=partial(_projection, renderers[0])), defaults


def _projection(renderer: Any) -> Projection:
    """The far plane moves with the scene, so where nothing is there is no distance, as in PyVista."""
    camera = renderer.GetActiveCamera()
    near, far = camera.GetClippingRange()
    return Projection(near, far, bool(camera.GetParallelProjection()), background=nan)


def _texture(texture: Any) -> object:
    if (window := _active.get()) is None:
        raise ContextError("This texture does not know its window. Pass the plotter or window as context=.")
    if texture.GetCubeMap():
        raise Unsupported("A cube map of VTK's cannot be shared. A 2D texture can.")
    if texture.GetNumberOfInputConnections(0):
        texture.GetInputAlgorithm().Update()
    if texture.GetInput() is None or (scalars := texture.GetInput().GetPointData().GetScalars()) is None:
        raise ValueError("This texture has no storage yet. Give it an image of the right size.")
    mode = texture.GetColorMode()
    if mode == VTK_COLOR_MODE_MAP_SCALARS or (
        mode != VTK_COLOR_MODE_DIRECT_SCALARS and scalars.GetDataType() != VTK_UNSIGNED_CHAR
    ):
        warn_user(
            "VTK maps this texture's values to colours on the CPU, so write colours. For values as they "
            "are, call its SetColorModeToDirectScalars."
        )
    return _Texture(_load(texture, window), window=window), {"mipmaps": bool(texture.GetMipmap())}


def _load(texture: Any, window: Any) -> int:
    """Send what is waiting, and give the texture's name. PyVista's class hides it, but loading binds it."""
    renderer, state, gl = window.GetRenderers().GetFirstRenderer(), window.GetState(), current().gl
    unit, alignment = gl.integer(c.ACTIVE_TEXTURE), gl.integer(c.UNPACK_ALIGNMENT)
    with bindings_kept():
        texture.Render(renderer)
        name = gl.integer(c.TEXTURE_BINDING_2D)
        texture.PostRender(renderer)
        # VTK keeps its own record of these two.
        state.vtkglActiveTexture(unit)
        state.vtkglPixelStorei(c.UNPACK_ALIGNMENT, alignment)
    return name


def _points(actor: Any) -> object:
    buffer = _vertex_buffer(actor)
    return GLBuffer(buffer.GetHandle()), {"shape": (-1, 3), "dtype": "float32"}


def _vertex_buffer(actor: Any) -> Any:
    """It is up to date. VTK uploads points only as it draws, so that may take a render."""
    window, mapper = context(actor), actor.GetMapper()
    if window is None or mapper is None:
        raise ValueError(
            "This actor has no storage yet. Give it a mapper, and add it to a window's renderer."
        )
    mapper.Update()
    mesh = mapper.GetInputDataObject(0, 0)
    if mesh is None or not mesh.IsA("vtkPolyData"):
        raise Unsupported("VTK draws a surface that it extracts from this data. Give the actor vtkPolyData.")
    if not mesh.GetNumberOfPoints():
        raise ValueError("This actor has no storage yet. Give it as many points as you will write.")
    buffer, points = _uploaded(mapper), mesh.GetPoints()
    if buffer is not None and buffer.GetUploadTime().GetMTime() < points.GetMTime():
        window.Render()  # type: ignore[attr-defined]
        buffer = _uploaded(mapper)
    if buffer is None:
        raise ValueError("This actor has no storage yet, since VTK has not drawn it. Render first.")
    if buffer.GetCoordShiftAndScaleEnabled():
        raise Unsupported(
            "VTK keeps these points shifted and scaled. Before they are first drawn, call "
            "vtkOpenGLVertexBufferObject.GlobalCoordShiftAndScaleEnabledOff()."
        )
    return buffer


def _uploaded(mapper: Any) -> Any:
    inner = mapper.GetPolyDataMapper() if mapper.IsA("vtkDataSetMapper") else mapper
    if inner is not None and not isinstance(inner, opengl.vtkOpenGLPolyDataMapper):
        raise Unsupported(
            f"A {type(inner).__name__} does not give its vertex buffer. A vtkOpenGLPolyDataMapper or a "
            "vtkDataSetMapper does."
        )
    return inner and _PRIVATE.get(inner, "GetVBOs")().GetVBO("vertexMC")

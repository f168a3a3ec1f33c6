"""pyqtgraph's OpenGL items. They upload when painted, which would undo our writes, so they do it first."""

import sys
from typing import Any

import pyqtgraph

from .._apis.opengl.uploads import bindings_kept
from .._core.natives import GL_TEXTURE_3D, GLTexture
from .._core.user_warnings import warn_user
from .private import PrivateNames

_PRIVATE = PrivateNames("pyqtgraph", "0.14")
_TEXTURED = ("GLImageItem", "GLVolumeItem")
_PLOTS = ("GLScatterPlotItem", "GLLinePlotItem")
_UNLIT = (None, "default", "heightColor")


def _is_a(item: object, *names: str) -> bool:
    module = sys.modules.get("pyqtgraph.opengl")
    return module is not None and isinstance(item, tuple(getattr(module, name) for name in names))


@_PRIVATE.needed
def prepare(item: Any, native: object) -> None:
    if _is_a(item, "GLImageItem"):
        if item._needUpdate and item.data is not None:
            with bindings_kept():
                item._updateTexture()
            item._needUpdate = False
    elif _is_a(item, "GLVolumeItem"):
        if item._needUpload and item.data is not None:
            with bindings_kept():
                item._uploadData()
    elif _is_a(item, *_PLOTS):
        position = type(item.dirty_bits).POSITION
        if position in item.dirty_bits:
            with bindings_kept():
                item.upload_vbo(item.m_vbo_position, item.pos)
            item.dirty_bits &= ~position
    elif _is_a(item, "GLMeshItem") and (changed := item.parseMeshData()):
        with bindings_kept():
            item.upload_vertex_buffers(changed)


def _warn_of_derived_buffers(mesh: Any) -> None:
    if mesh.opts["drawEdges"]:
        warn_user(
            f"This {type(mesh).__name__} draws its edges from a copy of the vertices, which a write does "
            "not reach. Make it with drawEdges=False, or also share and write its m_vbo_edgeVerts."
        )
    shader = getattr(mesh.opts["shader"], "name", mesh.opts["shader"])
    if mesh.normals is not None and shader not in _UNLIT:
        warn_user(
            f"This {type(mesh).__name__} is lit by normals, which a write does not update. Make it with "
            "shader=None, or also share and write its m_vbo_normal."
        )


@_PRIVATE.needed
def native(item: Any) -> object:
    if isinstance(item, pyqtgraph.ImageItem):
        raise TypeError("An ImageItem is drawn from host memory. Use pyqtgraph.opengl.GLImageItem.")
    textured = _is_a(item, *_TEXTURED)
    if not textured and not _is_a(item, *_PLOTS, "GLMeshItem"):
        return None
    if item.view() is None:
        raise ValueError(f"This {type(item).__name__} has no storage yet. Add it to a GLViewWidget first.")
    prepare(item, None)
    data = item.data if textured else item.vertexes if _is_a(item, "GLMeshItem") else item.pos
    if data is None or not data.size:
        raise ValueError(f"This {type(item).__name__} has no storage yet. Give it data of the right shape.")
    if _is_a(item, "GLMeshItem"):
        _warn_of_derived_buffers(item)
    if not textured:
        return item.m_vbo_position, {"shape": data.shape, "dtype": data.dtype}
    return GLTexture(item.texture, GL_TEXTURE_3D) if _is_a(item, "GLVolumeItem") else GLTexture(item.texture)


def context(item: Any) -> object:
    return item.view() if _is_a(item, *_TEXTURED, *_PLOTS, "GLMeshItem") else None

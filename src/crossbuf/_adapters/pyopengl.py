"""PyOpenGL's `VBO`. Its other objects are bare names, for `GLTexture` and the like."""

from typing import Any

import numpy as np
from OpenGL import GL
from OpenGL.arrays import vbo

from .._core.natives import GLBuffer
from .private import PrivateNames

_PRIVATE = PrivateNames("PyOpenGL", "4.0")


@_PRIVATE.needed
def prepare(obj: Any, native: object) -> None:
    """Send what the next `bind` would, and leave the target's binding as it was."""
    if obj.copied and not obj._copy_segments:
        return
    target, obj.target = obj.resolve(obj.target), GL.GL_COPY_WRITE_BUFFER
    bound = GL.glGetIntegerv(GL.GL_COPY_WRITE_BUFFER)
    try:
        obj.bind()
    finally:
        obj.target = target
        GL.glBindBuffer(GL.GL_COPY_WRITE_BUFFER, bound)


def native(obj: Any) -> object:
    if not isinstance(obj, vbo.VBO):
        return None
    if not obj.size:
        raise ValueError("This VBO has no storage yet. Give it an array, or a size.")
    prepare(obj, None)
    data = obj.data
    return GLBuffer(int(obj)), {"shape": data.shape, "dtype": data.dtype} if isinstance(
        data, np.ndarray
    ) else {}

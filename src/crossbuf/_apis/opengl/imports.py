"""Checks what an import made. A driver may report success and make nothing, and then crash at first use."""

from typing import TYPE_CHECKING

from ..._core.errors import Unsupported
from ..._core.layout import Layout
from ..._core.natives import GLTexture
from . import constants as c
from .buffers import buffer_parameter
from .faults import ANGLE_IMPORTS_ONLY_2D_TEXTURES
from .formats import Format
from .textures import Storage, describe_texture

if TYPE_CHECKING:
    from .context import GLContext


def check_imported_buffer(context: "GLContext", call: str, name: int, size: int) -> None:
    if (found := buffer_parameter(context.gl, name, c.BUFFER_SIZE)) != size:
        raise _shortfall(context, f"{call} made a buffer of {found} bytes in place of {size}")


def check_imported_texture(
    context: "GLContext", call: str, native: GLTexture, layout: Layout, format: Format
) -> None:
    wanted = Storage(*layout.whole[3:], format.internal)
    if (found := describe_texture(context.gl, native.id, native.target, likely=wanted)) != wanted:
        raise _shortfall(context, f"{call} made a texture of {found} in place of {wanted}")


def _shortfall(context: "GLContext", what: str) -> Unsupported:
    known = ANGLE_IMPORTS_ONLY_2D_TEXTURES
    return Unsupported(f"{what}: {known}" if known in context.faults else f"{what}, and reported no error")

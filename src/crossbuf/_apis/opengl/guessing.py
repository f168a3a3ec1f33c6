"""Describes a texture on OpenGL ES 3.0, which has no query for that, by the empty updates that it accepts."""

from bisect import bisect_left

from ..._core.errors import Unsupported
from . import constants as c
from . import formats
from .changes import Changes
from .driver import Driver

_PAST_ANY_SIZE = 1 << 17

# Width, height, depth and internal format.
Description = tuple[int, int, int, int]


def guess_storage(gl: Driver, target: int, level: int, likely: Description | None) -> Description:
    """The bound texture's storage, or one that transfers alike; zeros if it has none that arrays match."""
    layered = target in (c.TEXTURE_3D, c.TEXTURE_2D_ARRAY)
    axes = range(3 if layered else 2)

    def accepts(internal: int, axis: int = 0, offset: int = 0) -> bool:
        corner = [offset if other == axis else 0 for other in axes]
        arguments = formats.storage_arguments(formats.of_internal(internal))
        update = gl.TexSubImage3D if layered else gl.TexSubImage2D
        update(target, level, *corner, *[0 for _ in axes], *arguments, 0)
        return not gl.take_error()

    def extent(internal: int, axis: int) -> int:
        if likely and accepts(internal, axis, likely[axis]) and not accepts(internal, axis, likely[axis] + 1):
            return likely[axis]
        if accepts(internal, axis, _PAST_ANY_SIZE):
            raise Unsupported("This OpenGL ES 3.0 driver cannot describe a texture. Use ES 3.1 or later.")
        return bisect_left(range(_PAST_ANY_SIZE), True, key=lambda at: not accepts(internal, axis, at)) - 1

    with Changes(gl, "glTexSubImage") as changes:
        changes.bind(c.PIXEL_UNPACK_BUFFER, 0)
        candidates = (*(likely[3:] if likely else ()), *formats.ES_TEXTURE_FORMATS)
        if (found := next(filter(accepts, candidates), None)) is None:
            return 0, 0, 0, 0
        return extent(found, 0), extent(found, 1), extent(found, 2) if layered else 1, found

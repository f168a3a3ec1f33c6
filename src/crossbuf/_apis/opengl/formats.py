"""OpenGL's internal formats, as array types and as pixel transfer arguments."""

from typing import Any, NamedTuple

import numpy as np

from ..._core.errors import Unsupported
from ..._core.layout import Layout
from . import constants as c


class Format(NamedTuple):
    internal: int
    channels: int
    dtype: np.dtype[Any]
    normalized: bool
    # The `format` and `type` arguments that move its texels unchanged.
    components: int
    scalar: int
    # What sets it apart from the formats that compute APIs register, if anything.
    oddity: str | None = None

    @property
    def depth(self) -> bool:
        return self.components == c.DEPTH_COMPONENT

    @property
    def stencil(self) -> bool:
        return self.internal in (c.DEPTH_STENCIL, c.DEPTH24_STENCIL8, c.DEPTH32F_STENCIL8)

    @property
    def integer(self) -> bool:
        return self.dtype.kind != "f" and not self.normalized


_SUFFIXES = {
    "8": ("uint8", True, c.UNSIGNED_BYTE),
    "8_SNORM": ("int8", True, c.BYTE),
    "8UI": ("uint8", False, c.UNSIGNED_BYTE),
    "8I": ("int8", False, c.BYTE),
    "16": ("uint16", True, c.UNSIGNED_SHORT),
    "16_SNORM": ("int16", True, c.SHORT),
    "16UI": ("uint16", False, c.UNSIGNED_SHORT),
    "16I": ("int16", False, c.SHORT),
    "32UI": ("uint32", False, c.UNSIGNED_INT),
    "32I": ("int32", False, c.INT),
    "16F": ("float16", False, c.HALF_FLOAT),
    "32F": ("float32", False, c.FLOAT),
}


def _sized(channels: int, suffix: str) -> Format:
    dtype, normalized, scalar = _SUFFIXES[suffix]
    base = ("RED", "RG", "RGB", "RGBA")[channels - 1]
    components = getattr(c, f"{base}_INTEGER" if suffix.endswith("I") else base)
    oddity = "three-channel" if channels == 3 else "signed normalised" if "SNORM" in suffix else None
    internal = getattr(c, "RGBA"[:channels] + suffix)
    return Format(internal, channels, np.dtype(dtype), normalized, components, scalar, oddity)


_SIZED = [_sized(channels, suffix) for suffix in _SUFFIXES for channels in (1, 2, 3, 4)]
_BY_ELEMENT = {(format.channels, format.dtype, format.normalized): format for format in _SIZED}
_BY_INTERNAL = {format.internal: format for format in _SIZED}


def _alias(like: int, internals: tuple[int, ...], **changes: Any) -> None:
    for internal in internals:
        _BY_INTERNAL[internal] = _BY_INTERNAL[like]._replace(internal=internal, **changes)


_alias(c.R8, (c.RED,))
_alias(c.RG8, (c.RG,))
# The compatibility profile also takes a number of channels as a format.
_alias(c.RGB8, (c.RGB, 3))
_alias(c.RGBA8, (c.RGBA, 4))
_alias(c.RGB8, (c.SRGB, c.SRGB8), oddity="sRGB")
_alias(c.RGBA8, (c.SRGB_ALPHA, c.SRGB8_ALPHA8), oddity="sRGB")
_alias(c.R8, (c.ALPHA, c.ALPHA8), components=c.ALPHA, oddity="legacy")
_alias(c.R8, (c.LUMINANCE, c.LUMINANCE8, 1), components=c.LUMINANCE, oddity="legacy")
_alias(c.R16, (c.LUMINANCE16,), components=c.LUMINANCE, oddity="legacy")
_alias(c.RG8, (c.LUMINANCE_ALPHA, c.LUMINANCE8_ALPHA8, 2), components=c.LUMINANCE_ALPHA, oddity="legacy")
_DEPTHS = (
    c.DEPTH_COMPONENT,
    c.DEPTH_COMPONENT16,
    c.DEPTH_COMPONENT24,
    c.DEPTH_COMPONENT32,
    c.DEPTH_COMPONENT32F,
)
_DEPTH_STENCILS = (c.DEPTH_STENCIL, c.DEPTH24_STENCIL8, c.DEPTH32F_STENCIL8)
_alias(c.R32F, _DEPTHS + _DEPTH_STENCILS, components=c.DEPTH_COMPONENT, oddity="depth")

# Half formats take floats too, so they come before them.
ES_TEXTURE_FORMATS = (
    *(format.internal for format in _SIZED),
    *(c.DEPTH_COMPONENT24, c.DEPTH_COMPONENT32F, c.DEPTH24_STENCIL8, c.DEPTH32F_STENCIL8),
)

# Storage of these formats is made only with these `format` and `type` arguments.
_STORAGE_ARGUMENTS = {
    c.DEPTH_COMPONENT16: (c.DEPTH_COMPONENT, c.UNSIGNED_INT),
    c.DEPTH_COMPONENT24: (c.DEPTH_COMPONENT, c.UNSIGNED_INT),
    c.DEPTH_STENCIL: (c.DEPTH_STENCIL, c.UNSIGNED_INT_24_8),
    c.DEPTH24_STENCIL8: (c.DEPTH_STENCIL, c.UNSIGNED_INT_24_8),
    c.DEPTH32F_STENCIL8: (c.DEPTH_STENCIL, c.FLOAT_32_UNSIGNED_INT_24_8_REV),
}


def storage_arguments(format: Format) -> tuple[int, int]:
    return _STORAGE_ARGUMENTS.get(format.internal, (format.components, format.scalar))


def of_layout(layout: Layout) -> Format:
    return _BY_ELEMENT[layout.channels, layout.dtype, layout.normalized]


def padded(layout: Layout) -> Format:
    """Four stored channels, transferred as three. OpenGL itself drops the alpha, and fills it with 1."""
    return of_layout(layout)._replace(internal=of_layout(layout.padded()).internal)


def of_internal(internal: int) -> Format:
    if internal not in _BY_INTERNAL:
        raise Unsupported(
            f"OpenGL internal format 0x{internal:04X} is packed, compressed or stencil-only, so no array "
            "has its layout. Use 1 to 4 channels of 8, 16 or 32 bits, or a depth format."
        )
    return _BY_INTERNAL[internal]

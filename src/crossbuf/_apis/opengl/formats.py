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
    # The `format` and `type` arguments that move its texels without loss.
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
# Each legacy or packed format goes with the narrowest array that holds its values, and OpenGL converts.
_LEGACY = {
    c.ALPHA: {
        c.R8: (c.ALPHA, c.ALPHA4, c.ALPHA8),
        c.R16: (c.ALPHA12, c.ALPHA16),
        c.R16F: (c.ALPHA16F_ARB,),
        c.R32F: (c.ALPHA32F_ARB,),
    },
    c.LUMINANCE: {
        c.R8: (1, c.LUMINANCE, c.LUMINANCE4, c.LUMINANCE8, c.INTENSITY, c.INTENSITY4, c.INTENSITY8),
        c.R16: (c.LUMINANCE12, c.LUMINANCE16, c.INTENSITY12, c.INTENSITY16),
        c.R16F: (c.LUMINANCE16F_ARB, c.INTENSITY16F_ARB),
        c.R32F: (c.LUMINANCE32F_ARB, c.INTENSITY32F_ARB),
    },
    c.LUMINANCE_ALPHA: {
        c.RG8: (2, c.LUMINANCE_ALPHA, c.LUMINANCE4_ALPHA4, c.LUMINANCE6_ALPHA2, c.LUMINANCE8_ALPHA8),
        c.RG16: (c.LUMINANCE12_ALPHA4, c.LUMINANCE12_ALPHA12, c.LUMINANCE16_ALPHA16),
        c.RG16F: (c.LUMINANCE_ALPHA16F_ARB,),
        c.RG32F: (c.LUMINANCE_ALPHA32F_ARB,),
    },
}
_PACKED = {
    c.RGB8: (c.R3_G3_B2, c.RGB4, c.RGB5, c.RGB565),
    c.RGB16: (c.RGB10, c.RGB12),
    c.RGB16F: (c.R11F_G11F_B10F, c.RGB9_E5),
    c.RGBA8: (c.RGBA2, c.RGBA4, c.RGB5_A1),
    c.RGBA16: (c.RGB10_A2, c.RGBA12),
    c.RGBA16UI: (c.RGB10_A2UI,),
}
for _components, _family in _LEGACY.items():
    for _like, _internals in _family.items():
        _alias(_like, _internals, components=_components, oddity="legacy")
for _like, _internals in _PACKED.items():
    _alias(_like, _internals, oddity="packed")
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


def of_internal(internal: int, es: bool = False) -> Format:
    if es and internal in (c.RGB10_A2, c.RGB10_A2UI):
        raise Unsupported(
            "OpenGL ES transfers a packed format of 10 bits only as it is, and no array has that layout. "
            "Use RGBA16F, or desktop OpenGL."
        )
    if internal not in _BY_INTERNAL:
        raise Unsupported(
            f"OpenGL internal format 0x{internal:04X} is none that crossbuf has an array for. Use an "
            "uncompressed red, RG, RGB or RGBA format, or a depth format."
        )
    return _BY_INTERNAL[internal]

"""Vulkan's and DRM's formats, as array types."""

from typing import NamedTuple

from ..._core.errors import Unsupported
from ..._core.layout import Layout
from . import generated as c


class Format(NamedTuple):
    code: int
    channels: int
    dtype: str
    normalized: bool = False
    # What keeps other APIs from importing it as the format that its dtype implies, if anything.
    oddity: str | None = None
    # For a format with blue first: the one with red first.
    unswizzled: int = 0

    @property
    def aspect(self) -> int:
        return c.IMAGE_ASPECT_DEPTH_BIT if self.oddity == "depth" else c.IMAGE_ASPECT_COLOR_BIT


# For one to four channels.
_FAMILIES = {
    ("uint8", True): (c.FORMAT_R8_UNORM, c.FORMAT_R8G8_UNORM, c.FORMAT_R8G8B8_UNORM, c.FORMAT_R8G8B8A8_UNORM),
    ("int8", True): (c.FORMAT_R8_SNORM, c.FORMAT_R8G8_SNORM, c.FORMAT_R8G8B8_SNORM, c.FORMAT_R8G8B8A8_SNORM),
    ("uint8", False): (c.FORMAT_R8_UINT, c.FORMAT_R8G8_UINT, c.FORMAT_R8G8B8_UINT, c.FORMAT_R8G8B8A8_UINT),
    ("int8", False): (c.FORMAT_R8_SINT, c.FORMAT_R8G8_SINT, c.FORMAT_R8G8B8_SINT, c.FORMAT_R8G8B8A8_SINT),
    ("uint16", True): (
        c.FORMAT_R16_UNORM,
        c.FORMAT_R16G16_UNORM,
        c.FORMAT_R16G16B16_UNORM,
        c.FORMAT_R16G16B16A16_UNORM,
    ),
    ("int16", True): (
        c.FORMAT_R16_SNORM,
        c.FORMAT_R16G16_SNORM,
        c.FORMAT_R16G16B16_SNORM,
        c.FORMAT_R16G16B16A16_SNORM,
    ),
    ("uint16", False): (
        c.FORMAT_R16_UINT,
        c.FORMAT_R16G16_UINT,
        c.FORMAT_R16G16B16_UINT,
        c.FORMAT_R16G16B16A16_UINT,
    ),
    ("int16", False): (
        c.FORMAT_R16_SINT,
        c.FORMAT_R16G16_SINT,
        c.FORMAT_R16G16B16_SINT,
        c.FORMAT_R16G16B16A16_SINT,
    ),
    ("uint32", False): (
        c.FORMAT_R32_UINT,
        c.FORMAT_R32G32_UINT,
        c.FORMAT_R32G32B32_UINT,
        c.FORMAT_R32G32B32A32_UINT,
    ),
    ("int32", False): (
        c.FORMAT_R32_SINT,
        c.FORMAT_R32G32_SINT,
        c.FORMAT_R32G32B32_SINT,
        c.FORMAT_R32G32B32A32_SINT,
    ),
    ("float16", False): (
        c.FORMAT_R16_SFLOAT,
        c.FORMAT_R16G16_SFLOAT,
        c.FORMAT_R16G16B16_SFLOAT,
        c.FORMAT_R16G16B16A16_SFLOAT,
    ),
    ("float32", False): (
        c.FORMAT_R32_SFLOAT,
        c.FORMAT_R32G32_SFLOAT,
        c.FORMAT_R32G32B32_SFLOAT,
        c.FORMAT_R32G32B32A32_SFLOAT,
    ),
}
_ALL = [
    *(
        Format(code, index + 1, *element)
        for element, codes in _FAMILIES.items()
        for index, code in enumerate(codes)
    ),
    Format(c.FORMAT_R8G8B8A8_SRGB, 4, "uint8", True, "sRGB"),
    Format(c.FORMAT_B8G8R8A8_UNORM, 4, "uint8", True, "BGRA", c.FORMAT_R8G8B8A8_UNORM),
    Format(c.FORMAT_B8G8R8A8_SRGB, 4, "uint8", True, "BGRA", c.FORMAT_R8G8B8A8_SRGB),
    Format(c.FORMAT_D32_SFLOAT, 1, "float32", False, "depth"),
]
_BY_CODE = {format.code: format for format in _ALL}

# Where two codes share a format, the first is the one to export.
_FOURCCS = {
    int.from_bytes(fourcc, "little"): code
    for fourcc, code in {
        b"R8  ": c.FORMAT_R8_UNORM,
        b"GR88": c.FORMAT_R8G8_UNORM,
        b"AB24": c.FORMAT_R8G8B8A8_UNORM,
        b"XB24": c.FORMAT_R8G8B8A8_UNORM,
        b"AR24": c.FORMAT_B8G8R8A8_UNORM,
        b"XR24": c.FORMAT_B8G8R8A8_UNORM,
        b"R16 ": c.FORMAT_R16_UNORM,
        b"GR32": c.FORMAT_R16G16_UNORM,
        b"AB48": c.FORMAT_R16G16B16A16_UNORM,
        b"AB4H": c.FORMAT_R16G16B16A16_SFLOAT,
    }.items()
}


def of_layout(layout: Layout) -> Format:
    return _BY_CODE[_FAMILIES[layout.dtype.name, layout.normalized][layout.channels - 1]]


def of_code(code: int) -> Format:
    if code not in _BY_CODE:
        raise Unsupported(
            f"No array has the layout of VkFormat {code}. Use 8-, 16- or 32-bit channels, or D32_SFLOAT."
        )
    return _BY_CODE[code]


def of_fourcc(fourcc: int) -> Format:
    if fourcc not in _FOURCCS:
        raise Unsupported(f"No array has the layout of DRM format {fourcc.to_bytes(4, 'little')!r}.")
    return _BY_CODE[_FOURCCS[fourcc]]


def fourcc_of(format: Format) -> int:
    for fourcc, code in _FOURCCS.items():
        if code == format.code:
            return fourcc
    raise Unsupported(f"DRM has no format for {format.channels} channels of {format.dtype}")

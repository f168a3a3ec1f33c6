"""DXGI's formats, as array types."""

from typing import NamedTuple

from ..._core.errors import Unsupported
from ..._core.layout import Layout


class Format(NamedTuple):
    name: str
    code: int
    channels: int
    dtype: str
    normalized: bool

    @property
    def blue_first(self) -> bool:
        return self.name.startswith("B")


# The codes for one, two and four channels.
_FAMILIES = {
    ("uint8", "UNORM"): (61, 49, 28),
    ("int8", "SNORM"): (63, 51, 31),
    ("uint8", "UINT"): (62, 50, 30),
    ("int8", "SINT"): (64, 52, 32),
    ("uint16", "UNORM"): (56, 35, 11),
    ("int16", "SNORM"): (58, 37, 13),
    ("uint16", "UINT"): (57, 36, 12),
    ("int16", "SINT"): (59, 38, 14),
    ("uint32", "UINT"): (42, 17, 3),
    ("int32", "SINT"): (43, 18, 4),
    ("float16", "FLOAT"): (54, 34, 10),
    ("float32", "FLOAT"): (41, 16, 2),
}
# Those that a layout implies, and so the only ones that other APIs import.
PLAIN = [
    Format(
        "".join(letter + dtype.lstrip("uintfloa") for letter in "RGBA"[:channels]) + f"_{suffix}",
        code,
        channels,
        dtype,
        suffix.endswith("NORM"),
    )
    for (dtype, suffix), codes in _FAMILIES.items()
    for channels, code in zip((1, 2, 4), codes, strict=True)
]
ALL = [
    *PLAIN,
    Format("R8G8B8A8_TYPELESS", 27, 4, "uint8", True),
    Format("R8G8B8A8_UNORM_SRGB", 29, 4, "uint8", True),
    Format("B8G8R8A8_UNORM", 87, 4, "uint8", True),
    Format("B8G8R8A8_TYPELESS", 90, 4, "uint8", True),
    Format("B8G8R8A8_UNORM_SRGB", 91, 4, "uint8", True),
    Format("R32_TYPELESS", 39, 1, "float32", False),
    Format("D32_FLOAT", 40, 1, "float32", False),
]


def of_layout(layout: Layout) -> Format:
    """Three channels are stored as four."""
    element = (4 if layout.channels == 3 else layout.channels, layout.dtype.name, layout.normalized)
    return next(format for format in PLAIN if format[2:] == element)


def of_code(code: int) -> Format:
    for format in ALL:
        if format.code == code:
            return format
    raise Unsupported(f"DXGI format {code} has no array type that crossbuf knows.")

"""Pillow's images. Their array interface gives the stored numbers, which in some modes are no colours."""

from typing import Any

from PIL import Image

_NOT_RGB = ("P", "PA", "LA", "La", "RGBa", "RGBX", "CMYK", "YCbCr", "HSV", "LAB")


def colours(picture: Any) -> Any:
    if not isinstance(picture, Image.Image) or picture.mode not in _NOT_RGB:
        return None
    # Pillow undoes this mode's premultiplication only on the way to LA.
    return (picture.convert("LA") if picture.mode == "La" else picture).convert("RGBA")

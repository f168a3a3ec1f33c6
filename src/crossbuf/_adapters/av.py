"""PyAV's video frames, on the host and on CUDA."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

import av
import numpy as np

from .. import _apis
from .._apis.cpu.context import HOST
from .._arrays.colour import Colour
from .._arrays.strided import Pixels, Strided
from .._core.context import Context
from .._core.errors import Unsupported
from .yuv import as_one

# The matrix coefficients of ITU-T H.273, which FFmpeg's tags are.
_MATRICES = {1: "bt709", 5: "bt601", 6: "bt601", 9: "bt2020"}
_UNSPECIFIED = 2
_FULL_RANGE = 2
_UNTAGGED = (
    "This PyAV frame has no colour tag, so its matrix is taken as BT.601, as FFmpeg takes it. Most HD video "
    "is BT.709. Say which: frame.colorspace = 1 for BT.709, or 6 for BT.601."
)


class _Samples(NamedTuple):
    """Where one kind of sample lies in a row of one of the frame's planes, counted in samples."""

    plane: int
    start: int = 0
    step: int = 1
    # Whether it is U and V together.
    pairs: bool = False


class _Format(NamedTuple):
    samples: tuple[_Samples, ...]
    dtype: np.dtype[Any] = np.dtype(np.uint8)
    bits: int = 8
    shift: int = 0


_PLANAR = _Samples(0), _Samples(1), _Samples(2)
_PAIRS = _Samples(0), _Samples(1, 0, 2, pairs=True)
_YUV_FORMATS = {
    **dict.fromkeys(("nv12", "nv16", "nv24"), _Format(_PAIRS)),
    **dict.fromkeys(("nv21", "nv42"), _Format((_Samples(0), _Samples(1, 1, 2), _Samples(1, 0, 2)))),
    "yuyv422": _Format((_Samples(0, 0, 2), _Samples(0, 1, 4), _Samples(0, 3, 4))),
    "yvyu422": _Format((_Samples(0, 0, 2), _Samples(0, 3, 4), _Samples(0, 1, 4))),
    "uyvy422": _Format((_Samples(0, 1, 2), _Samples(0, 0, 4), _Samples(0, 2, 4))),
}
_WORDS: dict[str, np.dtype[Any]] = {"le": np.dtype("<u2"), "be": np.dtype(">u2")}


@lru_cache(maxsize=64)
def _format(name: str) -> _Format | tuple[np.dtype[Any], Pixels] | None:
    """How to read YUV, or packed RGB or grey. It is `None` for a format that only FFmpeg can convert."""
    if name in _YUV_FORMATS:
        return _YUV_FORMATS[name]
    if re.fullmatch(r"yuvj?4(20|22|40|44)p", name):
        return _Format(_PLANAR)
    if found := re.fullmatch(r"(yuv4(?:20|22|40|44)p|p[024])(\d+)(le|be)", name):
        bits, dtype = int(found[2]), _WORDS[found[3]]
        return _Format(_PAIRS, dtype, bits, 16 - bits) if name[0] == "p" else _Format(_PLANAR, dtype, bits)
    if found := re.fullmatch(r"([a0]?(?:rgb|bgr)[a0]?)(?:24|(?:48|64)(le|be))?", name):
        dtype = _WORDS.get(found[2], np.dtype(np.uint8))
        return dtype, Pixels(found[1].replace("0", "x"), 256**dtype.itemsize - 1)
    if found := re.fullmatch(r"gray(?:(9|1\d)(le|be))?", name):
        return _WORDS.get(found[2], np.dtype(np.uint8)), Pixels(None, 2 ** int(found[1] or 8) - 1)
    return None


def _colour(frame: Any, name: str, format: _Format) -> Colour:
    tag, jpeg = frame.colorspace, name.startswith("yuvj")
    if tag != _UNSPECIFIED and tag not in _MATRICES:
        raise Unsupported(
            f"The frame's colorspace is {tag}; crossbuf knows BT.709 (1), BT.601 (5 and 6) and BT.2020 (9). "
            'Pass frame.reformat(format="rgba") or, if the tag is wrong, set frame.colorspace.'
        )
    return Colour(
        _MATRICES.get(tag, "bt601"),
        "full" if jpeg or frame.color_range == _FULL_RANGE else "limited",
        # PyAV does not show a frame's siting. These are the defaults of JPEG, and of MPEG-2 and later.
        "center" if jpeg else "left",
        format.bits,
        format.shift,
        _UNTAGGED if tag == _UNSPECIFIED else None,
    )


def colours(frame: Any) -> Any:
    """FFmpeg converts the rarer formats, such as those with a palette or a plane of alpha."""
    if not isinstance(frame, av.VideoFrame) or not frame.planes:
        return None
    pixels = frame.format
    if _format(pixels.name) or not pixels.components:
        return None
    return frame.reformat(format="rgba64le" if pixels.components[0].bits > 8 else "rgba")


def describe(frame: Any, stream: object) -> Strided | None:
    if not isinstance(frame, av.VideoFrame):
        return None
    planes, pixels, height, width = frame.planes, frame.format, frame.height, frame.width
    if not planes:
        raise ValueError("This PyAV frame has no pixels. Make it with a width and a height.")
    context: Context = HOST
    if pixels.name == "cuda":
        context, pixels = _apis.load("cuda").numbered(planes[0].__dlpack_device__()[1]), frame.sw_format
    format = _format(pixels.name)
    if format is None:
        raise Unsupported(
            f"crossbuf takes frames of {pixels.name} only to write them to an RGB or RGBA image. "
            'Pass frame.reformat(format="rgba").'
        )
    if not isinstance(format, _Format):
        dtype, meaning = format
        count = len(meaning.order) if meaning.order else 1
        strides: tuple[int, ...] = (planes[0].line_size, count * dtype.itemsize, dtype.itemsize)
        array = _array(frame, context, planes[0].buffer_ptr, (height, width, count), strides, dtype)
        array.pixels = meaning
        return array

    chroma_size, size = (pixels.chroma_height(height), pixels.chroma_width(width)), format.dtype.itemsize
    arrays: list[Strided] = []
    for index, start, step, pairs in format.samples:
        shape = (chroma_size if arrays else (height, width)) + (2,) * pairs
        strides = (planes[index].line_size, step * size) + (size,) * pairs
        arrays.append(
            _array(frame, context, planes[index].buffer_ptr + start * size, shape, strides, format.dtype)
        )
    return as_one(arrays, _colour(frame, pixels.name, format))


def _array(
    frame: Any, context: Context, address: int, shape: tuple[int, ...], strides: tuple[int, ...], dtype: Any
) -> Strided:
    """FFmpeg works on CUDA's default stream, and may go on to use the frame there or on the host."""
    array = Strided(context, None, address, shape, strides, dtype, frame, context.default_queue)
    if not context.is_host and context.converter:
        context.converter.adopt_pointer(array)
    return array


def unshare(frame: Any) -> None:
    """A decoder or an encoder may still hold the frame's memory, to predict other frames from."""
    if isinstance(frame, av.VideoFrame):
        frame.make_writable()

"""`YUV`, which lets `write` and `read` take the planes of a video frame in place of an array."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from .._arrays.colour import MATRICES, RANGES, SITINGS, Colour
from .._arrays.strided import Planes, Strided
from . import ask
from . import describe as describe_array


class YUV:
    """The planes of a YUV picture, as an argument for `write` and `read` of an RGB or RGBA image.

    The planes are arrays of any library on one device, with any strides. Their shapes give the subsampling:
    4:2:0, 4:2:2, 4:4:0 or 4:4:4. Chroma is interpolated linearly. The transfer curve and the primaries are
    not converted.

    Args:
        y: Luma, as `(H, W)` of uint8 or uint16. Tiles, layers or a batch add a first axis to each plane.
        u: The U plane or, without `v`, pairs of U and V as in NV12: `(h, w, 2)` or `(h, 2 * w)`.
        v: The V plane.
        matrix: `"bt601"`, `"bt709"` or `"bt2020"`.
        range: `"limited"`, where 8-bit luma runs from 16 to 235, or `"full"`.
        siting: Where subsampled chroma lies among its pixels: `"left"` as in most video, `"center"` as in
            JPEG, or `"topleft"`.
        bits: How many low bits of uint16 planes are used. Without it they fill their high bits, as in P010.
    """

    __slots__ = ("_bits", "_names", "_planes")

    def __init__(
        self,
        y: Any,
        u: Any,
        v: Any = None,
        *,
        matrix: Literal["bt601", "bt709", "bt2020"],
        range: Literal["limited", "full"] = "limited",
        siting: Literal["left", "center", "topleft"] = "left",
        bits: int | None = None,
    ) -> None:
        _check_name("matrix", matrix, MATRICES)
        _check_name("range", range, RANGES)
        _check_name("siting", siting, SITINGS)
        if bits is not None and bits not in (8, 9, 10, 11, 12, 13, 14, 15, 16):
            raise ValueError(f"bits is a whole number from 8 to 16, not {bits!r}.")
        self._planes = (y, u) if v is None else (y, u, v)
        self._names, self._bits = (matrix, range, siting), bits and int(bits)

    def __repr__(self) -> str:
        return f"<crossbuf.YUV of {len(self._planes)} planes: {', '.join(self._names)}>"


def _check_name(option: str, given: object, known: Collection[str]) -> None:
    if not isinstance(given, str) or given not in known:
        *others, last = (f'"{name}"' for name in known)
        raise ValueError(f"{option} is {', '.join(others)} or {last}, not {given!r}.")


def describe(picture: object, stream: object) -> Strided | None:
    if not isinstance(picture, YUV):
        return None
    planes = []
    for name, plane in zip("yuv", picture._planes, strict=False):
        described = describe_array(plane, stream)
        if described is None or described.yuv:
            raise TypeError(f"The plane {name} is a {type(plane).__name__}, which is no array.")
        planes.append(described)

    y = planes[0]
    if y.dtype.kind != "u" or y.dtype.itemsize > 2 or any(p.dtype != y.dtype or p.bfloat16 for p in planes):
        types = ", ".join("bfloat16" if plane.bfloat16 else str(plane.dtype) for plane in planes)
        raise TypeError(f"The planes of a YUV are all uint8 or all uint16, not {types}.")
    width = 8 * y.dtype.itemsize
    if (picture._bits or width) > width:
        raise ValueError(f"bits={picture._bits} needs planes of uint16, and these are uint8.")
    # Decoders that give pairs as (h, w, 2) often give luma as (H, W, 1).
    if len(y.shape) > 2 and y.shape[-1] == 1 and len(planes[1].shape) == len(y.shape):
        planes[0] = replace(y, shape=y.shape[:-1], strides=y.strides[:-1])
    return as_one(planes, Colour(*picture._names, picture._bits or width))


def as_one(planes: Sequence[Strided], colour: Colour) -> Strided:
    """The luma plane, standing for all of them."""
    y = planes[0]
    whole = Strided(y.context, y.data, y.offset, y.shape, y.strides, y.dtype, planes, y.queue, ordered=True)
    whole.yuv = Planes(tuple(planes), colour)
    for plane in planes:
        if plane.context is not y.context:
            raise ValueError(
                f"The planes of a YUV are on one device, not on {y.context} and {plane.context}."
            )
        whole.ordered = whole.ordered and plane.ordered and plane.queue == y.queue
        whole.read_only = whole.read_only or plane.read_only
        whole.copied_from = whole.copied_from or plane.copied_from
    whole.on_written = partial(_tell_libraries, planes)
    return whole


def _tell_libraries(planes: Sequence[Strided]) -> None:
    for plane in planes:
        if plane.on_written:
            plane.on_written()


def unshare(picture: object) -> None:
    if isinstance(picture, YUV):
        for plane in picture._planes:
            ask("unshare", plane)

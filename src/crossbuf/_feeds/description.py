"""A `Handle`, its value aside, as the body of a message."""

from dataclasses import fields
from typing import Any

import numpy as np

import crossbuf

from .errors import Malformed

_FIELDS = [part.name for part in fields(crossbuf.Handle) if part.init and part.name != "value"]
_IDENTITIES = ("device_uuid", "device_luid", "driver_uuid")
_FLAGS = ("dedicated", "normalized")


def _describe_dtype(dtype: np.dtype[Any]) -> Any:
    if dtype.subdtype:
        return {"base": _describe_dtype(dtype.base), "shape": list(dtype.shape)}
    if not dtype.fields:
        return dtype.str
    parts = [(name, *dtype.fields[name][:2]) for name in dtype.names or ()]
    members = [[name, _describe_dtype(member), offset] for name, member, offset in parts]
    return {"fields": members, "itemsize": dtype.itemsize}


def _dtype(described: Any) -> np.dtype[Any]:
    match described:
        case str() if described[1:2] in tuple("biufcVSUmM") and described[0] in "<>|":
            return np.dtype(described)
        case {"base": base, "shape": list() as shape}:
            return np.dtype((_dtype(base), tuple(shape)))
        case {"fields": list() as members, "itemsize": int() as itemsize}:
            names, formats, offsets = map(list, zip(*members, strict=True))
            formats = [_dtype(member) for member in formats]
            return np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": itemsize})
    raise ValueError("that is no dtype")


def describe(handle: crossbuf.Handle) -> dict[str, Any]:
    body = {name: value for name in _FIELDS if (value := getattr(handle, name)) is not None}
    body |= {name: body[name].hex() for name in _IDENTITIES if name in body}
    return body | {"shape": list(body["shape"]), "dtype": _describe_dtype(body["dtype"])}


def handle_of(body: dict[str, Any], value: int) -> crossbuf.Handle:
    """A handle that refers to `value`, which stays the caller's."""
    try:
        given = {name: body[name] for name in _FIELDS if name in body}
        given |= {name: bytes.fromhex(given[name]) for name in _IDENTITIES if name in given}
        given |= {"shape": tuple(body["shape"]), "dtype": _dtype(body["dtype"])}
        kinds: list[tuple[object, type]] = [(given.get(name, False), bool) for name in _FLAGS]
        kinds += [(given.get("exporter", ""), str), *((extent, int) for extent in given["shape"])]
        if any(type(part) is not kind for part, kind in kinds):
            raise TypeError("a field has the wrong type")
        return crossbuf.Handle(value=value, **given)
    except (KeyError, TypeError, ValueError, OverflowError, RecursionError, SyntaxError) as error:
        raise Malformed(f"it described a slot wrongly ({error!r})") from None

"""The options that `show`, `Window` and `crossbuf view` have in common."""

import json
import math
import zlib
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Literal

import numpy as np

from .colours import COLORMAPS, Range
from .grid import checked_axes

_NOTE_VERSION = 1


@dataclass(frozen=True)
class Look:
    """Without `value_range` or `normalize`, the range is all of `uint8`, and else each frame's own."""

    value_range: Range | None = None
    colormap: str = "viridis"
    axes: str | None = None
    normalize: Literal["tile"] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.colormap, str) or self.colormap not in COLORMAPS:
            raise ValueError(f"colormap is one of {', '.join(COLORMAPS)}; not {self.colormap!r}.")
        if self.axes is not None:
            object.__setattr__(self, "axes", checked_axes(self.axes))
        if self.normalize not in (None, "tile"):
            raise ValueError(f'normalize is "tile" or None, not {self.normalize!r}.')
        if self.value_range is not None:
            if self.normalize:
                raise ValueError('normalize="tile" gives each tile its own range, so leave out value_range.')
            object.__setattr__(self, "value_range", _checked_range(self.value_range))

    def fixed_range(self, dtype: np.dtype[Any]) -> Range | None:
        return self.value_range or ((0, 255) if dtype == np.uint8 and not self.normalize else None)

    def changed(self, **options: Any) -> "Look":
        """Each of `value_range` and `normalize` replaces the other."""
        if options.get("value_range") or options.get("normalize"):
            options = {"value_range": None, "normalize": None} | options
        return replace(self, **options)

    def to_note(self) -> bytes:
        """A line for the feed of `show`. The checksum lets a viewer tell one that is half written."""
        text = json.dumps({"version": _NOTE_VERSION, **asdict(self)}).encode()
        return b"%08x %s" % (zlib.crc32(text), text)

    @classmethod
    def of_note(cls, note: bytes) -> "Look | None":
        """`None` if it is half written, or of another version."""
        if not note:
            return cls()
        checksum, _, text = note.partition(b" ")
        if checksum != b"%08x" % zlib.crc32(text):
            return None
        try:
            options = json.loads(text)
            known = options["version"] == _NOTE_VERSION
            return cls(**{field.name: options[field.name] for field in fields(cls)}) if known else None
        except (KeyError, TypeError, ValueError):
            return None


PLAIN = Look()


def _checked_range(given: Any) -> Range:
    try:
        low, high = map(float, given)
    except (TypeError, ValueError) as error:
        raise type(error)(f"value_range is two numbers, not {given!r}.") from None
    if not (math.isfinite(low) and math.isfinite(high)) or low == high:
        raise ValueError(f"value_range is two different finite numbers, not {given!r}.")
    return low, high

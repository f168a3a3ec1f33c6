"""Names for the graphics APIs' own objects: what `share` takes and `native` gives."""

import operator
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

GL_TEXTURE_2D, GL_TEXTURE_3D, GL_TEXTURE_RECTANGLE, GL_RENDERBUFFER = 0x0DE1, 0x806F, 0x84F5, 0x8D41


def as_raw_handle(value: Any, name: str) -> int:
    """A handle from any binding: an integer, or a `ctypes` object."""
    try:
        handle = operator.index(getattr(value, "value", value) or 0)
    except TypeError:
        raise TypeError(f"{name} is an integer, not {value!r}.") from None
    if not 0 <= handle < 1 << 64:
        raise ValueError(f"{name} cannot be {handle}.")
    return int(handle)


def _store_gl_integers(native: object, *fields: str) -> None:
    for field in fields:
        given = getattr(native, field)
        try:
            value = operator.index(given)
        except TypeError:
            raise TypeError(f"{type(native).__name__}'s {field} is an integer, not {given!r}.") from None
        if not 0 <= value < 1 << 32:
            raise ValueError(f"{type(native).__name__}'s {field} must fit a GLuint, and {value} does not.")
        object.__setattr__(native, field, int(value))


class Native:
    """An object of a graphics API. `_api` names the package that adopts it."""

    _api: ClassVar[str]

    def _in_place(self) -> "Native":
        """What to adopt instead when guests may not be given a copy."""
        return self


class _GLNative(Native):
    _api = "opengl"


@dataclass(frozen=True)
class GLBuffer(_GLNative):
    """An OpenGL buffer, by name."""

    id: int

    def __post_init__(self) -> None:
        _store_gl_integers(self, "id")


@dataclass(frozen=True)
class GLTexture(_GLNative):
    """Level 0 of an OpenGL texture, by name.

    `target` is that of a 2D (multisampled too), rectangle, 3D or 2D array texture, of a cube map,
    or of one of its faces.
    """

    id: int
    target: int = GL_TEXTURE_2D

    def __post_init__(self) -> None:
        _store_gl_integers(self, "id", "target")


@dataclass(frozen=True)
class GLRenderbuffer(_GLNative):
    """An OpenGL renderbuffer, by name."""

    id: int

    def __post_init__(self) -> None:
        _store_gl_integers(self, "id")


@dataclass(frozen=True)
class GLFramebuffer(_GLNative):
    """One attachment of an OpenGL framebuffer: `"color"`, `"depth"` or a colour index.

    Name 0 is the window's own framebuffer.
    """

    id: int
    attachment: Literal["color", "depth"] | int = "color"

    def __post_init__(self) -> None:
        _store_gl_integers(self, "id")
        if not isinstance(self.attachment, str):
            _store_gl_integers(self, "attachment")
        elif self.attachment not in ("color", "depth"):
            raise ValueError(f'An attachment is "color", "depth" or a colour index, not {self.attachment!r}.')

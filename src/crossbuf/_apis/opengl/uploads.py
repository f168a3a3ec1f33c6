"""Lets a toolkit send its uploads early, in the middle of whatever the application has bound."""

from collections.abc import Iterator
from contextlib import contextmanager

from . import constants as c
from .changes import BINDINGS
from .context import current

_BUFFERS = (c.ARRAY_BUFFER, c.ELEMENT_ARRAY_BUFFER, c.PIXEL_PACK_BUFFER, c.PIXEL_UNPACK_BUFFER)
_TARGETS = (*_BUFFERS, c.TEXTURE_2D, c.TEXTURE_3D, c.RENDERBUFFER)
_EXISTS = {"BindBuffer": "IsBuffer", "BindTexture": "IsTexture", "BindRenderbuffer": "IsRenderbuffer"}


@contextmanager
def bindings_kept() -> Iterator[None]:
    """Puts back the bindings and the alignments that the uploads in the block change."""
    gl = current().gl
    bound = {target: gl.integer(BINDINGS[target][1]) for target in _TARGETS}
    alignments = {key: gl.integer(key) for key in (c.PACK_ALIGNMENT, c.UNPACK_ALIGNMENT)}
    try:
        yield
    finally:
        for key, alignment in alignments.items():
            gl.PixelStorei(key, alignment)
        for target, name in bound.items():
            bind, query = BINDINGS[target]
            # The toolkit may also have deleted what was bound.
            if gl.integer(query) != name and (not name or getattr(gl, _EXISTS[bind])(name)):
                getattr(gl, bind)(target, name)

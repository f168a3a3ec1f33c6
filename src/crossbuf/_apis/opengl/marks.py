"""Debug labels that tell an object from any later one of the same name.

Window systems reuse a destroyed context's handle, and drivers reuse the names of objects.
"""

import binascii
import os
import sys
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from ..._core.ffi import ffi

if TYPE_CHECKING:
    from .context import GLContext

# No label starts so, and a query that fails writes nothing.
_UNWRITTEN = 1


def mark(context: "GLContext", set_label: Any, get_label: Any, *identity: int) -> Callable[[], bool]:
    """Label an object. The result tells whether its context is current, and the label still there."""
    token = binascii.b2a_base64(os.urandom(6), newline=False)
    set_label(*identity, -1, token + b" crossbuf")
    expected, (text, word) = int.from_bytes(token, sys.byteorder), context.gl.label
    fetch = partial(get_label, *identity, len(token) + 1, ffi.NULL, text)
    current, handle = context.system.current_context, context.gl_handles.context

    def still_there() -> bool:
        if context.lost or current() != handle:
            return False
        word[0] = _UNWRITTEN
        fetch()
        if word[0] == expected:
            return True
        if word[0] == _UNWRITTEN:
            context.gl.take_error()
        return False

    return still_there

"""Debug labels that tell an object from any later one of the same name.

Window systems reuse a destroyed context's handle, and drivers reuse the names of objects.
"""

import binascii
import os
import sys
from typing import Any

import numpy as np

from ..._core.ffi import ffi
from ..._core.operations import Call, OnWrongAnswer, expect_in_slot


def mark(set_label: Any, get_label: Any, *identity: int, otherwise: OnWrongAnswer | None = None) -> Call:
    """Label an object, and return the call that checks that the label is still there."""
    token = binascii.b2a_base64(os.urandom(6), newline=False)
    set_label(*identity, -1, token + b" crossbuf")
    # The token fills one slot, and OpenGL ends it with a zero in the next.
    words = np.zeros(2, np.uint64)
    arguments = (*identity, len(token) + 1, ffi.NULL, ffi.from_buffer("char[]", words))
    expected = int.from_bytes(token, sys.byteorder)
    return expect_in_slot(expected, words[0, ...], get_label, *arguments, otherwise=otherwise)


def is_marked(check: Call) -> bool:
    """Make the call that `mark` gave, outside a program. If it fails, it leaves an OpenGL error."""
    assert check.slot is not None and check.preset is not None
    check.slot[()] = check.preset
    check.function(*check.arguments)
    return check.slot.item() == check.expected

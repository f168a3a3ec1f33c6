"""Debug labels that tell an object from any later one of the same name.

Window systems reuse a destroyed context's handle, and drivers reuse the names of objects.
"""

import binascii
import os
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._core.ffi import ffi
from ..._core.operations import Call, Cell, OnWrongAnswer, expect_in_cell, expect_return, new_cell
from . import constants as c
from .driver import Driver

_SUFFIX = b" crossbuf"


def mark(
    set_label: Any, get_label: Any, *identity: int | Cell, otherwise: OnWrongAnswer | None = None
) -> Call:
    """Label an object, and return the call that checks that the label is still there."""
    token = binascii.b2a_base64(os.urandom(6), newline=False)
    set_label(*identity, -1, token + _SUFFIX)
    # The token fills one cell, and OpenGL ends it with a zero in the next.
    words = np.zeros(2, np.uint64)
    arguments = (*identity, len(token) + 1, ffi.NULL, ffi.from_buffer("char[]", words))
    expected = int.from_bytes(token, sys.byteorder)
    return expect_in_cell(expected, words[0, ...], get_label, *arguments, otherwise=otherwise)


def is_marked(check: Call) -> bool:
    """Make the call that `mark` gave, outside a program. If it fails, it leaves an OpenGL error."""
    assert check.cell is not None and check.preset is not None
    check.cell[()] = check.preset
    check.function(*check.arguments)
    return check.cell.item() == check.expected


def witnessing(gl: Driver, check_context: Callable[[], None]) -> list[Call]:
    """Calls that show that this very context is current, and leave no error in another or with none.

    They look for a labelled vertex array, a kind of object that contexts never share.
    """
    name = new_cell(gl.generate("CreateVertexArrays"))

    def replace_if_current(_: object) -> None:
        check_context()
        # The context is current after all, so other code has deleted the vertex array.
        name[()] = gl.generate("CreateVertexArrays")
        assert isinstance(labelled.expected, int)
        token = labelled.expected.to_bytes(name.itemsize, sys.byteorder)
        gl.ObjectLabel(c.VERTEX_ARRAY, name, -1, token + _SUFFIX)

    labelled = mark(gl.ObjectLabel, gl.GetObjectLabel, c.VERTEX_ARRAY, name, otherwise=replace_if_current)
    return [expect_return(1, gl.IsVertexArray, name, otherwise=replace_if_current), labelled]

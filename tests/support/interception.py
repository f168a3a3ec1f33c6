"""Lets a test see or replace each call that crossbuf makes through its tables of driver functions."""

from contextlib import contextmanager

import numpy as np

from crossbuf._core.ffi import Functions

_GL_TIMEOUT_EXPIRED = 0x911B
_handlers = []
_bind = Functions.__getattr__


def _bind_interceptably(table, name):
    function, call, signature = _bind(table, name), table._prefix + name, table._signatures[name]

    def interceptable(*arguments):
        if not _handlers:
            return function(*arguments)
        # A program's slot stands for the integer that it holds now.
        values = tuple(
            argument.item() if isinstance(argument, np.ndarray) else argument for argument in arguments
        )
        return _handlers[-1](call, signature, function, values)

    setattr(table, name, interceptable)
    return interceptable


def install():
    """Comes before any driver is used, since crossbuf keeps the functions that it has bound."""
    Functions.__getattr__ = _bind_interceptably


@contextmanager
def intercepted(handler):
    """Sends each call to the innermost block's `handler(name, signature, function, arguments)`."""
    assert Functions.__getattr__ is _bind_interceptably
    _handlers.append(handler)
    try:
        yield
    finally:
        _handlers.pop()


def hanging_fences():
    def handler(call, signature, function, arguments):
        return _GL_TIMEOUT_EXPIRED if call == "glClientWaitSync" else function(*arguments)

    return intercepted(handler)

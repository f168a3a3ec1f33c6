"""Lets a test see or replace each call that crossbuf makes through its tables of driver functions."""

from contextlib import contextmanager

import numpy as np

from crossbuf._core.executor import compile_calls
from crossbuf._core.ffi import Functions
from crossbuf._core.program import _NOTHING, Section

_GL_TIMEOUT_EXPIRED = 0x911B
_handlers = []
_bind = Functions.__getattr__
_compiled = Section.compiled


def _bind_interceptably(table, name):
    function, call, signature = _bind(table, name), table._prefix + name, table._signatures[name]

    def interceptable(*arguments):
        # Another thread may end the interception at any time.
        if not (innermost := _handlers and _handlers[-1:]):
            return function(*arguments)
        # A program's cell stands for the integer that it holds now.
        values = tuple(
            argument.item() if isinstance(argument, np.ndarray) else argument for argument in arguments
        )
        return innermost[0](call, signature, function, values)

    interceptable.driver_function = function
    setattr(table, name, interceptable)
    return interceptable


def _compile_both_ways(section, interceptable):
    """Unless a test intercepts, the native executor must call the driver itself, as it does for users."""
    direct = [(getattr(function, "driver_function", function), *rest) for function, *rest in section.calls]
    _compiled.__set__(section, (compile_calls(direct), interceptable))


def _compiled_for_now(section):
    return _compiled.__get__(section)[bool(_handlers)]


def install():
    """Comes before any driver is used, since crossbuf keeps the functions that it has bound."""
    Functions.__getattr__ = _bind_interceptably
    Section.compiled = property(_compiled_for_now, _compile_both_ways)
    _compile_both_ways(_NOTHING, _compiled.__get__(_NOTHING))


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

"""Warnings for the user, above all that data goes through the host."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from .._core.errors import FallbackWarning

_PACKAGE = os.path.dirname(os.path.dirname(__file__))
# `warnings.catch_warnings` would change the filters of every thread.
_expected = ContextVar("staging is expected", default=False)


@contextmanager
def staging_expected() -> Iterator[None]:
    """For code that reports its route in another way, as a feed does."""
    token = _expected.set(True)
    try:
        yield
    finally:
        _expected.reset(token)


def warn_of_fallback(message: str) -> None:
    if not _expected.get():
        warn_user(message, FallbackWarning)


def warn_user(message: str, category: type[Warning] = UserWarning) -> None:
    """The warning points at the user's call, however deep in crossbuf it is given."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)

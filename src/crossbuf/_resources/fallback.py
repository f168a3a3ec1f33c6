"""The warning that data goes through the host."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from .._core.errors import FallbackWarning
from .._core.user_warnings import warn_user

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

"""The warning that data goes through the host."""

import os
import sys
import warnings

from .._core.errors import FallbackWarning

_PACKAGE = os.path.dirname(os.path.dirname(__file__))


def warn_of_fallback(message: str) -> None:
    """The warning points at the user's call, however deep in crossbuf it is given."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, FallbackWarning, stacklevel=level)

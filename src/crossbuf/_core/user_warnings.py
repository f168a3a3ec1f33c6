"""Warnings about the user's own call."""

import os
import sys
import warnings

_PACKAGE = os.path.dirname(os.path.dirname(__file__))


def warn_user(message: str, category: type[Warning] = UserWarning) -> None:
    """The warning points at the user's call, however deep in crossbuf it is given."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)

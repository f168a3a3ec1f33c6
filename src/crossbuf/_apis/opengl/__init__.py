"""OpenGL 3.3 and OpenGL ES 3, or later, on whichever EGL or GLX context is current."""

from typing import Any

from ..._core.protocol import Context, Memory
from .activation import Activation
from .adopt import adopt as _adopt
from .context import current, current_if_any

__all__ = ["Activation", "adopt", "choose", "contexts", "current_if_any"]


def adopt(context: Context, *description: Any) -> Memory:
    return _adopt(*description)


def contexts() -> list[Context]:
    context = current_if_any()
    return [] if context is None else [context]


def choose(near: Context | None) -> Context:
    return current()

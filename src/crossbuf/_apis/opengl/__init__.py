"""OpenGL 3.3 and OpenGL ES 3, or later, on whichever EGL, GLX, WGL or CGL context is current."""

from ..._core.protocol import Context
from .activation import Activation
from .adopt import adopt
from .context import current, current_if_any

__all__ = ["Activation", "adopt", "choose", "contexts", "current_if_any"]


def contexts() -> list[Context]:
    context = current_if_any()
    return [] if context is None else [context]


def choose(near: Context | None) -> Context:
    return current()

"""OpenGL 3.3 and OpenGL ES 3, or later, on whichever EGL, GLX, WGL, CGL or OSMesa context is current."""

from ..._core.protocol import Context
from .activation import Activation
from .adopt import adopt
from .context import current, current_context

__all__ = ["Activation", "adopt", "choose", "contexts", "current_if_any"]


def current_if_any() -> Context | None:
    """The current context, if another API could share with it. Looking for OSMesa's would search the disk."""
    return current_context(osmesa=False)


def contexts() -> list[Context]:
    context = current_context()
    return [] if context is None else [context]


def choose(near: Context | None) -> Context:
    return current()

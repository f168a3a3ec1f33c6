"""OpenGL 3.3 and OpenGL ES 3, or later, on whichever EGL, GLX, WGL, CGL or OSMesa context is current."""

from collections.abc import Callable

from ..._core.adoption import Adoption
from ..._core.context import Context
from .activation import Activation
from .adopt import adopt, keep_mipmaps
from .context import current, current_context
from .egl_devices import index_of
from .parts import Part

ADOPTION = Adoption(adopt, keep_mipmaps=keep_mipmaps, crop=Part)
egl_index = index_of


def activation_for(toolkit_context: object) -> Activation:
    return Activation(toolkit_context)


def watch_current(watch: Callable[[], Callable[[], bool] | None]) -> None:
    context = current_context()
    if context is not None and context.toolkit_destroyed_it is None:
        context.toolkit_destroyed_it = watch()


def current_if_any() -> Context | None:
    """The current context, if another API could share with it. Looking for OSMesa's would search the disk."""
    return current_context(osmesa=False)


def contexts() -> list[Context]:
    context = current_context()
    return [] if context is None else [context]


def choose(near: Context | None) -> Context:
    return current()

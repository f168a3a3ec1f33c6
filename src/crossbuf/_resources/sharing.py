"""`share`."""

from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

from numpy.typing import DTypeLike

from .. import _adapters, _apis
from .._core.layout import ShapeLike
from .._core.natives import GLBuffer, GLFramebuffer, GLRenderbuffer, GLTexture
from .._core.vulkan_natives import VulkanBuffer, VulkanImage
from .create import Require, invited, resolve_guests
from .devices import DeviceSpec, resolve
from .resource import Buffer, Image
from .state import State, check_require

_NATIVE_APIS = {
    **dict.fromkeys((GLBuffer, GLTexture, GLRenderbuffer, GLFramebuffer), "opengl"),
    **dict.fromkeys((VulkanBuffer, VulkanImage), "vulkan"),
}


def share(
    obj: Any,
    *,
    shape: ShapeLike | None = None,
    dtype: DTypeLike | None = None,
    guests: Iterable[DeviceSpec] = (),
    require: Require = None,
    context: Any = None,
    mipmaps: bool = False,
) -> Buffer | Image:
    """Adopt a graphics object that stays yours. Close the result before you delete or respecify it.

    Args:
        obj: A moderngl buffer, texture, renderbuffer or framebuffer, or a `GLBuffer`, `GLTexture`,
            `GLRenderbuffer` or `GLFramebuffer`, of the current context; or a `VulkanBuffer` or `VulkanImage`.
        shape: How to see a buffer; one extent may be -1. An image's comes from the driver.
        dtype: A buffer's element type; `uint8` by default.
        guests: Devices to plan routes for now.
        require: As for `buffer`.
        context: Made current around each call: a context manager, or an object with `makeCurrent`,
            `make_current` or `switch_to`.
        mipmaps: Regenerate a texture's mipmaps after each change.
    """
    check_require(require)
    with ExitStack() as scope:
        activation = None if context is None else _apis.load("opengl").Activation(context)
        if activation and (deactivate := activation.enter(None)):
            scope.callback(deactivate)
        native = obj if type(obj) in _NATIVE_APIS else _adapters.ask("native", obj)
        if native is None:
            raise TypeError(
                f"A {type(obj).__name__} cannot be shared. `share` takes moderngl's buffers, textures, "
                f"renderbuffers and framebuffers, and {', '.join(kind.__name__ for kind in _NATIVE_APIS)}."
            )
        api = _NATIVE_APIS[type(native)]
        home = resolve(getattr(native, "device", api), None)
        if home.api != api or (activation and api != "opengl"):
            raise ValueError(f"A {type(native).__name__} needs a {api} device, and no context=.")
        home._context.check()
        visitors = resolve_guests(guests, home)
        state = State(home, _apis.load(api).adopt(home._context, native, shape, dtype, mipmaps), require)
        state.adopted, state.activation = obj, activation
        state.exportable = True
        return (Image if state.memory.layout.image else Buffer)(invited(state, visitors))

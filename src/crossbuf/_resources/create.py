"""Making resources: `share`, `buffer` and `image`."""

from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any, Literal

from numpy.typing import DTypeLike

from .. import _adapters, _apis
from .._core.handles import MEMORY_KINDS
from .._core.layout import Layout, ShapeLike, buffer_layout, image_layout
from .._core.lease import live_objects
from .._core.natives import GLBuffer, GLFramebuffer, GLRenderbuffer, GLTexture
from .._core.protocol import collect_everywhere
from .._core.vulkan_natives import VulkanBuffer, VulkanImage
from .device import Device
from .devices import DeviceSpec, resolve
from .resource import Buffer, Image
from .state import State, allocate, check_require

Require = Literal["zero-copy", "on-device"] | None

_NATIVE_APIS = {
    **dict.fromkeys((GLBuffer, GLTexture, GLRenderbuffer, GLFramebuffer), "opengl"),
    **dict.fromkeys((VulkanBuffer, VulkanImage), "vulkan"),
}


def resolve_guests(guests: Iterable[DeviceSpec], home: Device) -> list[Device]:
    listed = guests if isinstance(guests, Iterable) and not isinstance(guests, str) else [guests]
    return [home if guest == home.api else resolve(guest, home._context) for guest in listed]


def invited(state: State, guests: list[Device]) -> State:
    try:
        state.invite(guests)
    except BaseException:
        state.close()
        raise
    return state


def _allocated(
    layout: Layout, home: DeviceSpec, guests: Iterable[DeviceSpec], require: Require, exportable: bool | str
) -> State:
    check_require(require)
    if exportable not in (True, False, *MEMORY_KINDS):
        raise ValueError(
            f"exportable is True, False or one of {', '.join(MEMORY_KINDS)}; not {exportable!r}."
        )
    where = resolve(home, None)
    where._context.check()
    visitors = resolve_guests(guests, where)
    state = State(where, allocate(where, layout, visitors, exportable), require)
    state.exportable = exportable
    return invited(state, visitors)


def buffer(
    shape: ShapeLike,
    dtype: DTypeLike,
    *,
    home: DeviceSpec,
    guests: Iterable[DeviceSpec] = (),
    require: Require = None,
    exportable: bool | str = False,
) -> Buffer:
    """Allocate a zeroed buffer.

    Args:
        shape: Its shape.
        dtype: Any numeric or structured dtype.
        home: The device that uses it outside `access` blocks.
        guests: The devices to serve best. Others get whatever route is left.
        require: `"zero-copy"` or `"on-device"`: raise `Unsupported` rather than take a lesser route.
        exportable: Whether `export` will be called; or the kind of `Handle` to export, such as `"dma-buf"`.
    """
    return Buffer(_allocated(buffer_layout(shape, dtype), home, guests, require, exportable))


def image(
    shape: ShapeLike,
    dtype: DTypeLike,
    *,
    home: DeviceSpec,
    guests: Iterable[DeviceSpec] = (),
    require: Require = None,
    exportable: bool | str = False,
    normalized: bool | None = None,
) -> Image:
    """Allocate a zeroed image. The other arguments are those of `buffer`.

    Args:
        shape: `(H, W)`, `(H, W, C)` or `(D, H, W, C)`, with 1 to 4 channels.
        dtype: An 8-, 16- or 32-bit integer, `float16` or `float32`.
        normalized: Whether integers stand for 0 to 1. By default those of 8 and 16 bits do.
    """
    return Image(_allocated(image_layout(shape, dtype, normalized), home, guests, require, exportable))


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


def stats() -> dict[str, int]:
    """Live driver objects by kind, devices aside: all zero when no resource is open or referred to.

    It first frees what dropped resources left, in every context that this thread can use.
    """
    collect_everywhere()
    return live_objects()

"""Allocating resources, and counting what they hold."""

from collections.abc import Iterable
from typing import Any, Literal

from numpy.typing import DTypeLike

from .._core.context import collect_everywhere
from .._core.handles import MEMORY_KINDS
from .._core.layout import Layout, ShapeLike, buffer_layout, image_layout
from .._core.lease import live_objects
from .activation import made_current, resolve_home
from .device import Device
from .devices import DeviceSpec, resolve
from .links import check_require
from .resource import Buffer, Image
from .state import State, allocate

Require = Literal["zero-copy", "on-device"] | None


def resolve_guests(guests: Iterable[DeviceSpec], home: Device) -> list[Device]:
    listed = guests if isinstance(guests, Iterable) and not isinstance(guests, str) else [guests]
    return [home if guest == home.api else resolve(guest, home._context) for guest in listed]


def with_guests_planned(state: State, guests: list[Device]) -> State:
    try:
        state.plan_guests(guests)
    except BaseException:
        state.close()
        raise
    return state


def _allocated(
    layout: Layout,
    home: DeviceSpec,
    guests: Iterable[DeviceSpec],
    require: Require,
    exportable: bool | str,
    stable: bool,
    context: object,
) -> State:
    check_require(require)
    if stable not in (True, False):
        raise ValueError(f"stable is True or False, not {stable!r}.")
    if exportable not in (True, False, *MEMORY_KINDS):
        raise ValueError(
            f"exportable is True, False or one of {', '.join(MEMORY_KINDS)}; not {exportable!r}."
        )
    with made_current(context) as activation:
        where = resolve_home(home, activation)
        guest_devices = resolve_guests(guests, where)
        state = State(where, allocate(where, layout, guest_devices, exportable, stable), require, stable)
        state.exportable, state.ownership.activation = exportable, activation
        return with_guests_planned(state, guest_devices)


def buffer(
    shape: ShapeLike,
    dtype: DTypeLike,
    *,
    home: DeviceSpec,
    guests: Iterable[DeviceSpec] = (),
    require: Require = None,
    exportable: bool | str = False,
    stable: bool = False,
    context: Any = None,
) -> Buffer:
    """Allocate a zeroed buffer.

    Args:
        shape: Its shape.
        dtype: Any numeric or structured dtype.
        home: The device that uses it outside `access` blocks.
        guests: The devices to serve best. Others get whatever route is left.
        require: `"zero-copy"` or `"on-device"`: raise `Unsupported` rather than take a lesser route.
        exportable: Whether `export` will be called; or the kind of `Handle` to export, such as `"dma-buf"`.
        stable: Give each guest one address that lasts between blocks, for a tensor that is kept across
            frames or a CUDA graph. If the shared memory has none, that costs one copy on the device.
        context: For an OpenGL home, what to make current around each call, as for `share`.
    """
    layout = buffer_layout(shape, dtype)
    return Buffer(_allocated(layout, home, guests, require, exportable, stable, context))


def image(
    shape: ShapeLike,
    dtype: DTypeLike,
    *,
    home: DeviceSpec,
    guests: Iterable[DeviceSpec] = (),
    require: Require = None,
    exportable: bool | str = False,
    normalized: bool | None = None,
    stable: bool = False,
    context: Any = None,
) -> Image:
    """Allocate a zeroed image. The other arguments are those of `buffer`.

    Args:
        shape: `(H, W)`, `(H, W, C)` or `(D, H, W, C)`, with 1 to 4 channels.
        dtype: An 8-, 16- or 32-bit integer, `float16` or `float32`.
        normalized: Whether integers stand for 0 to 1. By default those of 8 and 16 bits do.
    """
    layout = image_layout(shape, dtype, normalized)
    return Image(_allocated(layout, home, guests, require, exportable, stable, context))


def stats() -> dict[str, int]:
    """Live driver objects by kind, devices aside: all zero when no resource is open or referred to.

    It first frees what dropped resources left, in every context that this thread can use.
    """
    collect_everywhere()
    return live_objects()

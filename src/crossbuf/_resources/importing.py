"""`from_handle`, which makes a resource of memory that another API or process exported."""

from collections.abc import Iterable
from typing import Any

from numpy.typing import DTypeLike

from .. import _apis
from .._core import handles
from .._core.handles import Handle
from .._core.layout import Layout, ShapeLike, as_shape, fit_buffer, image_layout
from .._core.vulkan_natives import check_image_layout
from .._routes.handle_sharing import HandleSharing
from .._routes.importing import import_handle
from .activation import ForGuest, made_current, resolve_home
from .create import Require, resolve_guests, with_guests_planned
from .devices import DeviceSpec, default_device
from .links import check_require
from .resource import Buffer, Image
from .state import State


def _layout(handle: Handle, shape: ShapeLike | None, dtype: DTypeLike | None) -> Layout:
    """The layout that the handle and the arguments describe together, checked to fit the allocation."""
    if not handle.size:
        raise ValueError("The handle needs the size of its allocation.")
    if handle.offset >= handle.size:
        raise ValueError(f"The handle's offset, {handle.offset}, is past its size of {handle.size}.")
    room = handle.size - handle.offset
    if handle.tiling is None:
        if shape is None and dtype is not None and handle.shape is not None:
            room = fit_buffer(room, handle.shape, handle.dtype).nbytes
        elif shape is None:
            shape = handle.shape
        try:
            return fit_buffer(room, shape, handle.dtype if dtype is None else dtype)
        except ValueError as error:
            raise ValueError(
                f"{error} (The handle's size is {handle.size}, and its offset {handle.offset}.)"
            ) from None

    check_image_layout(handle.layout)
    if handle.tiling == "drm":
        if (
            handle.kind != handles.DMA_BUF
            or handle.drm_format is None
            or None in (handle.modifier, handle.row_pitch)
        ):
            raise ValueError(
                'An image with a DRM modifier is a "dma-buf" with drm_format, modifier and row_pitch.'
            )
        format = _apis.load("vulkan").format_of_fourcc(handle.drm_format)
        dtype = format.dtype if dtype is None else dtype
        if shape is not None and len(as_shape(shape)) == 2 and format.channels > 1:
            shape = (*as_shape(shape), 3 if handle.stored_channels else format.channels)
    shape, dtype = handle.shape if shape is None else shape, handle.dtype if dtype is None else dtype
    if shape is None or dtype is None:
        raise ValueError("The handle does not describe its image: pass shape= and dtype=.")
    layout = image_layout(shape, dtype, handle.normalized)
    if handle.shape is not None and handle.dtype is not None:
        exported = image_layout(handle.shape, handle.dtype)
        if (exported.whole, exported.channels, exported.dtype) != (
            layout.whole,
            layout.channels,
            layout.dtype,
        ):
            raise ValueError(
                f"The handle's image is {exported.shape} {exported.dtype}, not {layout.shape} {layout.dtype}."
            )
    if handle.stored_channels and (layout.channels != 3 or handle.tiling == "packed"):
        raise ValueError("stored_channels goes with an image of three channels that is not packed.")
    _check_room(handle, layout.padded() if handle.stored_channels else layout, room)
    return layout


def _check_room(handle: Handle, layout: Layout, room: int) -> None:
    if handle.row_pitch is not None and handle.tiling == "drm" and handle.row_pitch < layout.row_pitch:
        raise ValueError(f"row_pitch={handle.row_pitch} is shorter than a row, of {layout.row_pitch} bytes.")
    if handle.row_pitch not in (None, layout.row_pitch) and handle.tiling != "drm":
        raise ValueError("row_pitch goes with a DRM modifier.")
    nbytes = layout.nbytes + (layout.whole.height - 1) * (
        (handle.row_pitch or layout.row_pitch) - layout.row_pitch
    )
    if nbytes > room:
        raise ValueError(
            f"The image's {nbytes} bytes at offset {handle.offset} are past the size of {handle.size}."
        )


def from_handle(
    handle: Handle,
    *,
    home: DeviceSpec,
    shape: ShapeLike | None = None,
    dtype: DTypeLike | None = None,
    guests: Iterable[DeviceSpec] = (),
    require: Require = None,
    context: Any = None,
) -> Buffer | Image:
    """Import memory that another API or process exported. The handle stays yours to close.

    Use the result only through `access`, `write` and `read`, even on its home.

    Args:
        handle: From `export`, or made from another program's descriptor.
        home: The device to use it on.
        shape: Its shape, if the handle does not say. A buffer is flat by default.
        dtype: Its dtype, if the handle does not say. A buffer's is `uint8` by default.
        guests: Devices whose routes are planned now, and not at their first use.
        require: As for `buffer`. It applies to `home` too, if that cannot import the handle itself.
        context: As for `buffer`.
    """
    if not isinstance(handle, Handle):
        raise TypeError(
            f"from_handle takes a crossbuf.Handle, with a kind and a size, not {type(handle).__name__}."
        )
    if handle.kind not in handles.MEMORY_KINDS:
        raise ValueError(
            f"A {handle.kind} handle is of the wrong kind: it is a semaphore, for wait= and signal=."
        )
    check_require(require)
    handles.check_open(handle)
    layout = _layout(handle, shape, dtype)
    with made_current(context) as activation:
        public_home = resolve_home(home, activation)
        guest_devices = resolve_guests(guests, public_home)

        memory = import_handle(handle, layout, public_home._context, public_home._queue)
        importer = public_home if memory.context is public_home._context else default_device(memory.context)
        state = State(importer, memory, require)
        state.public_home, state.handle_sharing = (
            public_home,
            HandleSharing(memory, importer._queue, acquired=False),
        )
        state.exportable, state.ownership.activation = (
            True,
            activation and ForGuest(activation, public_home._context),
        )
        return (Image if layout.image else Buffer)(
            with_guests_planned(
                state, guest_devices if importer is public_home else [public_home, *guest_devices]
            )
        )

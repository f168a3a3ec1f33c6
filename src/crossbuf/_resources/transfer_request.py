"""What one `write` or `read` asks for: its array, its options, and the conversion that they come to."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _adapters
from .._arrays.options import Options, picks_channels, range_of_levels
from .._arrays.plan import Plan, plan_transfer
from .._arrays.scalars import as_value_range
from .._arrays.strided import Strided
from .._arrays.yuv_plan import plan_yuv
from .._core.context import Queue
from .._core.errors import Unsupported
from .._core.layout import Layout
from .._core.memory import Memory
from .._core.user_warnings import warn_user
from . import uploads
from .devices import DeviceSpec
from .state import State

_BYTES_SCALED = (
    "This write scales uint8's 255 to 1, and the image's library applies its own limits, such as clim, to "
    "that. Pass value_range=(0, 1) to keep the values as they are, or value_range=(0, 255) to scale them."
)


class Transfer(NamedTuple):
    """One call's array and options, and the queue that converts it."""

    array: Strided
    options: Options
    writing: bool
    queue: Queue
    # The host must wait, unless the user named a stream or the array's library keeps using the queue.
    host_waits: bool

    def key(self) -> Hashable:
        """All that a program depends on."""
        array = self.array
        form = array.shape, array.strides, array.dtype, array.bfloat16, array.offset % 16
        return array.context, type(array.data), array.queue, form, array.yuv and array.yuv.form(), self[1:]


def describe_transfer(
    states: Sequence[State], array: Any, options: Options, device: DeviceSpec, stream: object, writing: bool
) -> Transfer:
    """The resources are alike. With a `device`, the transfer's array is a copy that is uploaded to it now."""
    if type(array) is not np.ndarray:
        if not writing:
            _adapters.ask("unshare", array)
        elif _adapters.offers("colours", array) and _takes_colours(states[0].memory.layout, options):
            array = _adapters.ask("colours", array) or array
    described = _adapters.describe(array, stream)
    if described is None:
        raise TypeError(
            f"This {type(array).__name__} is no array. crossbuf takes those of NumPy, torch, CuPy, JAX, "
            "Warp, Numba, PyOpenCL, cuda.core and ArrayFire; anything with DLPack, the buffer protocol, "
            "__cuda_array_interface__ or __array_interface__; and the result of `from_pointer`."
        )
    if described.read_only and not writing:
        raise ValueError(f"out cannot be written: {described.read_only}.")
    if described.yuv and not writing and described.yuv.overlap():
        raise ValueError("out's planes overlap each other. Each sample needs memory of its own.")
    if described.pixels and states[0].memory.layout.image:
        options = _with_own_meaning(states[0].memory.layout, options, described)
    if described.copied_from:
        for state in states:
            state.links.warn_or_refuse_unreachable(described.copied_from)
    if device is not None:
        described = uploads.on_device(states[0], described, device, stream)
    context = described.context
    if context.is_host:
        return Transfer(described, options, writing, None, False)
    queue = described.queue if stream is None else context.queue_for(stream)
    return Transfer(described, options, writing, queue, stream is None and not described.ordered)


def _takes_colours(layout: Layout, options: Options) -> bool:
    return layout.channels >= 3 and not picks_channels(layout, options)


def _with_own_meaning(layout: Layout, options: Options, frame: Strided) -> Options:
    """A video frame knows where its channels are, their order, and what its levels stand for."""
    assert frame.pixels is not None
    order, white = frame.pixels
    if order and options.order not in (None, order):
        raise ValueError(f'This frame\'s own order is "{order}", so leave out order="{options.order}".')
    if order and _takes_colours(layout, options):
        options = options._replace(order=order)
    elif order not in (None, "rgb", "rgba") and picks_channels(layout, options):
        raise ValueError(f'A frame whose order is "{order}" does not go with a region that picks channels.')
    if not (options.channels or options.axes):
        options = options._replace(channels="last")
    as_stored = layout.dtype == frame.dtype and white == np.iinfo(frame.dtype).max
    if options.value_range is None and (layout.normalized or layout.dtype.kind == "f") and not as_stored:
        options = options._replace(value_range=as_value_range(range_of_levels(layout, white)))
    return options


def plan_for(state: State, transfer: Transfer) -> Plan:
    layout, warned = state.memory.layout, state.links.warned
    array, options, writing, *_ = transfer
    if array.yuv:
        plan = plan_yuv(layout, options, writing, array.yuv.views(), array.yuv.colour)
    else:
        plan = plan_transfer(
            layout, options, writing, array.shape, array.strides, array.dtype, array.bfloat16
        )
    warning = _BYTES_SCALED if state.drawn_unscaled and _scales_bytes(layout, transfer) else plan.warning
    if warning and warning not in warned:
        warn_user(warning)
        warned.add(warning)
    return plan


def _scales_bytes(layout: Layout, transfer: Transfer) -> bool:
    array, options, writing, *_ = transfer
    implied = writing and options.value_range is None and not array.yuv
    return implied and array.dtype == np.uint8 and layout.dtype.kind == "f"


def check_writable(memory: Memory, writing: bool) -> None:
    if writing and memory.read_only:
        raise Unsupported(f"This resource cannot be written: {memory.read_only}.")

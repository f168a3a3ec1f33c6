"""`write` and `read`: one look-up by the array's form, and then one program with its address filled in."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _adapters
from .._arrays.options import Options, picks_channels, range_of_levels
from .._arrays.padding import on_padded
from .._arrays.plan import Plan, plan_transfer
from .._arrays.scalars import as_value_range
from .._arrays.strided import Operand, Strided
from .._arrays.yuv_plan import plan_yuv
from .._core.context import Queue
from .._core.errors import Unsupported
from .._core.hostmem import address_of
from .._core.layout import Box, Layout
from .._core.memory import Memory
from .._core.operations import HandOver
from .._core.program import Program
from .._core.user_warnings import warn_user
from .._routes.link import Link, emit_copy, emit_hand_over
from .._routes.mechanism import Access
from .._routes.staged import Staged
from . import uploads
from .checks import Checks
from .devices import DeviceSpec
from .state import State

_BYTES_SCALED = (
    "This write scales uint8's 255 to 1, and the image's library applies its own limits, such as clim, to "
    "that. Pass value_range=(0, 1) to keep the values as they are, or value_range=(0, 255) to scale them."
)


class TransferProgram(Program):
    """Serves every array that has the form of the one in `operand` when it is compiled."""

    def __init__(
        self, state: State, operand: Operand, hand_over: HandOver, link: Link | None, queue: Queue
    ) -> None:
        self.operand = operand
        if state.handle_sharing:
            hand_over = state.handle_sharing.emit().around(hand_over)
        checks = Checks([state], [link] if link else [], queue)
        super().__init__(checks.at_entry, hand_over, checks.at_recovery)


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


def find_program(state: State, transfer: Transfer) -> TransferProgram:
    """The program for this transfer, with its array as the operand."""
    key = transfer.key()
    program: TransferProgram | None = state.programs.get((key, _overlaps(state, transfer.array)))
    if program is None:
        program = _compile(state, transfer)
        # Compiling may have planned the link through which the array's device sees the resource.
        state.cache((key, _overlaps(state, transfer.array)), program)
    program.operand.fill(transfer.array)
    return program


def _overlaps(state: State, array: Strided) -> bool:
    """Whether the array lies in the resource's own memory."""
    memory = state.memory
    if array.context.is_host:
        return memory.host is not None and any(
            _inside_mapping(plane.offset, memory) for plane in array.planes
        )
    link = state.links.planned.get(array.context)
    return link is not None and array.overlaps(link.mechanism.view)


def find_plain_program(state: State, array: Any, writing: bool) -> TransferProgram | None:
    """A shorter look-up for the commonest case: a NumPy array whose bytes are the resource's as they are."""
    memory, flags = state.memory, array.flags
    layout = memory.layout
    if array.shape != layout.shape or array.dtype != layout.dtype or not flags.c_contiguous:
        return None
    address = address_of(array)
    if not (writing or flags.writeable) or (memory.host is not None and _inside_mapping(address, memory)):
        return None
    program: TransferProgram | None = state.programs.get(writing)
    if program is None:
        check_writable(memory, writing)
        operand = Operand()
        copy = _emit_host_copy(state, operand, layout.whole, writing) if layout.nbytes else HandOver([], [])
        state.cache(writing, program := TransferProgram(state, operand, copy, None, None))
    program.operand.owner = array
    program.operand.address[()] = address
    return program


def check_writable(memory: Memory, writing: bool) -> None:
    if writing and memory.read_only:
        raise Unsupported(f"This resource cannot be written: {memory.read_only}.")


def _inside_mapping(address: int, memory: Memory) -> bool:
    return memory.host is not None and 0 <= address - address_of(memory.host) < memory.layout.nbytes


def _compile(state: State, transfer: Transfer) -> TransferProgram:
    array, _, writing, queue, host_waits = transfer
    context, operand = array.context, Operand(array)
    check_writable(state.memory, writing)
    plan = plan_for(state, transfer)
    link = None
    if not plan.passes:
        hand_over = HandOver([], [])
    elif context.is_host and plan.plain and not _overlaps(state, array):
        hand_over = _emit_host_copy(state, operand, plan.box, writing)
    else:
        state.check()
        link = state.links.for_host_arrays() if context.is_host else state.links.to(context, queue)
        access = Access(state.home._queue, queue, not (writing and plan.covers_box), writing, plan.box)
        hand_over = _emit_conversion(link, operand, plan, access, _overlaps(state, array), host_waits)
    return TransferProgram(state, operand, hand_over, link, queue)


def _emit_host_copy(state: State, operand: Operand, box: Box, writing: bool) -> HandOver:
    """The home's own upload or download, for a host array that needs no conversion."""
    # WGL gives a function's address only while the context is current.
    state.check()
    memory, queue = state.memory, state.home._queue
    if writing:
        return HandOver(memory.emit_upload(operand, box, queue), memory.emit_written())
    return HandOver(memory.emit_download(operand, box, queue), [])


def _emit_conversion(
    link: Link, operand: Operand, plan: Plan, access: Access, overlaps: bool, host_waits: bool
) -> HandOver:
    """The array's device does the work, as a guest. Only the entry uses the operand, which a resume lacks."""
    context, mechanism, queue, writing = link.guest, link.mechanism, access.queue, access.writes
    converter, layout = context.converter, link.memory.layout
    assert converter is not None
    before = converter.emit_before(operand, queue)
    # The array as memory, if a plain copy will do in place of a kernel.
    whole = converter.borrow(operand, layout) if plan.plain and plan.box == layout.whole else None
    if whole and isinstance(mechanism, Staged):
        moves = mechanism.emit_through_host(whole, access, to_guest=not writing)
        return HandOver(before + moves, link.memory.emit_written() if writing else [])

    view, passes = mechanism.view, plan.passes
    reaches_texels = view.image and plan.covers_box and plan.addresses_texels and converter.can_address(view)
    if link.padded and (reaches_texels or (plan.covers_box and not (view.image or overlaps))):
        whole, target, passes = None, view, tuple(map(on_padded, passes))
    else:
        as_image = view.image and not link.padded and (whole is not None or reaches_texels)
        target = link.target(queue, image=as_image, copied=overlaps)
    if whole:
        work = emit_copy(*((whole, target) if writing else (target, whole)), plan.box, queue)
    else:
        work = [step for one_pass in passes for step in converter.emit_pass(one_pass, operand, target, queue)]
    return (
        HandOver(before, context.emit_wait(queue) if host_waits else [])
        .around(emit_hand_over([(link, target)], access))
        .around(HandOver(work + converter.emit_after(operand, target, queue), []))
    )

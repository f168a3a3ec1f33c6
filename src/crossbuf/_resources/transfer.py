"""`write` and `read`: one look-up by the array's form, and then one program with its address filled in."""

from typing import Any

from .. import _adapters
from .._arrays.plan import Options, Plan, plan_transfer
from .._arrays.strided import Operand, Strided
from .._arrays.yuv_plan import plan_yuv
from .._core.context import Queue
from .._core.errors import Unsupported
from .._core.hostmem import address_of
from .._core.layout import Box
from .._core.memory import Memory
from .._core.operations import HandOver
from .._core.program import Program
from .._routes.link import Link, emit_copy, emit_hand_over
from .._routes.mechanism import Access
from .._routes.staged import Staged
from .checks import Checks
from .state import State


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


def find_program(
    state: State, array: Any, options: Options, stream: object, writing: bool
) -> TransferProgram:
    """The program for this transfer, with `array` as its operand."""
    described = _adapters.describe(array, stream)
    if described is None:
        raise TypeError(
            f"This {type(array).__name__} is no array. crossbuf takes those of NumPy, torch, CuPy, JAX, "
            "Warp, Numba, PyOpenCL, cuda.core and ArrayFire; anything with DLPack, the buffer protocol, "
            "__cuda_array_interface__ or __array_interface__; and the result of `from_pointer`."
        )
    if described.read_only and not writing:
        raise ValueError(f"out cannot be written: {described.read_only}.")
    if described.copied_from:
        state.links.warn_or_refuse_unreachable(described.copied_from)
    context, queue, memory = described.context, described.queue, state.memory
    if context.is_host:
        overlaps = memory.host is not None and any(
            _inside_mapping(p.offset, memory) for p in described.planes
        )
    else:
        queue = queue if stream is None else context.queue_for(stream)
        link = state.links.planned.get(context)
        overlaps = link is not None and described.overlaps(link.mechanism.view)
    # The host must wait, unless the user named a stream or the array's library keeps using this queue.
    host_waits = stream is None and not described.ordered
    form = described.shape, described.strides, described.dtype, described.bfloat16, described.offset % 16
    yuv = described.yuv and described.yuv.form()
    key = (context, type(described.data), described.queue, queue, form, yuv, options, writing, host_waits)
    program: TransferProgram | None = state.programs.get((key, overlaps))
    if program is None:
        program, overlaps = _compile(state, described, options, queue, writing, host_waits)
        state.cache((key, overlaps), program)
    program.operand.array, program.operand.owner = described, described.owner
    program.operand.address[()] = described.offset
    if described.yuv:
        program.operand.set_chroma(described.yuv)
    return program


def find_plain_program(state: State, array: Any, writing: bool) -> TransferProgram | None:
    """A shorter look-up, for want of shortcuts: a NumPy array whose bytes are the resource's as they are."""
    memory, flags = state.memory, array.flags
    layout = memory.layout
    if array.shape != layout.shape or array.dtype != layout.dtype or not flags.c_contiguous:
        return None
    address = address_of(array)
    if not (writing or flags.writeable) or (memory.host is not None and _inside_mapping(address, memory)):
        return None
    program: TransferProgram | None = state.programs.get(writing)
    if program is None:
        _check_writable(memory, writing)
        operand = Operand()
        copy = _emit_host_copy(state, operand, layout.whole, writing) if layout.nbytes else HandOver([], [])
        state.cache(writing, program := TransferProgram(state, operand, copy, None, None))
    program.operand.owner = array
    program.operand.address[()] = address
    return program


def _check_writable(memory: Memory, writing: bool) -> None:
    if writing and memory.read_only:
        raise Unsupported(f"This resource cannot be written: {memory.read_only}.")


def _inside_mapping(address: int, memory: Memory) -> bool:
    return memory.host is not None and 0 <= address - address_of(memory.host) < memory.layout.nbytes


def _compile(
    state: State, array: Strided, options: Options, queue: Queue, writing: bool, host_waits: bool
) -> tuple[TransferProgram, bool]:
    """The program, and whether it is one for an array that lies in the resource's own memory."""
    memory, context, operand = state.memory, array.context, Operand(array)
    _check_writable(memory, writing)
    if array.yuv:
        plan = plan_yuv(memory.layout, options, writing, array.yuv.views(), array.yuv.colour)
    else:
        plan = plan_transfer(
            memory.layout, options, writing, array.shape, array.strides, array.dtype, array.bfloat16
        )
    overlaps = context.is_host and any(_inside_mapping(plane.offset, memory) for plane in array.planes)
    link = None
    if not plan.passes:
        hand_over = HandOver([], [])
    elif context.is_host and plan.plain and not overlaps:
        hand_over = _emit_host_copy(state, operand, plan.box, writing)
    else:
        state.check()
        link = state.links.for_host_arrays() if context.is_host else state.links.to(context, queue)
        overlaps = overlaps or (not context.is_host and array.overlaps(link.mechanism.view))
        access = Access(state.home._queue, queue, not (writing and plan.covers_box), writing, plan.box)
        hand_over = _emit_conversion(
            link, operand, plan, access, overlaps, host_waits and not context.is_host
        )
    return TransferProgram(state, operand, hand_over, link, queue), overlaps


def _emit_host_copy(state: State, operand: Operand, box: Box, writing: bool) -> HandOver:
    """The home's own upload or download, for a host array that needs no conversion."""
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

    view = mechanism.view
    as_image = view.image and (whole is not None or (plan.covers_box and converter.can_address(view)))
    target = link.target(queue, image=as_image and not link.padded, copied=overlaps)
    if whole:
        work = emit_copy(*((whole, target) if writing else (target, whole)), plan.box, queue)
    else:
        work = [
            step for one_pass in plan.passes for step in converter.emit_pass(one_pass, operand, target, queue)
        ]
    return (
        HandOver(before, context.emit_wait(queue) if host_waits else [])
        .around(emit_hand_over([(link, target)], access))
        .around(HandOver(work + converter.emit_after(operand, target, queue), []))
    )

"""The operations of a `write` or `read` of one resource."""

from .._arrays.padding import on_padded
from .._arrays.plan import Plan
from .._arrays.strided import Operand, Strided
from .._core.hostmem import address_of
from .._core.layout import Box
from .._core.memory import Memory
from .._core.operations import HandOver
from .._routes.link import Link, emit_copy, emit_hand_over
from .._routes.mechanism import Access
from .._routes.staged import Staged
from .state import State
from .transfer_request import Transfer


def emit_transfer(
    state: State, operand: Operand, plan: Plan, transfer: Transfer
) -> tuple[HandOver, list[Link]]:
    """The hand-over, and the link that it goes through, if it needs one."""
    array, _, writing, queue, host_waits = transfer
    context = array.context
    if context.is_host and plan.plain and not overlaps(state, array):
        return emit_host_copy(state, operand, plan.box, writing), []
    state.check()
    link = state.links.for_host_arrays() if context.is_host else state.links.to(context, queue)
    access = Access(state.home._queue, queue, not (writing and plan.covers_box), writing, plan.box)
    return _emit_conversion(link, operand, plan, access, overlaps(state, array), host_waits), [link]


def overlaps(state: State, array: Strided) -> bool:
    """Whether the array lies in the resource's own memory."""
    memory = state.memory
    if array.context.is_host:
        return memory.host is not None and any(inside_mapping(plane.offset, memory) for plane in array.planes)
    link = state.links.planned.get(array.context)
    return link is not None and array.overlaps(link.mechanism.view)


def inside_mapping(address: int, memory: Memory) -> bool:
    return memory.host is not None and 0 <= address - address_of(memory.host) < memory.layout.nbytes


def emit_host_copy(state: State, operand: Operand, box: Box, writing: bool) -> HandOver:
    """The home's own upload or download, for a host array that needs no conversion."""
    # WGL gives a function's address only while the context is current.
    state.check()
    memory, queue = state.memory, state.home._queue
    if writing:
        return HandOver(memory.emit_upload(operand, box, queue), memory.emit_written())
    return HandOver(memory.emit_download(operand, box, queue), [])


def _emit_conversion(
    link: Link, operand: Operand, plan: Plan, access: Access, overlapping: bool, host_waits: bool
) -> HandOver:
    """The array's device does the work, as a guest. The exit must not use the operand: recovery has none."""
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
    if link.padded and (reaches_texels or (plan.covers_box and not (view.image or overlapping))):
        whole, target, passes = None, view, tuple(map(on_padded, passes))
    else:
        as_image = view.image and not link.padded and (whole is not None or reaches_texels)
        target = link.target(queue, image=as_image, copied=overlapping)
    if whole:
        work = emit_copy(*((whole, target) if writing else (target, whole)), plan.box, queue)
    else:
        work = [step for one_pass in passes for step in converter.emit_pass(one_pass, operand, target, queue)]
    return (
        HandOver(before, context.emit_wait(queue) if host_waits else [])
        .around(emit_hand_over([(link, target)], access))
        .around(HandOver(work + converter.emit_after(operand, target, queue), []))
    )

"""The operations of a `write` or `read` of several resources.

Their contents lie one after another in staging memory on the array's device, and one pass converts between
that and the array. A host array that needs no conversion needs no staging.
"""

from collections.abc import Mapping, Sequence
from typing import cast

import numpy as np
from numpy.typing import NDArray

from .._apis.cpu.context import HOST
from .._arrays.plan import Plan
from .._arrays.strided import Operand, Strided
from .._core.capabilities import Converter
from .._core.context import Context, Queue
from .._core.layout import Box, Bytes, buffer_layout
from .._core.memory import Memory
from .._core.operations import HandOver, Operation, in_python, python_operation, undone_by
from .._routes.link import Link, emit_hand_over
from .._routes.mapped import Mapped
from .._routes.mechanism import Access
from .compiling import hand_over_groups
from .state import State
from .transfer_request import Transfer


def emit_batch(
    states: Sequence[State], operand: Operand, plan: Plan, transfer: Transfer
) -> tuple[HandOver, list[Link]]:
    """The hand-over, and the links that it goes through."""
    for state in states:
        state.check()
    context = transfer.array.context
    if context.is_host:
        return _emit_for_host(states, operand, plan, transfer.writing), []
    links = {state: state.links.to(context, transfer.queue) for state in states}
    if all(map(_crosses_the_host, links.values())):
        return _emit_through_host(states, operand, plan, transfer), list(links.values())
    return _emit_on_device(links, operand, plan, transfer), list(links.values())


def _crosses_the_host(link: Link) -> bool:
    """Then one upload of the whole batch costs less than the guest's commands for each resource."""
    return not link.mechanism.on_device or (link.guest.software and isinstance(link.mechanism, Mapped))


def _staging(states: Sequence[State], context: Context, queue: Queue) -> Memory:
    layout = buffer_layout(len(states) * states[0].memory.layout.nbytes, np.uint8)
    return states[0].staging("batch", context, queue, layout)


def _converter(memory: Memory) -> Converter:
    assert memory.context.converter is not None
    return memory.context.converter


def _emit_passes(plan: Plan, operand: Operand, staging: Memory, queue: Queue) -> list[Operation]:
    return [
        step for one in plan.passes for step in _converter(staging).emit_pass(one, operand, staging, queue)
    ]


def _starts(states: Sequence[State]) -> NDArray[np.uint64]:
    return np.arange(len(states), dtype=np.uint64) * np.uint64(states[0].memory.layout.nbytes)


def _emit_whole_moves(
    states: Sequence[State], addresses: NDArray[np.uint64], upload: bool
) -> list[Operation]:
    """Each home uploads from, or downloads to, the host address that its cell of `addresses` holds then."""
    operations = []
    for index, state in enumerate(states):
        memory, part = state.memory, Operand()
        part.address = addresses[index, ...]
        emit = memory.emit_upload if upload else memory.emit_download
        operations += emit(part, memory.layout.whole, state.home._queue)
    # What the resources have in common, such as a wait, is one object, and is needed only the first time.
    return list(dict.fromkeys(operations))


def _emit_moves(states: Sequence[State], staging: Memory, box: Box, upload: bool) -> list[Operation]:
    """Between the resources and their staging on the host."""
    layout, starts = states[0].memory.layout, _starts(states)
    if box == layout.whole:
        return _emit_whole_moves(states, starts + np.uint64(staging.offset), upload)
    assert staging.host is not None
    return [
        _moving(state.memory, upload, layout.rows(staging.host[start:], box), box, state.home._queue)
        for state, start in zip(states, starts, strict=True)
    ]


def _moving(memory: Memory, upload: bool, rows: Bytes, box: Box, queue: Queue) -> Operation:
    move = memory.upload if upload else memory.download
    return python_operation(memory.context, f"{move.__name__} {memory}", move, rows, box, queue)


def _emit_written(states: Sequence[State], writing: bool) -> list[Operation]:
    return [step for state in states for step in state.memory.emit_written()] if writing else []


def _emit_for_host(states: Sequence[State], operand: Operand, plan: Plan, writing: bool) -> HandOver:
    # Such an array is larger than any one resource, so it cannot lie inside one.
    if plan.plain and plan.box == states[0].memory.layout.whole and len(states) > 1:
        starts, addresses = _starts(states), _starts(states)
        place = Operation(HOST, "", [in_python(np.add, starts, operand.address, addresses)])
        return HandOver(
            [place, *_emit_whole_moves(states, addresses, writing)], _emit_written(states, writing)
        )
    staging = _staging(states, HOST, None)
    before = [] if writing and plan.covers_box else _emit_moves(states, staging, plan.box, upload=False)
    after = _emit_moves(states, staging, plan.box, upload=True) if writing else []
    return HandOver(
        before + _emit_passes(plan, operand, staging, None) + after, _emit_written(states, writing)
    )


def _emit_through_host(states: Sequence[State], operand: Operand, plan: Plan, transfer: Transfer) -> HandOver:
    """With staging on the host, and more on the array's device, which may be the array itself."""
    context, queue, writing = transfer.array.context, transfer.queue, transfer.writing
    on_host, converter, layout = _staging(states, HOST, None), context.converter, states[0].memory.layout
    assert on_host.host is not None and converter is not None
    size = len(states) * layout.nbytes
    as_it_is = plan.plain and plan.box == layout.whole
    borrowed = converter.borrow(operand, buffer_layout(size, np.uint8)) if as_it_is else None
    staging = borrowed or _staging(states, context, queue)
    everything = on_host.host[:size].reshape(1, 1, size), Box(0, 0, 0, size, 1, 1), queue
    entry = converter.emit_before(operand, queue)
    if not (writing and plan.covers_box):
        entry += [*_emit_moves(states, on_host, plan.box, upload=False), _moving(staging, True, *everything)]
    if not borrowed:
        entry += _emit_passes(plan, operand, staging, queue) + converter.emit_after(operand, staging, queue)
    if writing:
        entry += [_moving(staging, False, *everything), *_emit_moves(states, on_host, plan.box, upload=True)]
    # No hand-over orders the homes after the guest here, and the staging must be idle before it is freed.
    wait = context.emit_wait(queue)
    return undone_by(wait, entry, _emit_written(states, True) if writing else wait)


def _emit_on_device(
    links: Mapping[State, Link], operand: Operand, plan: Plan, transfer: Transfer
) -> HandOver:
    """The array's device is a guest of them all, and copies each to or from its part of the staging."""
    context, queue, writing = transfer.array.context, transfer.queue, transfer.writing
    states = list(links)
    staging, layout = _staging(states, context, queue), states[0].memory.layout
    converter, parts = _converter(staging), {}
    for state, start in zip(states, _starts(states).tolist(), strict=True):
        address = staging.offset + start
        described = Strided(context, staging.data, address, (layout.nbytes,), (1,), np.dtype(np.uint8), None)
        parts[state] = cast("Memory", converter.borrow(Operand(described, address), layout))

    wait = context.emit_wait(queue) if transfer.host_waits else []
    hand_over = HandOver(converter.emit_before(operand, queue), wait)
    for group in hand_over_groups(links):
        access = Access(group[0].home._queue, queue, not (writing and plan.covers_box), writing, plan.box)
        hand_over = hand_over.around(
            emit_hand_over([(links[state], parts[state]) for state in group], access)
        )
    work = _emit_passes(plan, operand, staging, queue) + converter.emit_after(operand, staging, queue)
    return hand_over.around(HandOver(work, []))

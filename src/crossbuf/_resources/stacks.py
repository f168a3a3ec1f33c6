"""The program for a `write` or `read` of several resources.

Their contents lie one after another in a *stack* on the array's device, and one pass converts between
the stack and the array. A host array that needs no conversion is the stack itself.
"""

from collections import defaultdict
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
from .._core.program import Program
from .._routes.link import Link, emit_hand_over
from .._routes.mapped import Mapped
from .._routes.mechanism import Access
from .checks import Checks
from .state import State
from .transfer import Transfer, check_writable, plan_for


class StackProgram(Program):
    """Serves every array that has the form of the one that it is compiled for."""

    def __init__(self, states: Sequence[State], transfer: Transfer) -> None:
        for state in states:
            _check_alike(states[0], state)
            check_writable(state.memory, transfer.writing)
            state.check()
        plan = plan_for(states[0], transfer)
        context, queue = transfer.array.context, transfer.queue
        self._shortcuts = states[0].transfer_shortcuts
        self.operand = operand = Operand(transfer.array)
        links = (
            {}
            if context.is_host or not plan.passes
            else {state: state.links.to(context, queue) for state in states}
        )
        groups = _groups(states, links)
        if not plan.passes:
            hand_over = HandOver([], [])
        elif context.is_host:
            hand_over = _emit_for_host(states, operand, plan, transfer.writing)
        elif all(map(_crosses_the_host, links.values())):
            hand_over = _emit_through_host(states, operand, plan, transfer)
        else:
            hand_over = _emit_on_device(links, groups, operand, plan, transfer)
        first = states[0].handle_sharing
        for sharing in filter(None, (state.handle_sharing for state in reversed(states))):
            hand_over = sharing.emit(None if sharing is first else first).around(hand_over)
        checks = [Checks(group, [links[state] for state in group if links], queue) for group in groups]
        at_entry = dict.fromkeys(check for group in checks for check in group.at_entry)
        super().__init__([*at_entry], hand_over, [check for group in checks for check in group.at_recovery])

    def discard(self) -> None:
        """Any member may discard it, and only the first has its shortcuts."""
        self._shortcuts.clear()
        super().discard()


def _check_alike(first: State, other: State) -> None:
    def text(state: State) -> str:
        layout = state.memory.layout
        kind = "normalised image" if layout.normalized else "image" if layout.image else "buffer"
        return f"{layout.shape} {layout.dtype} {kind}"

    if text(first) != text(other):
        raise ValueError(
            f"A batch's resources must be alike, and this has a {text(first)} and a {text(other)}."
        )


def _groups(states: Sequence[State], links: Mapping[State, Link]) -> list[list[State]]:
    """Those that have one home and one route can cross together."""
    groups: dict[object, list[State]] = defaultdict(list)
    for state in states:
        groups[state.context, state.home._queue, type(links[state].mechanism) if links else None].append(
            state
        )
    return list(groups.values())


def _crosses_the_host(link: Link) -> bool:
    """Then one upload of the whole stack costs less than the guest's commands for each resource."""
    return not link.mechanism.on_device or (link.guest.software and isinstance(link.mechanism, Mapped))


def _stack(states: Sequence[State], context: Context, queue: Queue) -> Memory:
    layout = buffer_layout(len(states) * states[0].memory.layout.nbytes, np.uint8)
    return states[0].scratch("stack", context, queue, layout)


def _converter(memory: Memory) -> Converter:
    assert memory.context.converter is not None
    return memory.context.converter


def _emit_passes(plan: Plan, operand: Operand, stack: Memory, queue: Queue) -> list[Operation]:
    return [step for one in plan.passes for step in _converter(stack).emit_pass(one, operand, stack, queue)]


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


def _emit_moves(states: Sequence[State], stack: Memory, box: Box, upload: bool) -> list[Operation]:
    """Between the resources and a stack on the host."""
    layout, starts = states[0].memory.layout, _starts(states)
    if box == layout.whole:
        return _emit_whole_moves(states, starts + np.uint64(stack.offset), upload)
    assert stack.host is not None
    return [
        _moving(state.memory, upload, layout.rows(stack.host[start:], box), box, state.home._queue)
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
    stack = _stack(states, HOST, None)
    before = [] if writing and plan.covers_box else _emit_moves(states, stack, plan.box, upload=False)
    after = _emit_moves(states, stack, plan.box, upload=True) if writing else []
    return HandOver(before + _emit_passes(plan, operand, stack, None) + after, _emit_written(states, writing))


def _emit_through_host(states: Sequence[State], operand: Operand, plan: Plan, transfer: Transfer) -> HandOver:
    """With a stack on the host, and another on the array's device, which may be the array itself."""
    context, queue, writing = transfer.array.context, transfer.queue, transfer.writing
    on_host, converter, layout = _stack(states, HOST, None), context.converter, states[0].memory.layout
    assert on_host.host is not None and converter is not None
    size = len(states) * layout.nbytes
    as_it_is = plan.plain and plan.box == layout.whole
    borrowed = converter.borrow(operand, buffer_layout(size, np.uint8)) if as_it_is else None
    stack = borrowed or _stack(states, context, queue)
    everything = on_host.host[:size].reshape(1, 1, size), Box(0, 0, 0, size, 1, 1), queue
    entry = converter.emit_before(operand, queue)
    if not (writing and plan.covers_box):
        entry += [*_emit_moves(states, on_host, plan.box, upload=False), _moving(stack, True, *everything)]
    if not borrowed:
        entry += _emit_passes(plan, operand, stack, queue) + converter.emit_after(operand, stack, queue)
    if writing:
        entry += [_moving(stack, False, *everything), *_emit_moves(states, on_host, plan.box, upload=True)]
    # No hand-over orders the homes after the guest here, and the stack must be idle before it is freed.
    wait = context.emit_wait(queue)
    return undone_by(wait, entry, _emit_written(states, True) if writing else wait)


def _emit_on_device(
    links: Mapping[State, Link], groups: list[list[State]], operand: Operand, plan: Plan, transfer: Transfer
) -> HandOver:
    """The array's device is a guest of them all, and copies each to or from its part of the stack."""
    context, queue, writing = transfer.array.context, transfer.queue, transfer.writing
    states = list(links)
    stack, layout = _stack(states, context, queue), states[0].memory.layout
    converter, parts = _converter(stack), {}
    for state, start in zip(states, _starts(states).tolist(), strict=True):
        address = stack.offset + start
        described = Strided(context, stack.data, address, (layout.nbytes,), (1,), np.dtype(np.uint8), None)
        parts[state] = cast("Memory", converter.borrow(Operand(described, address), layout))

    wait = context.emit_wait(queue) if transfer.host_waits else []
    hand_over = HandOver(converter.emit_before(operand, queue), wait)
    for group in groups:
        access = Access(group[0].home._queue, queue, not (writing and plan.covers_box), writing, plan.box)
        hand_over = hand_over.around(
            emit_hand_over([(links[state], parts[state]) for state in group], access)
        )
    work = _emit_passes(plan, operand, stack, queue) + converter.emit_after(operand, stack, queue)
    return hand_over.around(HandOver(work, []))

"""`write` and `read`, of one resource or a batch: one look-up by the array's form, and then one program."""

from collections.abc import Sequence
from operator import is_
from typing import Any

import numpy as np

from .._arrays.options import DEFAULTS, check_options
from .._arrays.strided import Operand
from .._core.context import Queue
from .._core.hostmem import address_of
from .._core.native import extension
from .._core.operations import HandOver
from .._core.program import Program
from .._routes.link import Link
from . import shortcuts
from .compiling import Checks, emit_handle_sharing
from .devices import DeviceSpec
from .ownership import Claim
from .results import Result
from .state import State
from .transfer_operations import emit_host_copy, emit_transfer, inside_mapping, overlaps
from .transfer_request import Transfer, check_writable, describe_transfer, plan_for


class TransferProgram(Program):
    """Serves every array that has the form of the one in `operand` when it is compiled."""

    def __init__(
        self, states: Sequence[State], operand: Operand, copy: HandOver, links: Sequence[Link], queue: Queue
    ) -> None:
        self.operand = operand
        self._shortcuts = states[0].transfer_shortcuts
        checks, sharing = Checks(states, links, queue), emit_handle_sharing(states, states[0].handle_sharing)
        super().__init__(checks.at_entry, sharing.around(copy), checks.at_recovery)

    def discard(self) -> None:
        """Any member of a batch may discard it, and only the first has its shortcuts."""
        self._shortcuts.clear()
        super().discard()


def run_transfer(
    states: list[State],
    array: Any,
    writing: bool,
    given: tuple[Any, ...],
    device: DeviceSpec,
    stream: object,
    wait: Any,
    signal: Any,
    result: Result | None = None,
    batch: bool = False,
) -> Any:
    """Returns the array. `given` has the user's unchecked options, and `result` describes an array to make.

    In a `batch`, even of one resource, the array has an axis that runs over the resources.
    """
    first, program, finish = states[0], None, None
    claim: Claim = []
    try:
        for state in states:
            state.ownership.claim(claim)
        if (
            type(array) is np.ndarray
            and device is None
            and not batch
            and all(map(is_, given, DEFAULTS.values()))
        ):
            program = _find_plain_program(first, array, writing)
        if program is None:
            options = check_options(first.memory.layout, *given)
            options = options._replace(batch=len(states)) if batch else options
            if result:
                array, finish = result.make(first, options, stream)
            program = _find_program(
                states, describe_transfer(states, array, options, device, stream, writing)
            )
        for state in states:
            if state.handle_sharing or wait is not None or signal is not None:
                state.set_wait_and_signal(wait, signal if state is first else None)
            state.ownership.program = program
        program.run(program.entry)
        used = program.operand.array
        program.operand.clear()
        if used and not writing and used.on_written:
            used.on_written()
        if extension and not result and device is None:
            shortcuts.add_transfer(
                first, writing, stream, given, program, array, used, states if batch else None
            )
        for state in reversed(states):
            state.ownership.release(claim)
    except BaseException as error:
        try:
            if program:
                program.operand.clear()
                program.recover(error)
        finally:
            for state in reversed(states):
                state.ownership.release(claim)
        raise
    return finish(array) if finish else array


def _find_program(states: Sequence[State], transfer: Transfer) -> TransferProgram:
    """The program for this transfer, with its array as the operand."""
    first, key = states[0], (transfer.key(), *map(id, states))
    program: TransferProgram | None = first.programs.get((key, overlaps(first, transfer.array)))
    if program is None or program.stale:
        program = _compile(states, transfer)
        # Compiling may have planned the link through which the array's device sees the resource.
        overlapping = overlaps(first, transfer.array)
        for state in states:
            state.cache((key, overlapping), program)
    program.operand.fill(transfer.array)
    return program


def _find_plain_program(state: State, array: Any, writing: bool) -> TransferProgram | None:
    """A shorter look-up for the commonest case: a NumPy array whose bytes are the resource's as they are."""
    memory, flags = state.memory, array.flags
    layout = memory.layout
    if array.shape != layout.shape or array.dtype != layout.dtype or not flags.c_contiguous:
        return None
    address = address_of(array)
    if not (writing or flags.writeable) or (memory.host is not None and inside_mapping(address, memory)):
        return None
    program: TransferProgram | None = state.programs.get(writing)
    if program is None:
        check_writable(memory, writing)
        operand = Operand()
        copy = emit_host_copy(state, operand, layout.whole, writing) if layout.nbytes else HandOver([], [])
        state.cache(writing, program := TransferProgram([state], operand, copy, [], None))
    program.operand.owner = array
    program.operand.address[()] = address
    return program


def _compile(states: Sequence[State], transfer: Transfer) -> TransferProgram:
    for state in states:
        _check_alike(states[0], state)
        check_writable(state.memory, transfer.writing)
    operand, plan = Operand(transfer.array), plan_for(states[0], transfer)
    links: list[Link]
    if not plan.passes:
        copy, links = HandOver([], []), []
    elif transfer.options.batch:
        from .batch_operations import emit_batch

        copy, links = emit_batch(states, operand, plan, transfer)
    else:
        copy, links = emit_transfer(states[0], operand, plan, transfer)
    return TransferProgram(states, operand, copy, links, transfer.queue)


def _check_alike(first: State, other: State) -> None:
    def text(state: State) -> str:
        layout = state.memory.layout
        kind = "normalised image" if layout.normalized else "image" if layout.image else "buffer"
        return f"{layout.shape} {layout.dtype} {kind}"

    if first.memory.layout is not other.memory.layout and text(first) != text(other):
        raise ValueError(
            f"A batch's resources must be alike, and this has a {text(first)} and a {text(other)}."
        )

"""`access` blocks, on one resource or on a batch."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any
from weakref import ref

import numpy as np

from .._core.cleanup import Step, run_all
from .._core.context import Context, Queue
from .._core.errors import Unsupported
from .._core.memory import Memory
from .._core.native import extension
from .._core.operations import HandOver, Operation, in_python, python_operation
from .._core.program import Program, compile_operations
from .._routes.handle_sharing import HandleSharing
from .._routes.link import Link, emit_hand_over
from .._routes.mechanism import Access
from . import shortcuts
from .compiling import Checks, emit_handle_sharing, hand_over_groups
from .device import Device
from .devices import DeviceSpec
from .ownership import Claim
from .state import State

if TYPE_CHECKING:
    from .resource import Resource

# A block's device, mode, stream and `raw`, as the user gave them.
Request = tuple[DeviceSpec, str, object, bool]
# The guest context and queue that those come to, with the mode and `raw`.
_Use = tuple[Context, Queue, str, bool]
# Whether each mode reads and writes.
_MODES = {"read": (True, False), "readwrite": (True, True), "overwrite": (False, True)}


def check_mode(mode: object) -> None:
    if not isinstance(mode, str) or mode not in _MODES:
        raise ValueError(f'mode is "read", "readwrite" or "overwrite", not {mode!r}.')


def _poison(memory: Memory, queue: Queue) -> None:
    """Every float becomes NaN."""
    layout = memory.layout
    if layout.nbytes:
        memory.upload(layout.rows(np.full(layout.nbytes, 0xFF, np.uint8), layout.whole), layout.whole, queue)


def _end_blocks(targets: Sequence[Memory], natives: Sequence[Any], queue: Queue) -> None:
    for target, native in zip(targets, natives, strict=True):
        # It is `None` if the first entry was interrupted before it gave the user anything.
        if native is not None:
            target.end_block(native, queue)


class BlockProgram(Program):
    """For resources that share one hand-over. `first` is as for `emit_handle_sharing`."""

    def __init__(self, states: Sequence[State], use: _Use, first: HandleSharing | None) -> None:
        guest, queue, mode, raw = use
        reads, writes = _MODES[mode]
        self.queue = queue
        self._check: Step | None = None
        # For each resource, the memory that the guest works on.
        self.targets: list[Memory] = []
        # For each resource, the array or object that the last block gave to the user.
        self.natives: list[Any] = [None] * len(states)
        links: list[Link] = []
        poison: list[Operation] = []
        for state in states:
            links.append(link := _link(state, use))
            # In debug mode arrays are copies, so that they can be poisoned when they expire.
            debug = state.debug and not (raw or guest.graphics)
            copied = debug or link.needs_copy_for_stable_address(raw)
            self.targets.append(target := link.target(queue, image=link.wants_image(raw), copied=copied))
            poison += [python_operation(guest, f"poison {target}", _poison, target, queue)] if debug else []

        members = list(zip(links, self.targets, strict=True))
        ending = [in_python(_end_blocks, self.targets, self.natives, queue)]
        join = [Operation(guest, "join the queues that were given the array", ending, on_error="skip")]
        has_block_end = any(target.has_block_end for target in self.targets)
        hand_over = (
            emit_handle_sharing(states, first)
            .around(HandOver([], poison))
            .around(emit_hand_over(members, Access(states[0].home._queue, queue, reads, writes)))
            .around(HandOver([] if reads else poison, join if has_block_end else []))
        )
        # With the home's own memory, the only work is to order the queues, which checks for a graph capture.
        own_memory = all(
            target is state.memory and not state.handle_sharing
            for state, target in zip(states, self.targets, strict=True)
        )
        checks = Checks(states, links, queue, uses_queues=not own_memory)
        super().__init__(
            checks.at_entry, hand_over, checks.at_recovery, exit_checks=checks.at_exit(hand_over.exit)
        )

    def check(self) -> None:
        """Make the entry's checks, and nothing else."""
        self._check = self._check or compile_operations(self.entry.checks)
        self._check()

    def discard(self) -> None:
        super().discard()
        self.targets, self.natives, self._check = [], [], None


def _use(state: State, request: Request) -> _Use:
    spec, mode, stream, raw = request
    device = state.device(spec)
    guest = device._context
    return guest, device._queue if stream is None else guest.queue_for(stream), mode, raw


def _link(state: State, use: _Use) -> Link:
    guest, queue, mode, raw = use
    if state.memory.read_only and mode != "read" and guest is not state.context:
        raise Unsupported(f'This resource takes mode "read" only: {state.memory.read_only}.')
    state.check()
    return state.links.to(guest, queue, raw)


def _cached_program(states: Sequence[State], use: _Use, first: HandleSharing | None) -> BlockProgram:
    key = (use, id(first), *map(id, states))
    program: BlockProgram | None = states[0].programs.get(key)
    if program is None or program.stale:
        program = BlockProgram(states, use, first)
        for state in states:
            state.cache(key, program)
            # The block may give an array that lies in the resource, and a transfer must notice that.
            state.transfer_shortcuts.clear()
    return program


def block_program(state: State, request: Request) -> BlockProgram:
    program = _cached_program([state], _use(state, request), state.handle_sharing)
    # It is also cached under the raw arguments, if those always mean the same queue.
    spec, _, stream, _ = request
    always_same_device = isinstance(spec, Device) or (isinstance(spec, str) and spec in state.named)
    if always_same_device and (stream is None or type(stream) is int):
        state.programs[request] = program
    if always_same_device and extension:
        shortcuts.add_block(state, request, program)
    return program


def _batch_programs(states: Sequence[State], request: Request) -> list[tuple[BlockProgram, list[State]]]:
    """One program for each group that shares a hand-over, so that a failure of one holds up no other."""
    use = _use(states[0], request)
    groups = hand_over_groups(
        {state: state.links.planned.get(use[0]) or _link(state, use) for state in states}
    )
    programs = [(_cached_program(group, use, states[0].handle_sharing), group) for group in groups]
    # No group starts unless all pass their checks. The first makes its own as it starts.
    for program, _ in programs[1:]:
        program.check()
    return programs


class Block:
    """The context manager that `Resource.access` returns.

    A `Batch` of one would do the same, but its loops would add a few microseconds to each frame of a feed.
    """

    __slots__ = ("__weakref__", "claim", "program", "request", "resource", "signal", "wait")

    program: BlockProgram
    claim: Claim

    def __init__(self, resource: "Resource", request: Request, wait: Any, signal: Any) -> None:
        self.resource, self.request, self.wait, self.signal = resource, request, wait, signal

    def __enter__(self) -> Any:
        state, claim, program = self.resource._state, [ref(self)], None
        ownership = state.ownership
        try:
            ownership.claim(claim)
            try:
                program = state.programs[self.request]
            except (KeyError, TypeError):
                program = block_program(state, self.request)
            if state.handle_sharing or self.wait is not None or self.signal is not None:
                state.set_wait_and_signal(self.wait, self.signal)
            self.claim, self.program, ownership.program = claim, program, program
            program.run(program.entry)
            program.natives[0] = native = program.targets[0].native(program.queue)
            return native
        except BaseException:
            try:
                if program:
                    program.abandon()
            finally:
                ownership.release(claim)
            raise

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        ownership, program = self.resource._state.ownership, self.program
        try:
            if program.stop and program.exit.calls:
                program.run(program.exit)
            program.stop = None
            ownership.release(self.claim)
        except BaseException as failure:
            try:
                program.recover(failure)
            finally:
                ownership.release(self.claim)
            raise


class Batch:
    """The context manager that `crossbuf.access` returns."""

    def __init__(self, resources: Sequence["Resource"], request: Request, wait: Any, signal: Any) -> None:
        self._resources = resources
        self._request = request
        self._wait = wait
        self._signal = signal
        self._programs: list[BlockProgram] = []
        self._claims: list[tuple[State, Claim]] = []

    def __enter__(self) -> list[Any]:
        states = [resource._state for resource in self._resources]
        claims: list[tuple[State, Claim]] = [(state, [ref(self)]) for state in states]
        programs: list[BlockProgram] = []
        try:
            for state, claim in claims:
                state.ownership.claim(claim)
            groups = _batch_programs(states, self._request) if states else []
            timed = self._wait is not None or self._signal is not None
            for state in states:
                if timed or state.handle_sharing:
                    state.set_wait_and_signal(self._wait, self._signal if state is states[0] else None)
            natives: dict[State, Any] = {}
            for program, members in groups:
                for state in members:
                    state.ownership.program = program
                # The first resource's group is entered first and left last.
                programs.insert(0, program)
                program.run(program.entry)
                program.natives[:] = [target.native(program.queue) for target in program.targets]
                natives.update(zip(members, program.natives, strict=True))
            self._programs, self._claims = programs, claims
            return [natives[state] for state in states]
        except BaseException:
            run_all([*(program.abandon for program in programs), *_releases(claims)])
            raise

    def __exit__(self, *_: object) -> None:
        try:
            programs, self._programs = self._programs, []
            run_all([partial(_leave, program) for program in programs])
            for state, claim in reversed(self._claims):
                state.ownership.release(claim)
        except BaseException:
            run_all(_releases(self._claims))
            raise


def _leave(program: BlockProgram) -> None:
    try:
        program.run(program.exit)
    except BaseException as error:
        program.recover(error)
        raise


def _releases(claims: list[tuple[State, Claim]]) -> list[Any]:
    return [partial(state.ownership.release, claim) for state, claim in reversed(claims)]

"""`access` blocks, on one resource or on a batch."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any
from weakref import ref

import numpy as np

from .._core.errors import Unsupported
from .._core.operations import HandOver, Operation, in_python, python_operation
from .._core.program import Program
from .._core.protocol import Context, Memory, Queue, run_all
from .._routes.link import Link, emit_hand_over
from .._routes.mechanism import Access
from .compiler import Checks, with_other_parties
from .device import Device
from .devices import DeviceSpec
from .ownership import Claim
from .state import State

if TYPE_CHECKING:
    from .resource import Resource

# A block's device, mode, stream and `raw`, as the user gave them.
Request = tuple[DeviceSpec, str, object, bool]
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


def _expire(targets: Sequence[Memory], natives: Sequence[Any], queue: Queue) -> None:
    for target, native in zip(targets, natives, strict=False):
        target.expire(native, queue)


class BlockProgram(Program):
    def __init__(self, states: Sequence[State], guest: Context, queue: Queue, mode: str, raw: bool) -> None:
        reads, writes = _MODES[mode]
        self.queue = queue
        # For each resource: the memory that the guest works on, and what the user was last given for it.
        self.targets: list[Memory] = []
        self.natives: list[Any] = []
        links: list[Link] = []
        poison: list[Operation] = []
        # Links with the same route, home and home queue cross in one hand-over.
        groups: dict[tuple[Queue, Context, type], list[tuple[Link, Memory]]] = defaultdict(list)
        for state in states:
            if state.memory.read_only and writes and guest is not state.context:
                raise Unsupported(f'This resource takes mode "read" only: {state.memory.read_only}.')
            state.check()
            link = state.link(guest, queue, raw)
            # In debug mode arrays are copies, so that they can be poisoned when they expire.
            debug = state.debug and not (raw or guest.graphics)
            copied = debug or link.stages_for_stability(raw)
            target = link.target(queue, image=link.wants_image(raw), copied=copied)
            links.append(link)
            self.targets.append(target)
            poison += [python_operation(guest, f"poison {target}", _poison, target, queue)] if debug else []
            groups[state.home._queue, state.context, type(link.mechanism)].append((link, target))

        hand_over = HandOver([], poison)
        for (home_queue, *_), members in groups.items():
            hand_over = hand_over.around(emit_hand_over(members, Access(home_queue, queue, reads, writes)))
        expiry = [in_python(_expire, self.targets, self.natives, queue)]
        join = [Operation(guest, "join the queues that were given the array", expiry, expendable=True)]
        expires = any(target.expires for target in self.targets)
        hand_over = hand_over.around(HandOver([] if reads else poison, join if expires else []))
        hand_over = with_other_parties(states, hand_over)

        # A guest that gets the home's own memory enqueues nothing, so its stream may be capturing a graph.
        own_memory = all(
            target is state.memory and not state.handle_sharing
            for state, target in zip(states, self.targets, strict=True)
        )
        checks = Checks(states, links, queue, uses_queues=not own_memory)
        super().__init__(checks.at_entry, hand_over, checks.at_recovery, checks.at_exit(hand_over.exit))

    def discard(self) -> None:
        super().discard()
        self.targets, self.natives = [], []


def block_program(states: Sequence[State], request: Request) -> BlockProgram:
    """The cached program for a block, or a new one."""
    spec, mode, stream, raw = request
    first = states[0]
    device = first.device(spec)
    guest = device._context
    queue = device._queue if stream is None else guest.queue_for(stream)
    key = (guest, queue, mode, raw, *map(id, states[1:]))
    program: BlockProgram | None = first.programs.get(key)
    if program is None or program.stale:
        program = BlockProgram(states, guest, queue, mode, raw)
        for state in states:
            state.keep(key if state is first else (id(first), *key), program)
    # The next block can skip all of the above if these arguments always mean the same queue.
    lasting = isinstance(spec, Device) or (isinstance(spec, str) and spec in first.named)
    if lasting and len(states) == 1 and (stream is None or type(stream) is int):
        first.programs[request] = program
    return program


class Block:
    """`Resource.access` fills this in itself, which saves a call of `__init__` for every block."""

    __slots__ = ("__weakref__", "claim", "program", "request", "resource", "signal", "wait")

    resource: "Resource"
    request: Request
    wait: Any
    signal: Any
    program: BlockProgram
    claim: Claim

    def __enter__(self) -> Any:
        state, claim, program = self.resource._state, [ref(self)], None
        ownership = state.ownership
        try:
            ownership.claim(claim)
            try:
                program = state.programs[self.request]
            except (KeyError, TypeError):
                program = block_program([state], self.request)
            if state.handle_sharing or self.wait is not None or self.signal is not None:
                state.expect(self.wait, self.signal)
            self.claim, self.program, ownership.program = claim, program, program
            program.run(program.entry)
            program.natives[:] = natives = (program.targets[0].native(program.queue),)
            return natives[0]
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
            if program.stop:
                program.run(program.exit)
            ownership.release(self.claim)
        except BaseException as failure:
            try:
                program.recover(failure)
            finally:
                ownership.release(self.claim)
            raise


class Batch:
    def __init__(self, resources: Sequence["Resource"], request: Request, wait: Any, signal: Any) -> None:
        self._resources = resources
        self._request = request
        self._wait = wait
        self._signal = signal
        self._program: BlockProgram | None = None
        self._claims: list[tuple[State, Claim]] = []

    def __enter__(self) -> list[Any]:
        states, program = [resource._state for resource in self._resources], None
        if not states:
            return []
        claims = [(state, [ref(self)]) for state in states]
        try:
            for state, claim in claims:
                state.ownership.claim(claim)
            program = block_program(states, self._request)
            timed = self._wait is not None or self._signal is not None
            for state in states:
                if timed or state.handle_sharing:
                    state.expect(self._wait, self._signal if state is states[0] else None)
                state.ownership.program = program
            self._program, self._claims = program, claims
            program.run(program.entry)
            program.natives[:] = natives = [target.native(program.queue) for target in program.targets]
            return natives
        except BaseException:
            run_all([*([program.abandon] if program else []), *_releases(claims)])
            raise

    def __exit__(self, *_: object) -> None:
        if program := self._program:
            try:
                if program.stop:
                    program.run(program.exit)
                for state, claim in reversed(self._claims):
                    state.ownership.release(claim)
            except BaseException as failure:
                run_all([partial(program.recover, failure), *_releases(self._claims)])
                raise


def _releases(claims: list[tuple[State, Claim]]) -> list[Any]:
    return [partial(state.ownership.release, claim) for state, claim in reversed(claims)]

"""`access` blocks."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any
from weakref import ref

from .._core.errors import Error
from .._core.protocol import Step, run_all
from .._routes.link import lend, reclaim
from .claims import Claim
from .devices import DeviceSpec
from .handover import MODES, Handover
from .state import State

if TYPE_CHECKING:
    from .resource import Resource

# A block's device, mode, stream and `raw`.
Request = tuple[DeviceSpec, str, object, bool]


def check_mode(mode: object) -> None:
    if not isinstance(mode, str) or mode not in MODES:
        raise ValueError(f'mode is "read", "readwrite" or "overwrite", not {mode!r}.')


class Block:
    """Made for every block, so it is filled in by `Resource.access` to save a call."""

    __slots__ = ("__weakref__", "claim", "handover", "request", "resource", "signal", "wait")

    resource: "Resource"
    request: Request
    wait: Any
    signal: Any
    handover: Handover
    claim: Claim

    def __enter__(self) -> Any:
        state, claim, handover = self.resource._state, [ref(self)], None
        try:
            state.claim(claim)
            try:
                handover = state.handovers[self.request]
            except (KeyError, TypeError):
                handover = state.handover(self.request)
            for step in handover.checks:
                step()
            if state.outside or self.wait is not None or self.signal is not None:
                state.take_turn(self.wait, self.signal)
            self.handover, self.claim = handover, claim
            link, turn = handover.link, handover.turn
            link.twin, state.unfinished = handover.twin, handover.leaving
            for step in handover.lend:
                step()
            target = handover.twin or link.share.view
            native = target.native(turn.queue)
            state.unfinished = link, turn, (target, native)
            return native
        except BaseException:
            try:
                if handover:
                    state.abandon()
            finally:
                state.release(claim)
            raise

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        state, handover = self.resource._state, self.handover
        try:
            try:
                _, turn, (target, native) = state.unfinished  # type: ignore[misc]
                target.expire(native, turn.queue)
            finally:
                state.unfinished = handover.away
                for step in handover.reclaim:
                    step()
            state.unfinished = None
            for step in handover.closed:
                step()
            state.release(self.claim)
        except BaseException:
            state.release(self.claim)
            raise


class _Group:
    """Resources that cross together: those with one route, home and home queue."""

    def __init__(self) -> None:
        self.states: list[State] = []
        self.handovers: list[Handover] = []
        self.natives: list[Any] = []

    def lend(self) -> None:
        turn = self.handovers[0].turn
        for state, handover in zip(self.states, self.handovers, strict=True):
            handover.link.twin, state.unfinished = handover.twin, handover.leaving
        lend([handover.link for handover in self.handovers], turn)
        for state, handover in zip(self.states, self.handovers, strict=True):
            for step in handover.opened:
                step()
            target = handover.link.target
            self.natives.append(native := target.native(turn.queue))
            state.unfinished = handover.link, turn, (target, native)

    def abandon(self) -> None:
        if self.states[0].unfinished:
            links = [handover.link for handover in self.handovers]
            for state, handover in zip(self.states, self.handovers, strict=True):
                state.unfinished = handover.leaving
            with suppress(Error):
                reclaim(links, self.handovers[0].turn.idle())
                self._arrived()

    def reclaim(self) -> None:
        links, turn = [handover.link for handover in self.handovers], self.handovers[0].turn
        try:
            for state, handover, native in zip(self.states, self.handovers, self.natives, strict=True):
                state.unfinished = handover.away
                handover.link.target.expire(native, turn.queue)
        finally:
            links[0].check_ends()
            reclaim(links, turn)
        self._arrived()
        for handover in self.handovers:
            for step in handover.closed:
                step()

    def _arrived(self) -> None:
        for state in self.states:
            state.unfinished = None


class Batch:
    def __init__(self, resources: Sequence["Resource"], request: Request, wait: Any, signal: Any) -> None:
        self._resources = resources
        self._request = request
        self._wait = wait
        self._signal = signal
        self._groups: list[_Group] = []
        self._claims: list[tuple[State, Claim]] = []

    def __enter__(self) -> list[Any]:
        states, groups = [resource._state for resource in self._resources], []
        claims = [(state, [ref(self)]) for state in states]
        try:
            checked = None
            for state, claim in claims:
                state.claim(claim, checked)
                checked = state.context
            groups = self._grouped(states)
            for state in states:
                if state.outside or self._wait is not None or self._signal is not None:
                    # The first to be claimed is the last to be released.
                    signal, leader = (self._signal, None) if state is states[0] else (None, states[0])
                    state.take_turn(self._wait, signal, leader)
            for group in groups:
                group.lend()
            self._groups, self._claims = groups, claims
            if len(groups) == 1:
                return list(groups[0].natives)
            natives = {
                state: native
                for group in groups
                for state, native in zip(group.states, group.natives, strict=True)
            }
            return [natives[state] for state in states]
        except BaseException:
            run_all([*(group.abandon for group in groups), *_releases(claims)])
            raise

    def _grouped(self, states: list[State]) -> list[_Group]:
        if not states:
            return []
        if len(homes := {state.context for state in states}) > 1:
            # Making one resource's context current may have displaced another's.
            for home in homes:
                home.check()
        device = states[0].device(self._request[0])
        (_, mode, stream, raw), guest = self._request, device._context
        guest.check()
        key = (guest, device._queue if stream is None else guest.queue_for(stream), mode, raw)
        groups: dict[object, _Group] = {}
        for state in states:
            handover = state.handovers.get(key) or state.handover_on(*key)
            if guest.graphics and state.context is not guest:
                handover.link.share.view.check()
            group = groups.get(handover.group) or groups.setdefault(handover.group, _Group())
            group.states.append(state)
            group.handovers.append(handover)
        return list(groups.values())

    def __exit__(self, *_: object) -> None:
        try:
            groups, self._groups = self._groups, []
            run_all([group.reclaim for group in reversed(groups)])
            for state, claim in reversed(self._claims):
                state.release(claim)
        except BaseException:
            run_all(_releases(self._claims))
            raise


def _releases(claims: list[tuple[State, Claim]]) -> list[Step]:
    return [partial(state.release, claim) for state, claim in reversed(claims)]

"""`access` blocks."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any
from weakref import ref

from .._core.errors import Error
from .._core.protocol import Step, run_all
from .._routes.link import Link, lend, reclaim
from .._routes.share import Turn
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

    def __init__(self, turn: Turn) -> None:
        self.turn = turn
        self.members: list[tuple[State, Handover]] = []
        self.natives: list[Any] = []
        self._links: list[Link] = []

    def refuse_capture(self) -> None:
        """The members have the same queues, so one member's checks stand for all."""
        for step in next(filter(None, (handover.capture_checks for _, handover in self.members)), ()):
            step()

    def lend(self) -> None:
        turn, links, natives = self.turn, self._links, self.natives
        for state, handover in self.members:
            links.append(link := handover.link)
            link.twin, state.unfinished = handover.twin, handover.leaving
        lend(links, turn)
        for state, handover in self.members:
            for step in handover.opened:
                step()
            link = handover.link
            target = handover.twin or link.share.view
            natives.append(native := target.native(turn.queue))
            state.unfinished = link, turn, (target, native)

    def abandon(self) -> None:
        if self.members[0][0].unfinished:
            for state, handover in self.members:
                state.unfinished = handover.leaving
            with suppress(Error):
                reclaim([handover.link for _, handover in self.members], self.turn.idle())
                for state, _ in self.members:
                    state.unfinished = None

    def reclaim(self) -> None:
        queue = self.turn.queue
        try:
            for state, handover in self.members:
                _, _, (target, native) = state.unfinished  # type: ignore[misc]
                state.unfinished = handover.away
                target.expire(native, queue)
        finally:
            self._links[0].check_ends()
            self.refuse_capture()
            reclaim(self._links, self.turn)
        for state, _ in self.members:
            state.unfinished = None
        for _, handover in self.members:
            for step in handover.closed:
                step()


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
            for group in groups:
                group.refuse_capture()
            timed = self._wait is not None or self._signal is not None
            for state in states:
                if timed or state.outside:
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
                for (state, _), native in zip(group.members, group.natives, strict=True)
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
            group = groups.get(handover.group) or groups.setdefault(handover.group, _Group(handover.turn))
            group.members.append((state, handover))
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

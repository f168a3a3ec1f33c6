"""`access` blocks."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from .._routes.link import abandon, lend, reclaim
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

    __slots__ = ("handover", "native", "request", "resource", "signal", "wait")

    resource: "Resource"
    request: Request
    wait: Any
    signal: Any
    handover: Handover
    native: Any

    def __enter__(self) -> Any:
        state = self.resource._state
        state.begin()
        try:
            try:
                handover = state.handovers[self.request]
            except (KeyError, TypeError):
                handover = state.handover(self.request)
            for step in handover.checks:
                step()
            if state.outside or self.wait is not None or self.signal is not None:
                state.take_turn(self.wait, self.signal)
            self.handover = handover
            handover.link.twin = handover.twin
            try:
                for step in handover.lend:
                    step()
                for step in handover.opened:
                    step()
                native = self.native = handover.target.native(handover.turn.queue)
            except BaseException:
                abandon((handover.link,), handover.turn)
                raise
        except BaseException:
            state.end()
            raise
        return native

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        state, handover, native, self.native = self.resource._state, self.handover, self.native, None
        try:
            try:
                handover.target.expire(native, handover.turn.queue)
            finally:
                for step in handover.reclaim:
                    step()
            for step in handover.closed:
                step()
        except BaseException:
            state.unfinished = handover.link, handover.turn
            raise
        finally:
            state.end()


class _Group:
    """Resources that cross together: those with one route, home and home queue."""

    def __init__(self) -> None:
        self.states: list[State] = []
        self.handovers: list[Handover] = []
        self.natives: list[Any] = []

    def lend(self) -> None:
        links, turn = [handover.link for handover in self.handovers], self.handovers[0].turn
        try:
            lend(links, turn)
            for handover in self.handovers:
                for step in handover.opened:
                    step()
            self.natives = [handover.target.native(turn.queue) for handover in self.handovers]
        except BaseException:
            self.abandon()
            raise

    def abandon(self) -> None:
        abandon([handover.link for handover in self.handovers], self.handovers[0].turn)

    def reclaim(self) -> None:
        links, turn = [handover.link for handover in self.handovers], self.handovers[0].turn
        try:
            try:
                for handover, native in zip(self.handovers, self.natives, strict=True):
                    handover.target.expire(native, turn.queue)
            finally:
                links[0].check_ends()
                reclaim(links, turn)
            for handover in self.handovers:
                for step in handover.closed:
                    step()
        except BaseException:
            for state, link in zip(self.states, links, strict=True):
                state.unfinished = link, turn
            raise


class Batch:
    def __init__(self, resources: Sequence["Resource"], request: Request, wait: Any, signal: Any) -> None:
        self._resources = resources
        self._request = request
        self._wait = wait
        self._signal = signal

    def __enter__(self) -> list[Any]:
        states = [resource._state for resource in self._resources]
        with ExitStack() as exits:
            begun: list[State] = []
            exits.callback(_end_all, begun)
            checked = None
            for state in states:
                state.begin(checked)
                begun.append(state)
                checked = state.context
            groups = self._grouped(states)
            for state in states:
                if state.outside or self._wait is not None or self._signal is not None:
                    # The first to begin is the last to end.
                    state.take_turn(self._wait, self._signal if state is states[0] else None)

            with ExitStack() as undo:
                for group in groups:
                    group.lend()
                    undo.callback(group.abandon)
                undo.pop_all()
            for group in groups:
                exits.callback(group.reclaim)
            self._exits = exits.pop_all()
        if len(groups) == 1:
            return list(groups[0].natives)
        natives = {
            state: native
            for group in groups
            for state, native in zip(group.states, group.natives, strict=True)
        }
        return [natives[state] for state in states]

    def _grouped(self, states: list[State]) -> list[_Group]:
        if not states:
            return []
        if len(homes := {state.context for state in states}) > 1:
            # Making one resource's context current may have displaced another's.
            for home in homes:
                home.check()
        device = states[0].device(self._request[0])
        device._context.check()
        queue = device._queue if self._request[2] is None else device._context.queue_for(self._request[2])
        key = (device._context, queue, self._request[1], self._request[3])
        groups: dict[object, _Group] = {}
        for state in states:
            handover = state.handovers.get(key) or state.handover_on(*key)
            for step in handover.checks[1:]:
                step()
            handover.link.twin = handover.twin
            group = groups.get(handover.group) or groups.setdefault(handover.group, _Group())
            group.states.append(state)
            group.handovers.append(handover)
        return list(groups.values())

    def __exit__(self, *_: object) -> None:
        exits = self._exits
        del self._exits
        exits.close()


def _end_all(states: list[State]) -> None:
    try:
        while states:
            states.pop().end()
    finally:
        if states:
            _end_all(states)

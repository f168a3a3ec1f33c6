"""`access` blocks."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core.errors import Unsupported
from .._core.protocol import Memory, Queue
from .._routes.link import Link, abandon, lend, reclaim
from .._routes.share import Turn
from .device import Device
from .devices import DeviceSpec
from .state import State

if TYPE_CHECKING:
    from .resource import Resource

# Whether each mode reads and writes.
_MODES = {"read": (True, False), "readwrite": (True, True), "overwrite": (False, True)}


class _Request:
    __slots__ = ("_device", "_raw", "_reads", "_signal", "_stream", "_wait", "_writes")

    def __init__(
        self, device: DeviceSpec, mode: str, stream: object, raw: bool, wait: Any, signal: Any
    ) -> None:
        try:
            self._reads, self._writes = _MODES[mode]
        except (KeyError, TypeError):
            raise ValueError(f'mode is "read", "readwrite" or "overwrite", not {mode!r}.') from None
        self._device = device
        self._stream = stream
        self._raw = raw
        self._wait = wait
        self._signal = signal

    def _prepare(self, state: State, device: Device) -> tuple[Link, Turn]:
        guest, memory, raw = device._context, state.memory, self._raw
        queue = device._queue if self._stream is None else guest.queue_for(self._stream)
        if memory.read_only and self._writes and guest is not state.context:
            raise Unsupported(f'This resource takes mode "read" only: {memory.read_only}.')
        link = state.link(guest, queue, raw)
        # In debug mode arrays are copies, so that they can be poisoned when they expire.
        link.select(queue, link.wants_image(raw), state.debug and not (raw or guest.graphics))
        return link, Turn(state.home._queue, queue, self._reads, self._writes)


def _poison(memory: Memory, queue: Queue) -> None:
    """Every float becomes NaN."""
    layout = memory.layout
    if layout.nbytes and not memory.image:
        memory.upload(layout.rows(np.full(layout.nbytes, 0xFF, np.uint8), layout.whole), layout.whole, queue)


def _present(state: State, link: Link, turn: Turn) -> Any:
    if state.debug and link.twin and not turn.reads:
        _poison(link.twin, turn.queue)
    return link.target.native(turn.queue)


def _hand_home(states: Sequence[State], links: Sequence[Link], turn: Turn, natives: Sequence[Any]) -> None:
    targets = [link.target for link in links]
    try:
        try:
            for target, native in zip(targets, natives, strict=True):
                target.expire(native, turn.queue)
        finally:
            links[0].check_ends()
            reclaim(links, turn)
    except BaseException:
        for state, link in zip(states, links, strict=True):
            state.unfinished = link, turn
        raise
    for state, link, target in zip(states, links, targets, strict=True):
        if state.debug and target is not link.share.view and not link.guest.graphics:
            _poison(target, turn.queue)


class Block(_Request):
    __slots__ = ("_link", "_native", "_resource", "_turn")

    def __init__(
        self,
        resource: "Resource",
        device: DeviceSpec,
        mode: str,
        stream: object,
        raw: bool,
        wait: Any,
        signal: Any,
    ) -> None:
        super().__init__(device, mode, stream, raw, wait, signal)
        self._resource = resource

    def __enter__(self) -> Any:
        state = self._resource._state
        state.begin()
        try:
            link, turn = self._prepare(state, state.device(self._device))
            state.take_turn(self._wait, self._signal)
            lend((link,), turn)
            try:
                self._link, self._turn, self._native = link, turn, _present(state, link, turn)
            except BaseException:
                abandon((link,), turn)
                raise
        except BaseException:
            state.end()
            raise
        return self._native

    def __exit__(self, *_: object) -> None:
        state, native, self._native = self._resource._state, self._native, None
        try:
            _hand_home((state,), (self._link,), self._turn, (native,))
        finally:
            state.end()


class _Group:
    """Resources that cross together: those with one route, home and home queue."""

    def __init__(self, turn: Turn) -> None:
        self.turn = turn
        self.states: list[State] = []
        self.links: list[Link] = []
        self.natives: list[Any] = []


class Batch(_Request):
    __slots__ = ("_exits", "_resources")

    def __init__(
        self,
        resources: Sequence["Resource"],
        device: DeviceSpec,
        mode: str,
        stream: object,
        raw: bool,
        wait: Any,
        signal: Any,
    ) -> None:
        super().__init__(device, mode, stream, raw, wait, signal)
        self._resources = resources

    def __enter__(self) -> list[Any]:
        states = [resource._state for resource in self._resources]
        groups: dict[object, _Group] = {}
        natives: dict[State, Any] = {}
        with ExitStack() as exits:
            begun: list[State] = []
            exits.callback(_end_all, begun)
            for state in states:
                state.begin()
                begun.append(state)
            for home in {state.context for state in states}:
                # Making one resource's context current may have displaced another's.
                home.check()
            for state in states:
                link, turn = self._prepare(state, states[0].device(self._device))
                key = (type(link.share), state.home)
                group = groups.get(key) or groups.setdefault(key, _Group(turn))
                group.states.append(state)
                group.links.append(link)
            for state in states:
                # The first to begin is the last to end.
                state.take_turn(self._wait, self._signal if state is states[0] else None)

            with ExitStack() as undo:
                for group in groups.values():
                    lend(group.links, group.turn)
                    undo.callback(abandon, group.links, group.turn)
                    for state, link in zip(group.states, group.links, strict=True):
                        natives[state] = _present(state, link, group.turn)
                        group.natives.append(natives[state])
                undo.pop_all()
            for group in groups.values():
                exits.callback(_hand_home, group.states, group.links, group.turn, group.natives)
            self._exits = exits.pop_all()
        return [natives[state] for state in states]

    def __exit__(self, *_: object) -> None:
        self._exits.close()


def _end_all(states: list[State]) -> None:
    try:
        while states:
            states.pop().end()
    finally:
        if states:
            _end_all(states)

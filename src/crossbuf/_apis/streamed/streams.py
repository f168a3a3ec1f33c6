"""Streams: naming them, ordering them, and outliving their work."""

import threading
import warnings
from collections import deque
from typing import TYPE_CHECKING, Any

from ..._core.errors import DriverError
from .driver import LEGACY_STREAM, Driver, Opaque

if TYPE_CHECKING:
    from ..._arrays.strided import Operand
    from .context import StreamedContext


def as_stream(stream: Any, calls: Driver) -> int:
    """The handle of any library's stream. Both names for the legacy default stream become the driver's."""
    if hasattr(stream, "__cuda_stream__"):
        protocol = stream.__cuda_stream__
        handle = (protocol() if callable(protocol) else protocol)[1]
    else:
        handle = getattr(stream, "cuda_stream", None)
        handle = getattr(stream, "ptr", stream) if handle is None else handle
    if isinstance(handle, bool | float) or not hasattr(handle, "__int__") or int(handle) < 0:
        raise TypeError(
            f"A {calls.title} stream is a handle, or has __cuda_stream__, cuda_stream or ptr; not {stream!r}."
        )
    number = int(handle)
    return number if number > LEGACY_STREAM else calls.default_stream


class Events:
    """A context's pool of events."""

    def __init__(self, context: "StreamedContext") -> None:
        self._context = context
        self._calls = context.calls
        self._idle: list[Opaque] = []
        self._in_flight: deque[tuple[Opaque, int, object, list[int]]] = deque()
        self._polling = threading.Lock()

    def _record(self, stream: int) -> Opaque:
        try:
            event = self._idle.pop()
        except IndexError:
            event = self._calls.new_event()
        self._calls.record(event, stream)
        return event

    def order(self, first: int, then: int) -> None:
        with self._context.current():
            event = self._record(first)
            self._calls.wait_for_event(then, event, 0)
        self._idle.append(event)

    def hold(self, operand: "Operand", surfaces: list[int], stream: int) -> None:
        """Keep the operand's array, and take over `surfaces`, until the stream's work so far is done."""
        with self._context.current():
            self._in_flight.append((self._record(stream), stream, operand.array.owner, taken := []))
        while surfaces:
            taken.append(surfaces.pop())

    def let_go(self) -> None:
        if self._in_flight and not self._context.lost and self._polling.acquire(blocking=False):
            try:
                with self._context.current(), self._context.relaxed():
                    while self._in_flight and not self._calls.event_pending(*self._in_flight[0][:2]):
                        event, _, _, surfaces = self._in_flight.popleft()
                        self._idle.append(event)
                        while surfaces:
                            self._destroy(surfaces.pop())
            finally:
                self._polling.release()

    def _destroy(self, surface: int) -> None:
        try:
            self._calls.destroy_surface(surface)
        except DriverError as error:
            warnings.warn(f"crossbuf could not free a surface: {error}", ResourceWarning, stacklevel=1)

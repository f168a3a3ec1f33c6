"""Streams: naming them, ordering them, and outliving their work."""

import threading
import warnings
from collections import deque
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ..._core.errors import DriverError
from ..._core.operations import Operation, in_python
from ..._core.program import compile_operations
from .capture import relaxing
from .driver import LEGACY_STREAM, Driver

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
        self._idle: list[int] = []
        # Each has an event, the stream that it was recorded on, and an array and surfaces that it outlasts.
        self.in_flight: deque[tuple[int, int, object, list[int]]] = deque()
        self._polling = threading.Lock()

    def _record(self, stream: int) -> int:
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

    def emit_hold(self, operand: "Operand", surfaces: list[int], stream: int) -> Operation:
        """Keep the operand's array, and take over `surfaces`, until the stream's work so far is done."""

        def hold() -> None:
            self.in_flight.append((self._record(stream), stream, operand.array.owner, taken := []))
            while surfaces:
                taken.append(surfaces.pop())

        return self._context.operation("keep the array until the work is done", in_python(hold))

    def let_go(self) -> None:
        """Stop holding whatever the streams have finished with."""
        if self.in_flight and not self._context.lost and self._polling.acquire(blocking=False):
            try:
                self._poll()
            finally:
                self._polling.release()

    @cached_property
    def _poll(self) -> Callable[[], None]:
        drop = in_python(self._drop_finished)
        return compile_operations([self._context.operation("", relaxing(self._calls), drop)])

    def _drop_finished(self) -> None:
        while self.in_flight and not self._calls.event_pending(*self.in_flight[0][:2]):
            event, _, _, surfaces = self.in_flight.popleft()
            self._idle.append(event)
            while surfaces:
                try:
                    self._calls.destroy_surface(surfaces.pop())
                except DriverError as error:
                    warnings.warn(
                        f"crossbuf could not free a surface: {error}", ResourceWarning, stacklevel=1
                    )

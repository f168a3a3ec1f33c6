"""Streams: naming them, ordering them, and outliving their work."""

import threading
import warnings
from collections import deque
from typing import TYPE_CHECKING, Any

from ..._core.cdata import new_integer
from ..._core.operations import Call, Operation, expect_false, in_python
from ..._core.stream_protocols import stream_handle
from .capture import CAPTURE_ERRORS, RELAXED
from .driver import LEGACY_STREAM, NOT_READY, Driver

if TYPE_CHECKING:
    from ..._arrays.strided import Operand
    from .context import StreamedContext


def as_stream(stream: Any, calls: Driver) -> int:
    """The handle of any library's stream. Both names for the legacy default stream become the driver's."""
    handle = stream_handle(stream)
    if isinstance(handle, bool | float) or not hasattr(handle, "__int__") or not 0 <= int(handle) < 1 << 64:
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

    def order(self, first: int, then: int) -> None:
        with self._context.current():
            try:
                event = self._idle.pop()
            except IndexError:
                event = self._calls.new_event()
            self._calls.record(event, first)
            self._calls.wait_for_event(then, event, 0)
        self._idle.append(event)

    def emit_hold(self, operand: "Operand", surfaces: list[int], stream: int) -> Operation:
        """Keep the operand's array, and take over `surfaces`, until the stream's work so far is done."""
        calls, idle = self._calls, self._idle

        def hold() -> None:
            try:
                event = idle.pop()
            except IndexError:
                event = calls.new_event()
            if code := calls.functions.EventRecord(event, stream):
                raise calls.failure("EventRecord", code)
            self.in_flight.append((event, stream, operand.owner, taken := []))
            while surfaces:
                taken.append(surfaces.pop())

        return self._context.operation("keep the array until the work is done", in_python(hold))

    def letting_go(self) -> Call:
        """`let_go` for a program that has made the context current."""
        return expect_false(bool, self.in_flight, otherwise=self._drop_finished)

    def let_go(self) -> None:
        """Stop holding whatever the streams have finished with."""
        if self.in_flight and not self._context.lost:
            with self._context.current():
                self._drop_finished()

    def _drop_finished(self, _: object = None) -> None:
        calls, in_flight, mode = self._calls, self.in_flight, new_integer(RELAXED)
        exchange = calls.functions.ThreadExchangeStreamCaptureMode
        if not self._polling.acquire(blocking=False):
            return
        try:
            if exchange(mode):
                calls.forget_error()
            while in_flight:
                event, stream, _, surfaces = in_flight[0]
                # HIP's null stream cannot capture.
                if calls.query_spoils_capture and stream and calls.is_capturing(stream):
                    break
                # After any other error, the stream runs nothing more.
                if code := calls.functions.EventQuery(event):
                    calls.forget_error()
                    if code == NOT_READY or code in CAPTURE_ERRORS:
                        break
                in_flight.popleft()
                self._idle.append(event)
                while surfaces:
                    if code := calls.functions.SurfObjectDestroy(surfaces.pop()):
                        error = calls.failure("SurfObjectDestroy", code)
                        warnings.warn(
                            f"crossbuf could not free a surface: {error}", ResourceWarning, stacklevel=1
                        )
        finally:
            self._polling.release()
            if mode[0] != RELAXED:
                exchange(mode)

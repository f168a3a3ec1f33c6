"""CUDA streams: naming them, ordering them, and outliving their work."""

import threading
from collections import deque
from typing import TYPE_CHECKING, Any

from .binding import LEGACY_STREAM, call, create, cu

if TYPE_CHECKING:
    from .context import CudaContext

_NOT_READY = cu.CUresult.CUDA_ERROR_NOT_READY


def as_stream(stream: Any) -> int:
    """The handle of any library's stream. The null stream becomes the legacy one, which it means."""
    if hasattr(stream, "__cuda_stream__"):
        protocol = stream.__cuda_stream__
        handle = (protocol() if callable(protocol) else protocol)[1]
    else:
        handle = getattr(stream, "cuda_stream", None)
        handle = getattr(stream, "ptr", stream) if handle is None else handle
    if isinstance(handle, bool | float) or not hasattr(handle, "__int__") or int(handle) < 0:
        raise TypeError(
            f"A CUDA stream is a handle, or has __cuda_stream__, cuda_stream or ptr; not {stream!r}."
        )
    return int(handle) or LEGACY_STREAM


class Events:
    """A context's pool of events."""

    def __init__(self, context: "CudaContext") -> None:
        self._context = context
        self._idle: list[Any] = []
        self._in_flight: deque[tuple[Any, object]] = deque()
        self._polling = threading.Lock()

    def _record(self, stream: int) -> Any:
        try:
            event = self._idle.pop()
        except IndexError:
            event = create(cu.cuEventCreate, cu.CUevent_flags.CU_EVENT_DISABLE_TIMING)
        call(cu.cuEventRecord, event, stream)
        return event

    def order(self, first: int, then: int) -> None:
        with self._context.current():
            event = self._record(first)
            call(cu.cuStreamWaitEvent, then, event, 0)
        self._idle.append(event)

    def hold(self, objects: object, stream: int) -> None:
        """Keep `objects` alive until the stream's work so far is done."""
        with self._context.current():
            self._in_flight.append((self._record(stream), objects))

    def let_go(self) -> None:
        if self._in_flight and self._polling.acquire(blocking=False):
            try:
                with self._context.current():
                    while self._in_flight and cu.cuEventQuery(self._in_flight[0][0])[0] != _NOT_READY:
                        self._idle.append(self._in_flight.popleft()[0])
            finally:
                self._polling.release()

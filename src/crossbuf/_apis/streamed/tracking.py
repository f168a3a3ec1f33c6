"""A stream of crossbuf's own, and an event on it."""

from collections import defaultdict

from ..._core.hostmem import address_of
from ..._core.layout import Box, Bytes
from ..._core.memory import Memory
from ..tracking import Tracker, poll
from .context import StreamedContext
from .driver import NOT_READY, Place
from .memory import Linear

# Streams, each with its event. They are kept, since HIP takes milliseconds to make one.
_idle: defaultdict[StreamedContext, list[tuple[int, int]]] = defaultdict(list)


class StreamTracker(Tracker):
    has_own_queue = True
    context: StreamedContext
    _pool: list[tuple[int, int]] | None = None

    def __init__(self, context: StreamedContext) -> None:
        try:
            stream, self._event = _idle[context].pop()
        except IndexError:
            with context.current(), context.relaxed():
                stream, self._event = context.calls.new_stream(), context.calls.new_event()
        super().__init__(context, stream)
        self._pool = _idle[context]

    def upload(self, memory: Memory, source: Bytes, box: Box) -> None:
        assert isinstance(memory, Linear)
        with self.context.current():
            host = Place("Host", address_of(source))
            self.context.calls.copy_bytes(host, memory.place(box), box.width, self.queue)

    def mark(self, queue: int) -> None:
        self.context.order(queue, self.queue)
        with self.context.current():
            self.context.calls.record(self._event, self.queue)

    def _query(self) -> bool:
        calls = self.context.calls
        code = calls.functions.EventQuery(self._event)
        if code == NOT_READY:
            calls.forget_error()
        elif code:
            raise calls.failure("EventQuery", code)
        return not code

    def passed(self) -> bool:
        with self.context.current(), self.context.relaxed():
            return self._query()

    def wait(self, seconds: float) -> bool:
        with self.context.current(), self.context.relaxed():
            return poll(self._query, seconds)

    def close(self) -> None:
        pool, self._pool = self._pool, None
        if pool is not None:
            pool.append((self.queue, self._event))

    __del__ = close


new_tracker = StreamTracker

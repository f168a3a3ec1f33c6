"""Finds an API's devices."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

from ..._core.errors import Unsupported
from ..._core.protocol import Context
from .context import StreamedContext
from .driver import PER_THREAD_STREAM, Driver
from .streams import as_stream

AnyContext = TypeVar("AnyContext", bound=StreamedContext)


class Devices(Generic[AnyContext]):
    def __init__(self, load: Callable[[], Driver], make: Callable[[int], AnyContext]) -> None:
        """`load` raises `Unsupported` if the driver is absent."""
        self._load = load
        self._make = make
        self._numbered: dict[int, AnyContext] = {}
        self._making = threading.Lock()

    def numbered(self, ordinal: int) -> AnyContext:
        if ordinal not in self._numbered:
            calls = self._load()
            if not 0 <= ordinal < (count := calls.device_count()):
                raise Unsupported(f"There is no {calls.title} device {ordinal}: the driver shows {count}.")
            with self._making:
                if ordinal not in self._numbered:
                    self._numbered[ordinal] = self._make(ordinal)
        return self._numbered[ordinal]

    def contexts(self) -> list[AnyContext]:
        return [self.numbered(ordinal) for ordinal in range(self._load().device_count())]

    def current(self) -> AnyContext:
        return self.numbered(self._load().current_device())

    def choose(self, near: Context | None) -> AnyContext:
        if near is not None and near.api == self._load().api:
            return self.numbered(near.ordinal)
        if near is not None and near.identity.known:
            for context in self.contexts():
                if context.identity.matches(near.identity):
                    return context
        return self.current()

    def context_of_pointer(self, pointer: int) -> AnyContext:
        context = self.current()
        with context.current():
            ordinal = context.calls.device_of_pointer(pointer)
        if ordinal is None:
            raise ValueError(f"0x{pointer:x} is not an address that {context.calls.title} knows.")
        return self.numbered(ordinal)

    def context_of_stream(self, stream: object, ordinal: int | None = None) -> tuple[AnyContext, int]:
        """A default stream has one handle on every device: it is `ordinal`'s, or else the current one's."""
        context = self.current() if ordinal is None else self.numbered(ordinal)
        handle = as_stream(stream, context.calls)
        if handle > PER_THREAD_STREAM:
            context = self.numbered(context.calls.device_of_stream(handle))
        return context, handle

"""Finds an API's devices."""

import threading
from collections.abc import Callable
from functools import cache
from typing import Generic, TypeVar

from ..._core.context import Context
from ..._core.errors import Unsupported
from .context import StreamedContext
from .convert import out_of_reach
from .driver import PER_THREAD_STREAM, Driver
from .streams import as_stream

AnyContext = TypeVar("AnyContext", bound=StreamedContext)


class Devices(Generic[AnyContext]):
    def __init__(self, load: Callable[[], Driver], make: Callable[[int], AnyContext]) -> None:
        """`load` raises `Unsupported` if the driver is absent."""
        self._load = cache(load)
        self._make = make
        self._numbered: dict[int, AnyContext] = {}
        self._making = threading.Lock()
        self.numbered: Callable[[int], AnyContext] = cache(self._make_once)

    def _make_once(self, ordinal: int) -> AnyContext:
        calls = self._load()
        if not 0 <= ordinal < (count := calls.device_count()):
            raise Unsupported(f"There is no {calls.title} device {ordinal}: the driver shows {count}.")
        # Threads that miss the cache together must get one context.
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

    def context_of_pointer(self, pointer: int, *ends: int) -> AnyContext:
        """`ends` are the lowest and highest addresses of the array at `pointer`, which must be there too."""
        current = self.current()
        ordinal, *others = current.devices_of(pointer, *ends)
        if ordinal is None:
            raise ValueError(f"0x{pointer:x} is not an address that {current.calls.title} knows.")
        context = self.numbered(ordinal)
        for end, other in zip(ends, others, strict=True):
            if other != ordinal:
                raise out_of_reach(end, context)
        return context

    def context_of_stream(self, stream: object, ordinal: int | None = None) -> tuple[AnyContext, int]:
        """A default stream has one handle on every device: it is `ordinal`'s, or else the current one's."""
        context = self.current() if ordinal is None else self.numbered(ordinal)
        handle = as_stream(stream, context.calls)
        if handle > PER_THREAD_STREAM:
            context = self.numbered(context.calls.device_of_stream(handle))
        return context, handle

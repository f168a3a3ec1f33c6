"""OpenGL is told an imported texture's Vulkan image layout only in a semaphore's wait or signal.

Where a hand-over has no semaphore, OpenGL therefore signals one of its own, and waits for that.
"""

from contextlib import ExitStack, suppress

from ..._core.cleanup import free_all
from ..._core.context import Context
from ..._core.errors import DriverError, Unsupported
from ..._core.external import Point
from .. import brokers


class Relay:
    """A semaphore that one context both signals and waits for. The broker only makes it."""

    def __init__(self, context: Context, broker: Context, kind: str) -> None:
        self._value = 0
        # A signal whose wait was never queued, because Ctrl-C came between the two.
        self.signalled: Point | None = None
        with ExitStack() as undo:
            self._original, handle = broker.external.new_semaphore(kind)
            undo.callback(self._original.close)
            with handle:
                self._imported = context.external.import_semaphore(handle)
            undo.pop_all()

    def next(self) -> Point:
        self._value += 1
        return Point(self._imported, self._value)

    def close(self) -> None:
        free_all([self._imported.close, self._original.close])


def new_relay(context: Context) -> Relay | None:
    """`None` if OpenGL takes no semaphores, or no broker can export one."""
    if kinds := context.external.semaphore_imports:
        for broker in brokers(context.identity, context.driver_uuid):
            for kind in (kind for kind in kinds if kind in broker.external.semaphore_exports):
                with suppress(Unsupported, DriverError):
                    return Relay(context, broker, kind)
    return None

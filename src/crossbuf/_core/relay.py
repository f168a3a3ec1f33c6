"""OpenGL is told an imported texture's Vulkan image layout only in a semaphore's wait or signal.

Where a hand-over has no semaphore, OpenGL therefore signals one of its own, and waits for that.
"""

from contextlib import ExitStack

from .cleanup import free_all
from .context import Context
from .external import Point
from .memory import Memory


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


class RelayedImage(Memory):
    """An imported image whose API learns and sets its layout only in a semaphore's wait or signal."""

    relay: Relay | None = None

"""Ownership and counting of driver objects."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .protocol import Context

_live: dict[str, int] = {}
_counting = threading.RLock()


def _count(kind: str, change: int) -> None:
    with _counting:
        _live[kind] = _live.get(kind, 0) + change


def live_objects() -> dict[str, int]:
    with _counting:
        return dict(sorted(_live.items()))


class Lease:
    """One driver object, freed by `release()` or, once nothing refers to it, by its context's next call.

    Memory that users' arrays may point into is never released: its holders drop the lease.
    `needs` stay alive until the object is freed.
    """

    __slots__ = ("_context", "_free")

    def __init__(self, context: "Context", kind: str, free: Callable[[], object], *needs: object) -> None:
        def free_and_count(_needs: object = needs) -> None:
            try:
                if not context.lost:
                    free()
            finally:
                _count(kind, -1)

        _count(kind, 1)
        self._context = context
        self._free: Callable[[], None] | None = free_and_count

    def release(self) -> None:
        free, self._free = self._free, None
        if free is not None:
            free()

    def __del__(self) -> None:
        # Collection can happen on any thread, and in the middle of any driver call.
        if self._free is not None:
            self._context.retire(self._free)

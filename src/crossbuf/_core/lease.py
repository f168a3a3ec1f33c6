"""Ownership and counting of driver objects."""

import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING

from .errors import DriverError

if TYPE_CHECKING:
    from .protocol import Context

# Sets need no lock, which a fork or a finalizer could find held.
_live: dict[str, set[object]] = {}


def live_objects() -> dict[str, int]:
    return {kind: len(tokens) for kind, tokens in sorted(_live.copy().items())}


class Lease:
    """One driver object, freed by `release()` or, once nothing refers to it, by its context's next call.

    Memory that users' arrays may point into is never released: its holders drop the lease.
    `needs` stay alive until the object is freed.
    """

    __slots__ = ("_context", "_free", "_needs")

    def __init__(self, context: "Context", kind: str, free: Callable[[], object], *needs: object) -> None:
        held, token, counted = list(needs), object(), _live.setdefault(kind, set())

        def free_and_count() -> None:
            try:
                if not context.lost:
                    free()
            except DriverError as error:
                warnings.warn(f"crossbuf could not free a {kind}: {error}", ResourceWarning, stacklevel=1)
            finally:
                counted.discard(token)
                held.clear()

        counted.add(token)
        self._context = context
        self._needs = held
        self._free: Callable[[], None] | None = free_and_count

    def keep(self, needed: object) -> None:
        self._needs.append(needed)

    def release(self) -> None:
        free, self._free = self._free, None
        if free is not None:
            free()

    def __del__(self) -> None:
        # Collection can happen on any thread, and in the middle of any driver call.
        if self._free is not None:
            self._context.retire(self._free)

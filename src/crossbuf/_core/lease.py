"""The lifetimes of driver objects, and their counts."""

import warnings
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING

from .errors import DriverError, WaitTimeout

if TYPE_CHECKING:
    from .context import Context

# One token for each live object, by kind. There is no lock, since a fork or a finalizer could find it held.
_live: dict[str, dict[object, bool]] = {}


def live_objects() -> Counter[str]:
    return Counter({kind: len(tokens) for kind, tokens in sorted(_live.copy().items())})


class Lease:
    """One driver object, freed by `release()` or, once nothing refers to it, by its context's next call.

    Do not call `release` on memory that users' arrays may point into. Each array refers to the lease, so the
    memory is freed after the last of them.

    Args:
        needs: Objects that stay alive, and leases that stay unfreed, until this object is freed.
        waits: Whether `free` starts with a wait, and is safe to call again if that is cut short.
    """

    _free: Callable[[], None] | None = None
    _dropped = False

    def __init__(
        self, context: "Context", kind: str, free: Callable[[], object], *needs: object, waits: bool = False
    ) -> None:
        held, token, counted = list(needs), object(), _live.setdefault(kind, {})

        def free_and_count() -> None:
            if counted.pop(token, None) is None:
                return
            try:
                if not context.lost:
                    free()
            except DriverError as error:
                warnings.warn(f"crossbuf could not free a {kind}: {error}", ResourceWarning, stacklevel=1)
            except (WaitTimeout, KeyboardInterrupt):
                if waits:
                    counted[token] = True
                raise
            for needed in held:
                if isinstance(needed, Lease):
                    needed._lose_user(token)
            held.clear()

        self._context = context
        self._needs = held
        self._token, self._counted = token, counted
        # The tokens of the leases that need this one. Each stays in its dict of `_live` until it is freed.
        self._users: dict[object, dict[object, bool]] = {}
        self._free = free_and_count
        counted[token] = True
        for needed in needs:
            self._use(needed)

    def keep(self, needed: object) -> None:
        self._needs.append(needed)
        self._use(needed)

    def _use(self, needed: object) -> None:
        users = needed._users if isinstance(needed, Lease) else {}
        users[self._token] = self._counted

    def _lose_user(self, token: object) -> None:
        self._users.pop(token, None)
        if self._dropped:
            self.__del__()

    def release(self) -> None:
        """Free the object now or, if others still need it, after the last of those."""
        if self._needed():
            self._dropped = True
        elif self._free is not None:
            self._free()
            self._free = None

    def _needed(self) -> bool:
        # Python 3.15 crashes on any() of a generator in a finalizer that runs late at exit.
        return True in [token in counted for token, counted in self._users.copy().items()]

    def __del__(self) -> None:
        # Collection can happen on any thread, and in the middle of any driver call.
        self._dropped = True
        if self._free is None:
            return
        # Python finalizes a reference cycle in any order. If a user is left, its free comes back here.
        if not self._needed():
            self._context.retire(self._free)

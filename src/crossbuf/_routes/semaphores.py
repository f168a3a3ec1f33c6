"""The semaphores that order two contexts on the `external` route."""

from contextlib import ExitStack
from operator import iadd

from .. import _apis
from .._core import handles
from .._core.context import Context
from .._core.errors import Unsupported
from .._core.external import Point, Semaphore
from .._core.operations import in_python, new_cell


def common_semaphore_kinds(home: Context, guest: Context) -> list[str]:
    theirs = guest.external.semaphore_imports
    return [kind for kind in home.external.semaphore_imports if kind in theirs]


def semaphore_maker(home: Context, guest: Context) -> tuple[Context, str] | None:
    """Who can make a semaphore that both take, and its kind."""
    if kinds := common_semaphore_kinds(home, guest):
        makers = [context for context in (home, guest) if context.external.semaphore_exports]
        for maker in makers or _apis.brokers(home.identity, home.driver_uuid or guest.driver_uuid):
            for kind in kinds:
                if kind in maker.external.semaphore_exports:
                    return maker, kind
    return None


def _why_none(home: Context, guest: Context) -> str:
    for context in (guest, home):
        if not context.external.semaphore_imports:
            return context.external.semaphore_lack or f"{context} imports no semaphores"
    if not common_semaphore_kinds(home, guest):
        return f"{home} and {guest} have no kind of semaphore in common"
    return "no Vulkan or Direct3D 12 device on this GPU can make a semaphore for both"


class Semaphores:
    """A timeline, or a binary semaphore for each direction. Raises `Unsupported` if there can be neither.

    Each resource has its own, since only one resource's hand-overs are sure to be signalled in order.
    """

    def __init__(self, home: Context, guest: Context) -> None:
        if (found := semaphore_maker(home, guest)) is None:
            raise Unsupported(_why_none(home, guest))
        maker, kind = found
        self._is_timeline = kind in handles.COUNTER_KINDS
        # What the latest signal has set a timeline to.
        self.value = new_cell()
        self.counting = [in_python(iadd, self.value, new_cell(1))] if self._is_timeline else []
        pairs: list[list[Semaphore]] = []
        with ExitStack() as undo:
            for _ in range(1 if self._is_timeline else 2):
                made, handle = maker.external.new_semaphore(kind)
                undo.callback(made.close)
                with handle:
                    ends = []
                    for context in (home, guest):
                        ends.append(made if context is maker else context.external.import_semaphore(handle))
                        undo.callback(ends[-1].close)
                pairs.append(ends)
            # By whether the hand-over goes to the guest: the giver's end, and the taker's.
            self.ends = {True: pairs[0], False: pairs[-1][::-1]}
            self.close = undo.pop_all().close

    def next_signal(self, to_guest: bool) -> Point:
        self.value += self._is_timeline
        return Point(self.ends[to_guest][0], self.value.item())

    def last_signal(self, to_guest: bool) -> Point:
        """What the taker waits for."""
        return Point(self.ends[to_guest][1], self.value.item())

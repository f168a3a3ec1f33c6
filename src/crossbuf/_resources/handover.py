"""What an `access` block does, worked out once for each guest, mode and queue."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from .._core.errors import Unsupported
from .._core.protocol import Context, Memory, Queue, Step
from .._routes.link import lend, reclaim
from .._routes.share import Turn

if TYPE_CHECKING:
    from .state import State

# Whether each mode reads and writes.
MODES = {"read": (True, False), "readwrite": (True, True), "overwrite": (False, True)}


def _poison(memory: Memory, queue: Queue) -> None:
    """Every float becomes NaN."""
    layout = memory.layout
    if layout.nbytes:
        memory.upload(layout.rows(np.full(layout.nbytes, 0xFF, np.uint8), layout.whole), layout.whole, queue)


class Handover:
    """A block runs `checks` and `lend`, which ends with `opened`, and at its end `reclaim` and `closed`.

    The share's view is not kept here, since lending may replace it. A batch does the lending and
    reclaiming for many links at once instead.
    """

    __slots__ = (
        "away",
        "checks",
        "closed",
        "group",
        "leaving",
        "lend",
        "link",
        "opened",
        "reclaim",
        "turn",
        "twin",
    )

    def __init__(self, state: "State", guest: Context, queue: Queue, mode: str, raw: bool) -> None:
        reads, writes = MODES[mode]
        if state.memory.read_only and writes and guest is not state.context:
            raise Unsupported(f'This resource takes mode "read" only: {state.memory.read_only}.')
        self.link = link = state.link(guest, queue, raw)
        self.turn = turn = Turn(state.home._queue, queue, reads, writes)
        # In debug mode arrays are copies, so that they can be poisoned when they expire.
        debug = state.debug and not (raw or guest.graphics)
        link.select(queue, link.wants_image(raw), indirect=debug)
        self.twin = link.twin
        # The resource's `unfinished` during entry and during exit.
        self.leaving, self.away = (link, turn.idle(), None), (link, turn, None)
        # Those with an equal group can cross together.
        self.group = (type(link.share), state.context, turn.home_queue)

        self.checks: list[Step] = []
        if guest is not state.context and not guest.is_host:
            self.checks.append(link.check_guest if guest.graphics else guest.check)
        self.opened: list[Step] = [partial(_poison, link.target, queue)] if debug and not reads else []
        self.closed: list[Step] = [partial(_poison, link.target, queue)] if debug else []

        if link.proxy or link.twin:
            self.lend: list[Step] = [partial(lend, (link,), turn), *self.opened]
            self.reclaim: list[Step] = [link.check_ends, partial(reclaim, (link,), turn)]
            return
        self.lend, self.reclaim = link.share.steps(turn)
        self.lend += self.opened
        if writes and link.memory.image:
            self.reclaim.append(link.memory.written)
        if self.reclaim and (link.memory.image or link.share.reclaim_needs_contexts):
            self.reclaim.insert(0, link.check_ends)

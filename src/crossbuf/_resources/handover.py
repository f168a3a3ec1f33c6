"""What an `access` block or a transfer does, worked out once for each guest, mode and queue."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from .._core.errors import Unsupported
from .._core.protocol import Context, Memory, Queue, Step
from .._routes.captures import capture_checks
from .._routes.link import Link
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


class Passage:
    """The calls that take a link to its guest and back, for one turn and the link's present twin.

    The share's view is not kept here, since lending may replace it.
    """

    __slots__ = ("away", "leaving", "lend", "link", "reclaim", "turn", "twin")

    def __init__(self, link: Link, turn: Turn) -> None:
        self.link, self.turn, self.twin = link, turn, link.twin
        # The resource's `unfinished` on the way out and on the way back.
        self.leaving, self.away = (link, turn.idle(), None), (link, turn, None)
        self.lend, self.reclaim = link.steps(turn)


class Handover(Passage):
    """A block runs `checks` and `lend`, which ends with `opened`, and at its end `reclaim` and `closed`.

    A batch does the lending and reclaiming for many links at once instead.
    """

    __slots__ = ("capture_checks", "checks", "closed", "group", "opened")

    def __init__(self, state: "State", guest: Context, queue: Queue, mode: str, raw: bool) -> None:
        reads, writes = MODES[mode]
        if state.memory.read_only and writes and guest is not state.context:
            raise Unsupported(f'This resource takes mode "read" only: {state.memory.read_only}.')
        link = state.link(guest, queue, raw)
        # In debug mode arrays are copies, so that they can be poisoned when they expire.
        debug = state.debug and not (raw or guest.graphics)
        link.select(queue, link.wants_image(raw), indirect=debug or link.needs_stable_twin(raw))
        super().__init__(link, Turn(state.home._queue, queue, reads, writes))
        # Those with an equal group can cross together.
        self.group = (type(link.share), state.context, state.home._queue)

        self.checks: list[Step] = []
        if guest is not state.context and not guest.is_host:
            self.checks.append(link.check_guest if guest.graphics else guest.check)
        # A guest that gets the home's own memory needs only its queue ordered, which makes its own check.
        direct = guest is state.context and not link.twin
        self.capture_checks = [] if direct else capture_checks(state.context, guest, self.turn)
        self.checks += self.capture_checks
        self.reclaim[:0] = self.capture_checks
        self.opened: list[Step] = [partial(_poison, link.target, queue)] if debug and not reads else []
        self.closed: list[Step] = [partial(_poison, link.target, queue)] if debug else []
        self.lend += self.opened
        copied = link.proxy or link.twin or link.memory.image
        if self.reclaim and (copied or link.share.reclaim_needs_contexts):
            self.reclaim.insert(0, link.check_ends)

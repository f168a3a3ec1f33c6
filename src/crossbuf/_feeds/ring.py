"""Which slot the next frame goes to, and which frame the board names."""

import itertools
import threading
import time
from collections import deque
from contextlib import ExitStack
from typing import Any, NamedTuple

from .board import MAX_SLOTS, Board, Notice
from .disposal import Disposal
from .forms import Form
from .slots import Slot
from .system import SharedFile

# How many frames may be waiting for the device. One more takes the place of the newest of them.
MAX_PENDING = 4


class Written(NamedTuple):
    slot: Slot
    frame: int


class Ring:
    """The publisher's thread fills, makes and retires slots. Any thread may post a pending frame.

    Attributes:
        latest: The slot that the board names.
        pending: The frames that the device has yet to finish, oldest first.
        changed: Guards the board and both of those. Nothing waits for a device while holding it.
    """

    def __init__(self, form: Form) -> None:
        self.board = Board(SharedFile.nameless())
        self.slots: dict[int, Slot] = {}
        self.latest: Slot | None = None
        self.pending: deque[Written] = deque()
        self.changed = threading.Condition()
        self.notice = Notice(0, 0, 0.0, 0, ())
        self._frames = 0
        self._disposal = Disposal()
        # Every slot shares this, so that a feed gives each `FallbackWarning` once.
        self._warned: set[Any] = set()
        self._numbers = itertools.count(1)
        try:
            self.reform(form)
            # Subscribers import these two on arrival, and then need no answer to get a frame.
            self._grow(form)
        except BaseException:
            self.close()
            raise

    @property
    def newest(self) -> Slot | None:
        """The slot of the last frame that was written."""
        with self.changed:
            return self.pending[-1].slot if self.pending else self.latest

    def _idle(self) -> list[Slot]:
        """The slots that have no frame which subscribers have yet to be given. They may be holding them."""
        with self.changed:
            busy = [self.latest, *(written.slot for written in self.pending)]
        return [slot for slot in self.slots.values() if slot not in busy]

    def reform(self, form: Form) -> None:
        """The latest frame stays until the next one. Nothing changes if the form cannot be had."""
        slot = next((slot for slot in self.slots.values() if slot.form == form), None) or self._grow(form)
        self.form, self.route = form, slot.route
        self._retire_other_forms(form)

    def take(self, form: Form) -> Slot:
        """A locked slot that nobody holds. `give_back` or `submit` must follow."""
        for slot in self._idle():
            if slot.form == form and self.board.try_lock(slot.number, writing=True):
                break
        else:
            slot = self._grow(form)
            # Only a subscriber that guessed the number could be in the way.
            self.board.try_lock(slot.number, writing=True)
        slot.frame = None
        return slot

    def give_back(self, slot: Slot) -> None:
        self.board.unlock(slot.number)

    def submit(self, slot: Slot, finished: bool, subscribers: int) -> bool:
        """Post a filled slot and return `True`, or have it wait for the device and for earlier frames."""
        self.form, self.route = slot.form, slot.route
        with self.changed:
            written = Written(slot, self._frames)
            self._frames += 1
            if posted := finished and not self.pending:
                self._post_frame(written, subscribers)
            else:
                if len(self.pending) == MAX_PENDING:
                    # Its next work follows this on the same queue, so the slot can be filled again at once.
                    self.give_back(self.pending.pop().slot)
                self.pending.append(written)
                self.changed.notify_all()
        return posted

    def post_oldest(self, subscribers: int) -> None:
        with self.changed:
            self._post_frame(self.pending[0], subscribers)
            self.pending.popleft()
            self.changed.notify_all()

    def drop_oldest(self) -> None:
        with self.changed:
            self.give_back(self.pending.popleft().slot)
            self.changed.notify_all()

    def await_pending(self, seconds: float) -> bool:
        """Whether the frames that have been written so far were dealt with in that time."""
        with self.changed:
            frames = self._frames
            return self.changed.wait_for(lambda: not self.pending or self.pending[0].frame >= frames, seconds)

    def _post_frame(self, written: Written, subscribers: int) -> None:
        self.latest = slot = written.slot
        slot.frame = written.frame
        self.give_back(slot)
        self._post(Notice(slot.number, written.frame, time.time(), subscribers, self.notice.ring))

    def tidy(self) -> None:
        self._retire_other_forms(self.form)

    def _retire_other_forms(self, form: Form) -> None:
        """A slot that a subscriber has locked stays, since that one may be about to ask for its memory."""
        if any(slot.form != form for slot in self.slots.values()):
            others = [slot for slot in self._idle() if slot.form != form]
            if unheld := [slot for slot in others if self.board.try_lock(slot.number, writing=True)]:
                for slot in unheld:
                    self.give_back(slot)
                self._retire(unheld)

    def _grow(self, form: Form) -> Slot:
        if len(self.slots) == MAX_SLOTS:
            # Whoever holds its frame keeps the memory alive, and nothing writes to it again.
            self._retire([min(self._idle(), key=lambda slot: slot.frame or 0)])
        slot = Slot(next(self._numbers), form)
        slot.resource._state.links.warned = self._warned
        self.slots[slot.number] = slot
        self._post_ring()
        return slot

    def _retire(self, slots: list[Slot]) -> None:
        with ExitStack() as closing:
            for slot in slots:
                closing.callback(self._disposal.add, self.slots.pop(slot.number).close, slot.tracker)
            self._post_ring()

    def _post_ring(self) -> None:
        with self.changed:
            self._post(self.notice._replace(ring=tuple(self.slots)))

    def _post(self, notice: Notice) -> None:
        self.notice = notice
        self.board.post(notice)

    def close(self) -> None:
        self.board.file.close()
        self._disposal.finish()
        with ExitStack() as closing:
            for slot in self.slots.values():
                closing.callback(slot.close)

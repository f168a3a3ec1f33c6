"""Which slot the next frame goes to."""

import itertools
import time
from contextlib import ExitStack
from typing import Any

import crossbuf

from .board import MAX_SLOTS, Board, Notice
from .slots import Form, Slot
from .system import SharedFile


class Ring:
    """Only the publisher's thread changes it."""

    def __init__(self, form: Form, home: crossbuf.Device) -> None:
        self.board = Board(SharedFile.nameless())
        self.slots: dict[int, Slot] = {}
        self.latest: Slot | None = None
        self.notice = Notice(0, 0, 0.0, 0, ())
        self._home = home
        # Every slot shares this, so that a feed gives each `FallbackWarning` once.
        self._warned: set[Any] = set()
        self._numbers = itertools.count(1)
        try:
            self.reform(form)
            # Subscribers import these two on arrival, and then need no answer to get a frame.
            self._grow(self.form)
        except BaseException:
            self.close()
            raise

    def reform(self, form: Form) -> None:
        """The latest frame stays until the next one. Nothing changes if the form cannot be had."""
        first = self._grow(form)
        self.form, self.route = first.form, first.route
        self._retire([slot for slot in self.slots.values() if slot not in (first, self.latest)])

    def take(self) -> Slot:
        """A locked slot that nobody holds. `give_back` must follow."""
        for slot in self.slots.values():
            if slot is not self.latest and self.board.try_lock(slot.number, writing=True):
                break
        else:
            slot = self._grow(self.form)
            # Only a subscriber that guessed the number could be in the way.
            self.board.try_lock(slot.number, writing=True)
        slot.frame = None
        return slot

    def give_back(self, slot: Slot) -> None:
        self.board.unlock(slot.number)

    def publish(self, slot: Slot, subscribers: int) -> None:
        previous, self.latest = self.latest, slot
        slot.frame = self.notice.frame + 1 if previous else 0
        self._post(Notice(slot.number, slot.frame, time.time(), subscribers, self.notice.ring))
        if previous and previous.form != self.form:
            self._retire([previous])

    def _grow(self, form: Form) -> Slot:
        if len(self.slots) == MAX_SLOTS:
            # Whoever holds its frame keeps the memory alive, and nothing writes to it again.
            others = (slot for slot in self.slots.values() if slot is not self.latest)
            self._retire([min(others, key=lambda slot: slot.frame or 0)])
        slot = Slot(next(self._numbers), form, self._home)
        slot.resource._state.links.warned = self._warned
        self.slots[slot.number] = slot
        self._post(self.notice._replace(ring=tuple(self.slots)))
        return slot

    def _retire(self, slots: list[Slot]) -> None:
        with ExitStack() as closing:
            for slot in slots:
                closing.callback(self.slots.pop(slot.number).close)
            self._post(self.notice._replace(ring=tuple(self.slots)))

    def _post(self, notice: Notice) -> None:
        self.notice = notice
        self.board.post(notice)

    def close(self) -> None:
        self.board.file.close()
        with ExitStack() as closing:
            for slot in self.slots.values():
                closing.callback(slot.close)

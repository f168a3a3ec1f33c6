"""The file on which a publisher posts its latest frame, and whose locks say who uses which slot."""

import struct
from typing import NamedTuple

from .errors import Malformed
from .system import SharedFile

MAX_SLOTS = 16
_NOTICE = struct.Struct(f"<QQdQ{MAX_SLOTS}Q")
_FIRST_LOCK = 4096
_MAX_SLOT_NUMBER = 1 << 62


class Notice(NamedTuple):
    # Slots are numbered from 1, and no number is used again. 0 means that there is no frame yet.
    slot: int
    frame: int
    time: float
    subscribers: int
    ring: tuple[int, ...]


class Board:
    def __init__(self, file: SharedFile) -> None:
        self.file = file

    def post(self, notice: Notice) -> None:
        unused = (0,) * (MAX_SLOTS - len(notice.ring))
        self.file.write(2 * _NOTICE.pack(*notice[:4], *notice.ring, *unused))

    def read(self) -> Notice | None:
        """`None` if it was being written."""
        data = self.file.read(2 * _NOTICE.size)
        if len(data) != 2 * _NOTICE.size:
            raise Malformed("its board is too short")
        if data[: _NOTICE.size] != data[_NOTICE.size :]:
            return None
        slot, frame, time, subscribers, *ring = _NOTICE.unpack_from(data)
        if slot > _MAX_SLOT_NUMBER:
            raise Malformed(f"its board names slot {slot}")
        return Notice(slot, frame, time, subscribers, tuple(filter(None, ring)))

    def try_lock(self, slot: int, *, writing: bool) -> bool:
        return self.file.try_lock(_FIRST_LOCK + slot, exclusive=writing)

    def unlock(self, slot: int) -> None:
        self.file.unlock(_FIRST_LOCK + slot)

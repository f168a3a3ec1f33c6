"""The messages, as bytes."""

import json
import struct
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from .errors import Malformed

MAGIC = b"XBUF"
VERSION = 1
MAX_BYTES = 16384
# The index in a request for a slot's memory alone.
NO_FRAME = 2**64 - 1
# The additions to version 1 that this crossbuf knows, a bit each. The only one is `stored_channels`.
STORED_CHANNELS = EXTENSIONS = 1
_HEADER = struct.Struct("<4sHHQQ")


class Type(IntEnum):
    WELCOME = 1
    BELL = 2
    ASK = 3
    ASK_HOST = 4
    SLOT = 5
    GONE = 6
    REFUSAL = 7
    BYE = 8
    KNOWS = 9


WITH_HANDLE = (Type.WELCOME, Type.SLOT)
_WITH_BODY = (*WITH_HANDLE, Type.REFUSAL)


@dataclass(frozen=True)
class Message:
    type: Type
    slot: int = 0
    index: int = 0
    body: dict[str, Any] = field(default_factory=dict)

    def encode(self) -> bytes:
        text = json.dumps(self.body, separators=(",", ":")) if self.type in _WITH_BODY else ""
        return _HEADER.pack(MAGIC, VERSION, self.type, self.slot, self.index) + text.encode()


def decode(data: bytes) -> Message:
    if not _HEADER.size <= len(data) <= MAX_BYTES or not data.startswith(MAGIC):
        raise Malformed("it sent something that is not a feed's message")
    _, version, number, slot, index = _HEADER.unpack_from(data)
    if version != VERSION:
        raise Malformed(f"it speaks version {version} of the protocol, and this crossbuf speaks {VERSION}")
    try:
        kind, text = Type(number), data[_HEADER.size :]
        body = json.loads(text.decode()) if kind in _WITH_BODY else {}
    except (ValueError, RecursionError):
        raise Malformed(f"its message of type {number} cannot be read") from None
    if not isinstance(body, dict) or (text and kind not in _WITH_BODY):
        raise Malformed(f"its {kind.name} message has the wrong body")
    return Message(kind, slot, index, body)


BELL = Message(Type.BELL).encode()

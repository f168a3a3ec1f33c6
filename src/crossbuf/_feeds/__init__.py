"""Frames between processes. docs/feed-protocol.md describes what crosses."""

from .errors import Disconnected
from .frame import Frame
from .publisher import Publisher, publish
from .subscriber import Subscriber, subscribe

__all__ = ["Disconnected", "Frame", "Publisher", "Subscriber", "publish", "subscribe"]

for _name in __all__:
    globals()[_name].__module__ = "crossbuf"

"""A publisher's slots, as one subscriber has imported them."""

from collections.abc import Container
from contextlib import ExitStack
from dataclasses import dataclass

import crossbuf

from .description import handle_of
from .errors import Malformed
from .routes import HOST, Resource, route_of, staging_expected
from .wire import NO_FRAME, Message


@dataclass
class Import:
    resource: Resource
    route: crossbuf.Route
    # For the host's copy of a slot: the last frame that was asked for.
    copied_frame: int | None


class Imports:
    def __init__(self, home: crossbuf.Device) -> None:
        self.slots: dict[int, Import] = {}
        # Why this subscriber cannot use the publisher's GPU memory, once that is known.
        self.why_host = "the subscriber's home is the CPU" if home._context.is_host else None
        self._home = home

    def has(self, slot: int, frame: int) -> bool:
        return slot in self.slots and self.slots[slot].copied_frame in (None, frame)

    def add(self, message: Message, value: int) -> None:
        """Import a SLOT message's memory, or else set `why_host`. `value` stays the caller's."""
        frame = -1 if message.index == NO_FRAME else message.index
        if known := self.slots.get(message.slot):
            if known.copied_frame is not None:
                known.copied_frame = max(known.copied_frame, frame)
            return
        handle, copied = handle_of(message.body, value), message.body.get("copy") is True
        try:
            if handle.kind == HOST:
                why_host = self.why_host if copied else str(message.body.get("why_host", ""))
            elif self._reaches(handle):
                why_host = None
            else:
                return
            with staging_expected(), ExitStack() as undo:
                resource = crossbuf.from_handle(handle, home=self._home)
                undo.callback(resource.close)
                route = route_of(resource, self._home, why_host, copied)
                undo.pop_all()
        except (TypeError, ValueError) as error:
            raise Malformed(f"its slot cannot be used ({error})") from None
        self.slots[message.slot] = Import(resource, route, frame if copied else None)

    def _reaches(self, handle: crossbuf.Handle) -> bool:
        if self.why_host is None:
            home = self._home
            if home.software and home.uuid is None:
                self.why_host = f"{home.name} is no GPU"
            else:
                try:
                    # Only a trial, since `require` would bind the frame's guests too.
                    crossbuf.from_handle(handle, home=home, require="on-device").close()
                except (crossbuf.Unsupported, crossbuf.DriverError) as error:
                    self.why_host = str(error)
        return self.why_host is None

    def keep_only(self, numbers: Container[int]) -> None:
        with ExitStack() as closing:
            for number in [number for number in self.slots if number not in numbers]:
                closing.callback(self.slots.pop(number).resource.close)

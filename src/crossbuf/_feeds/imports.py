"""A publisher's slots, as one subscriber has imported them."""

from collections.abc import Container
from contextlib import ExitStack, closing

import crossbuf

from .. import _apis
from .._apis.tracking import Tracker
from .._core.memory import Memory
from .._routes.mapped import Mapped
from .description import handle_of
from .disposal import Disposal
from .errors import Malformed
from .routes import HOST, device_for, leave_waits_to, route_of, staging_expected
from .wire import NO_FRAME, Message


class Import:
    """One slot. The blocks and transfers that read it on `home` do not wait: `mark_read` stands for that.

    Attributes:
        copied_frame: For the host's copy of a slot, the last frame that was asked for.
    """

    def __init__(
        self, handle: crossbuf.Handle, home: crossbuf.Device, why_host: str | None, copied_frame: int | None
    ) -> None:
        self.home = home
        self.copied_frame = copied_frame
        self._marked = False
        with staging_expected(), ExitStack() as undo:
            trackers = undo.enter_context(ExitStack())
            self.tracker = self._new_tracker(home, trackers)
            self.resource = undo.enter_context(
                crossbuf.from_handle(handle, home=device_for(home, self.tracker))
            )
            self.route = route_of(self.resource, home, why_host, copied_frame is not None)
            state = self.resource._state
            self._mapped_views: list[Memory] = []
            if not state.context.is_host:
                # Whoever imported the memory is ordered after every guest.
                if state.context is not home._context:
                    self.tracker = self._new_tracker(state.home, trackers)
                self._queue = state.home._queue
                leave_waits_to(self.tracker, self.resource)
            elif self.tracker:
                mechanism, self._queue = state.links.planned[home._context].mechanism, home._queue
                mechanism.unawaited_queues = (self._queue,)
                if isinstance(mechanism, Mapped):
                    self._mapped_views.append(mechanism.view)
                    undo.callback(self._await_mapped_reads)
            self.close = undo.pop_all().close

    @staticmethod
    def _new_tracker(device: crossbuf.Device, closes: ExitStack) -> Tracker | None:
        tracker = _apis.new_tracker(device._context)
        return tracker and closes.enter_context(closing(tracker))

    def mark_read(self) -> None:
        """From now on, `idle` says whether the device has finished the reading that it has been given."""
        # A context that this thread cannot use has been given no work by it.
        if self.tracker and self.tracker.context.usable():
            if self._mapped_views:
                self.tracker.to_host(self._mapped_views, self._queue)
            self.tracker.mark(self._queue)
            self._marked = True

    def check_home(self) -> None:
        if not self.home._context.can_free():
            self.home._context.check()

    def idle(self) -> bool:
        if self.tracker and self._marked:
            context = self.tracker.context
            self._marked = not (self.tracker.passed() if context.usable() else context.lost)
        return not self._marked

    def _await_mapped_reads(self) -> None:
        """Closing the resource unmaps the host's memory at once, whatever is still reading it."""
        if self._marked and not self.home._context.lost:
            self.home._context.drain(self._queue)


class Imports:
    def __init__(self, home: crossbuf.Device) -> None:
        self.slots: dict[int, Import] = {}
        # Why this subscriber cannot use the publisher's GPU memory, once that is known.
        self.why_host = "the subscriber's home is the CPU" if home._context.is_host else None
        self._home = home
        self._disposal = Disposal()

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
                self.slots[message.slot] = Import(handle, self._home, why_host, frame if copied else None)
            elif imported := self._import_on_device(handle):
                self.slots[message.slot] = imported
        except (TypeError, ValueError) as error:
            raise Malformed(f"its slot cannot be used ({error})") from None

    def _import_on_device(self, handle: crossbuf.Handle) -> Import | None:
        home = self._home
        if self.why_host is None and home.software and home.uuid is None:
            self.why_host = f"{home.name} is no GPU"
        if self.why_host is not None:
            return None
        try:
            imported = Import(handle, home, None, None)
        except (crossbuf.Unsupported, crossbuf.DriverError) as error:
            self.why_host = str(error)
            return None
        if imported.route.on_device:
            return imported
        self.why_host = f"{home._context} cannot reach its memory: {imported.resource.route(home)}"
        imported.close()
        return None

    def keep_only(self, numbers: Container[int]) -> None:
        with ExitStack() as closes:
            for number in [number for number in self.slots if number not in numbers]:
                imported = self.slots.pop(number)
                closes.callback(self._disposal.add, imported.close, imported.tracker)

    def close(self) -> None:
        self._disposal.finish()
        with ExitStack() as closes:
            while self.slots:
                closes.callback(self.slots.popitem()[1].close)

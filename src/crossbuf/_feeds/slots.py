"""The memory that a publisher fills, one frame to a slot."""

import threading
from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import crossbuf

from .. import _apis
from .._apis.tracking import Tracker
from .._core import oshandles
from .._core.context import staging_memory
from .._core.layout import Box, Bytes
from .._core.waiting import wait_until
from . import wire
from .brokered_tracker import for_any_thread
from .description import describe
from .forms import Form
from .routes import HOST, device_for, leave_waits_to, route_of, staging_expected

# A wait for the device is made in slices of this length.
SLICE_SECONDS = 0.05


class Slot:
    """The publisher's thread makes and fills it. Any thread may ask for an `offer`.

    Attributes:
        resource: What the publisher fills.
        tracker: Says when the device has filled it. Without one, the filling itself waits for that.
        frame: The frame that it holds, unless it is empty or not yet posted.
        carried_over: Whether a later frame began as a copy of this one before it was posted.
    """

    def __init__(self, number: int, form: Form) -> None:
        self.number = number
        self.form = form
        self.frame: int | None = None
        self.carried_over = False
        self._mutex = threading.RLock()
        self._copy: _HostCopy | None = None
        # Host memory that `assign_fields` copies from. The device may still be reading the older ones.
        self._staging: list[Bytes] = []
        with ExitStack() as undo:
            self.tracker = self._new_tracker(undo)
            why_host = self._allocate(undo)
            self._handle = undo.enter_context(self._shared.export())
            leave_waits_to(self.tracker, self.resource)
            why = why_host if self._handle.kind == HOST else None
            route = route_of(self.resource, form.home, why, copied=self._shared is not self.resource)
            self.route = replace(route, blocks=self.tracker is None)
            self._body = describe(self._handle) | ({"why_host": why[:1000]} if why else {})
            if len(wire.Message(wire.Type.SLOT, body=self._body).encode()) > wire.MAX_BYTES - 64:
                raise ValueError("The dtype has too many fields, or too long names, for a feed.")
            self._parts = undo.pop_all()

    def _new_tracker(self, undo: ExitStack) -> Tracker | None:
        tracker = _apis.new_tracker(self.form.home._context)
        if tracker and not tracker.any_thread:
            tracker = for_any_thread(undo.enter_context(closing(tracker)))
        return tracker and undo.enter_context(closing(tracker))

    def _allocate(self, undo: ExitStack) -> str:
        """Make `resource`, and `_shared`, which subscribers get. Returns why that would be host memory."""
        form, home = self.form, device_for(self.form.home, self.tracker)
        try:
            self.resource = self._shared = undo.enter_context(form.allocate(home, exportable=True))
        except crossbuf.Unsupported as error:
            if self.tracker and self.tracker.has_own_queue:
                self._shared = undo.enter_context(form.allocate("cpu", exportable=HOST))
                self.resource = undo.enter_context(form.allocate(home))
            else:
                with staging_expected():
                    shared = form.allocate("cpu", guests=[home], exportable=HOST)
                self.resource = self._shared = undo.enter_context(shared)
                self.tracker = None
            return str(error)
        if home._context.is_host:
            return "the publisher's home is the CPU"
        return f"{home.api} shares host memory only"

    @property
    def padded(self) -> bool:
        """Whether it stores three channels as four, which a subscriber has to know of to import it."""
        return self._handle.stored_channels is not None

    @property
    def has_own_queue(self) -> bool:
        return self.tracker is not None and self.tracker.has_own_queue

    def assign_fields(self, values: Mapping[str, NDArray[Any]]) -> None:
        """Give fields of a record on a device the values of host arrays, without waiting for the copies."""
        assert self.tracker is not None and self.form.dtype.fields is not None
        size, home = sum(value.nbytes for value in values.values()), self.resource.home
        if self.carried_over and self._staging and not self.tracker.passed():
            # That frame gave up its place, but its copy lives on and still needs the staged values.
            wait_until(partial(self.tracker.wait, SLICE_SECONDS), home._context)
        self.carried_over = False
        if not self._staging or self._staging[-1].size < size:
            self._staging.append(staging_memory(size, home._context))
        with self.resource.access(home):
            start = 0
            for name, value in values.items():
                if value.nbytes:
                    source = self._staging[-1][start : start + value.nbytes]
                    np.ndarray(value.shape, value.dtype, source)[...] = value
                    box = Box(self.form.dtype.fields[name][1], 0, 0, value.nbytes, 1, 1)
                    self.tracker.upload(self.resource._state.memory, source, box)
                    start += value.nbytes

    def mark_filled(self) -> None:
        if self.tracker:
            self.tracker.mark(self.tracker.queue)

    def complete(self) -> None:
        """What is left to do once the device has passed the mark."""
        if self.tracker and self._shared is not self.resource:
            # The publisher's thread may be reading `resource` too, so this goes round its claim.
            source, target = self.resource._state.memory, self._shared._state.memory
            assert target.host is not None
            if (layout := source.layout).nbytes:
                source.download(layout.rows(target.host, layout.whole), layout.whole, self.tracker.queue)

    def offer(self, frame: int, on_host: bool) -> tuple[dict[str, Any], int] | None:
        """A SLOT message's body and a descriptor, which is the caller's; `None` if the slot is closed."""
        with self._mutex:
            if self._handle.closed:
                return None
            if not on_host or self._handle.kind == HOST:
                return self._body, oshandles.duplicate(self._handle.value)
            if self._copy is None:
                self._copy = _HostCopy(self._handle, self.form)
                self._parts.callback(self._copy.close)
            if frame == self.frame:
                self._copy.update(frame)
            return self._copy.body, oshandles.duplicate(self._copy.handle.value)

    def close(self) -> None:
        with self._mutex:
            self._parts.close()
            self._staging.clear()


class _HostCopy:
    """A slot of GPU memory, for subscribers that cannot import it. It has its own import of the slot."""

    def __init__(self, handle: crossbuf.Handle, form: Form) -> None:
        self._frame: int | None = None
        with ExitStack() as undo:
            # OpenGL belongs to the publisher's thread, and a graphics queue to its user.
            reader: Any = "cpu"
            if form.home.api in _apis.STREAMED and (tracker := _apis.new_tracker(form.home._context)):
                # On a stream of its own, the download is not behind the publisher's work, nor ahead of it.
                reader = device_for(form.home, undo.enter_context(closing(tracker)))
            self._source = undo.enter_context(crossbuf.from_handle(handle, home=reader))
            self._target = undo.enter_context(form.allocate("cpu", exportable=HOST))
            self.handle = undo.enter_context(self._target.export())
            self.body = describe(self.handle) | {"copy": True}
            self.close = undo.pop_all().close

    def update(self, frame: int) -> None:
        if frame != self._frame:
            with self._target.access("cpu", "overwrite") as array:
                self._source.read(array)
            self._frame = frame

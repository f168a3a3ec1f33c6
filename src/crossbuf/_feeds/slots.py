"""The memory that a publisher fills, one frame to a slot."""

import threading
from contextlib import ExitStack
from typing import Any, NamedTuple

import crossbuf

from .. import _apis
from .._core import oshandles
from . import wire
from .description import describe
from .routes import HOST, Resource, route_of, staging_expected


class Form(NamedTuple):
    """What `buffer` or `image` is asked for."""

    kind: str
    shape: Any
    dtype: Any
    normalized: bool | None

    def allocate(self, home: Any, **options: Any) -> Resource:
        if self.kind == "image":
            return crossbuf.image(self.shape, self.dtype, home=home, normalized=self.normalized, **options)
        if self.kind != "buffer":
            raise ValueError(f'kind is "image" or "buffer", not {self.kind!r}.')
        if self.normalized is not None:
            raise ValueError("normalized applies to images only.")
        return crossbuf.buffer(self.shape, self.dtype, home=home, **options)


class Slot:
    """The publisher's thread makes, fills and closes it. Any thread may ask for an `offer`."""

    def __init__(self, number: int, form: Form, home: crossbuf.Device) -> None:
        self.number = number
        # The frame that it holds, unless it is empty or being filled.
        self.frame: int | None = None
        self._home = home
        self._mutex = threading.RLock()
        self._copy: _HostCopy | None = None
        why_host = (
            "the publisher's home is the CPU"
            if home._context.is_host
            else f"{home.api} shares host memory only"
        )
        with ExitStack() as undo:
            try:
                resource = form.allocate(home, exportable=True)
            except crossbuf.Unsupported as error:
                why_host = str(error)
                with staging_expected():
                    resource = form.allocate("cpu", guests=[home], exportable=HOST)
            self.resource = resource
            undo.callback(resource.close)
            self._handle = undo.enter_context(resource.export())
            self.form = Form(form.kind, resource.shape, resource.dtype, getattr(resource, "normalized", None))
            why = why_host if self._handle.kind == HOST else None
            self.route = route_of(resource, home, why, copied=False)
            self._body = describe(self._handle) | ({"why_host": why[:1000]} if why else {})
            if len(wire.Message(wire.Type.SLOT, body=self._body).encode()) > wire.MAX_BYTES - 64:
                raise ValueError("The dtype has too many fields, or too long names, for a feed.")
            undo.pop_all()

    def offer(self, frame: int, on_host: bool) -> tuple[dict[str, Any], int] | None:
        """A SLOT message's body and a descriptor, which is the caller's; `None` if the slot is closed."""
        with self._mutex:
            if self._handle.closed:
                return None
            if not on_host or self._handle.kind == HOST:
                return self._body, oshandles.duplicate(self._handle.value)
            if self._copy is None:
                # OpenGL belongs to the publisher's thread, and a graphics queue to its user.
                reader = self._home if self._home.api in _apis.STREAMED else "cpu"
                self._copy = _HostCopy(self._handle, self.form, reader)
            if frame == self.frame:
                self._copy.update(frame)
            return self._copy.body, oshandles.duplicate(self._copy.handle.value)

    def close(self) -> None:
        with self._mutex, self.resource, self._handle:
            if self._copy:
                self._copy.close()


class _HostCopy:
    """A slot of GPU memory, for subscribers that cannot import it. It has its own import of the slot."""

    def __init__(self, handle: crossbuf.Handle, form: Form, reader: Any) -> None:
        self._frame: int | None = None
        with ExitStack() as undo:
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

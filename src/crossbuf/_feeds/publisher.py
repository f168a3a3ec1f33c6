"""`publish`."""

import threading
import weakref
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from typing import Any, Literal, NoReturn, Self

import numpy as np
from numpy.typing import DTypeLike

import crossbuf

from .._core.context import Activation
from .._core.layout import as_dtype
from .._resources.activation import made_current, resolve_home
from .errors import needing_descriptors
from .filling import carry_over, check_fields, write_fields
from .forms import Follower, Form, Source, check_kind, fields_of, number_as_array
from .names import Claim
from .ring import Ring
from .server import Server
from .slots import Slot

Kind = Literal["image", "buffer"]


class Publisher:
    """The sending end of a feed. Get one from `publish`."""

    def __init__(
        self, name: str, form: Form, follower: Follower | None, activation: Activation | None
    ) -> None:
        self._name = name
        self._follower = follower
        # Until it is first written or resized, a feed with no shape has a form only for subscribers' sake.
        self._has_form = follower is None
        self._activation = activation
        self._busy = threading.Lock()
        with ExitStack() as undo:
            self._claim = claim = Claim(name)
            undo.callback(claim.close)
            self._ring = Ring(form)
            undo.callback(self._ring.close)
            self._server = Server(claim, self._ring)
            undo.pop_all()
        weakref.finalize(self, self._server.abandon).atexit = False

    @property
    def name(self) -> str:
        return self._name

    @property
    def shape(self) -> tuple[int, ...]:
        """The frames' shape. For a feed that follows what is written, it is `(0,)` at first."""
        return self._ring.form.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._ring.form.dtype

    @property
    def home(self) -> crossbuf.Device:
        return self._ring.form.home

    @property
    def route(self) -> crossbuf.Route:
        """`"external"` if frames are in GPU memory; else how the home reaches shared host memory."""
        return self._ring.route

    @property
    def subscribers(self) -> int:
        """How many are connected."""
        return len(self._server.peers)

    @property
    def closed(self) -> bool:
        return self._server.closed

    def write(
        self,
        array: Any,
        *,
        flip: bool = False,
        channels: Literal["first", "last"] | None = None,
        region: Any = None,
        field: str | None = None,
        value_range: tuple[float, float] | None = None,
        stream: object = None,
        **options: Any,
    ) -> None:
        """Publish `array`. On a device this returns once the copy is enqueued, and the frame follows it.

        The options are those of a resource's `write`, but for `wait` and `signal`. With `region` or `field`,
        the rest of the frame is copied from the previous one.

        Args:
            array: An array, or a dict of arrays and numbers. Those make one frame, a record with a field for
                each, and take only `stream`.
        """
        options |= {"flip": flip or None, "channels": channels, "value_range": value_range}
        options |= {"region": region, "field": field}
        options = {name: value for name, value in options.items() if value is not None}
        if "wait" in options or "signal" in options:
            raise TypeError("A feed orders its own frames, and takes no wait= or signal=.")
        if isinstance(array, Mapping):
            if options:
                raise TypeError(f"Several arrays as one frame take no {next(iter(options))}=.")
            self._write_record(fields_of(array, stream), stream)
            return
        array = number_as_array(array)
        partial, form = region is not None or field is not None, None
        if self._follower and not (partial or "resize" in options):
            source = self._follower.source(array, stream)
            array, form = source.array, self._follower.form_of_array(source, options)
        with self._frame(form, self.home if partial else None) as slot:
            behind = bool(self._ring.pending)
            slot.resource.write(array, stream=stream, **options)
        if slot.tracker and isinstance(array, np.ndarray) and not behind and "device" not in options:
            # An upload waits for its queue in any case, so the frame may as well be there on return.
            self.flush()

    def _write_record(self, fields: dict[str, Source], stream: object) -> None:
        form = self._follower.form_of_record(fields) if self._follower else self._ring.form
        whole = check_fields(form.dtype, fields)
        with self._frame(form, None if whole else self.home) as slot:
            write_fields(slot, fields, stream)

    def access(
        self,
        device: Any,
        mode: Literal["readwrite", "overwrite"] = "readwrite",
        *,
        stream: object = None,
        raw: bool = False,
        like: Any = None,
    ) -> AbstractContextManager[Any, None]:
        """Lend the next frame to `device`, and publish it if the block ends without an exception.

        Args:
            device: As for a resource, and so are `stream`, `raw` and `like`.
            mode: `"readwrite"` starts from a copy of the previous frame, or from zeros if there is none of
                this shape. `"overwrite"` copies nothing, and starts from unspecified contents.
        """
        if mode not in ("readwrite", "overwrite"):
            raise ValueError(f'A publisher\'s mode is "readwrite" or "overwrite", not {mode!r}.')
        # A slot lives on the CPU or on a queue of its own, where the home's name would mean another queue.
        guest = self.home if device == self.home.api else device
        return self._block(guest, mode, stream=stream, raw=raw, like=like)  # type: ignore[return-value]

    @contextmanager
    def _block(self, device: Any, mode: Any, **options: Any) -> Iterator[Any]:
        with (
            self._frame(None, device if mode == "readwrite" else None) as slot,
            slot.resource.access(device, mode, **options) as lent,
        ):
            yield lent

    @contextmanager
    def _turn(self, *, closing: bool = False) -> Iterator[None]:
        if not self._busy.acquire(False):
            raise crossbuf.StateError("The feed is inside an `access` block, or in use on another thread.")
        try:
            deactivate = None
            # A feed can close without its context, which then frees the memory at its next use.
            with suppress(crossbuf.ContextError) if closing else nullcontext():
                deactivate = self._activation and self._activation.enter(self.home._context)
            try:
                yield
            finally:
                if deactivate:
                    deactivate()
        finally:
            self._busy.release()

    def _check_open(self) -> None:
        self._server.owner.check()
        if self.closed:
            raise crossbuf.StateError("The feed is closed.")

    @contextmanager
    def _frame(self, form: Form | None, carrier: Any) -> Iterator[Slot]:
        """A slot to fill, by default of the feed's form. `carrier` is who wants the previous frame in it."""
        self._check_open()
        if form is None and not self._has_form:
            raise crossbuf.StateError("The feed has no shape yet. Write a whole array, or call `resize`.")
        ring, server = self._ring, self._server
        with self._turn():
            server.poster.raise_failure()
            slot = ring.take(form or ring.form)
            try:
                if carrier is not None:
                    carry_over(ring.newest, slot, carrier)
                yield slot
                # A block can outlast the feed: at exit, or in a forked child.
                if not server.owner.here or self.closed:
                    return
                slot.mark_filled()
            except BaseException:
                if server.owner.here and not self.closed:
                    ring.give_back(slot)
                raise
            server.poster.submit(slot)
            self._has_form = True
            ring.tidy()

    def flush(self) -> None:
        """Wait until the device has finished the frames written so far, and subscribers can have them."""
        self._check_open()
        self._server.poster.flush()
        self._server.poster.raise_failure()

    def resize(self, shape: Any, dtype: DTypeLike | None = None, *, kind: Kind | None = None) -> None:
        """Give later frames a new shape and, if given, dtype and kind. It publishes nothing."""
        self._check_open()
        with self._turn():
            old = self._ring.form
            if self._follower and not self._has_form:
                old = old._replace(kind=self._follower.kind, normalized=self._follower.normalized)
            kind_and_dtype = kind or old.kind, old.dtype if dtype is None else as_dtype(dtype)
            normalized = old.normalized if kind_and_dtype == (old.kind, old.dtype) else None
            self._ring.reform(Form.of(kind_and_dtype[0], shape, kind_and_dtype[1], normalized, old.home))
            self._has_form = True
            if self._follower and kind and kind != self._follower.kind:
                self._follower = self._follower._replace(kind=kind, normalized=None)

    def close(self) -> None:
        """Flush, and free the name and the memory. Subscribers keep their frames, and get the last one."""
        if self._server.owner.here:
            with self._turn(closing=True):
                self._server.close()
                self._ring.close()
                self._activation = None
                self._server.poster.raise_failure()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError("A feed cannot be copied or pickled. Send its name.")

    def __repr__(self) -> str:
        state = "closed" if self.closed else self.route.name
        return f"<crossbuf.Publisher {self._name!r} {self.shape} {self.dtype}, {state}>"


def publish(
    name: str,
    shape: Any = None,
    dtype: DTypeLike | None = None,
    *,
    home: Any = None,
    kind: Kind | None = None,
    normalized: bool | None = None,
    context: Any = None,
) -> Publisher:
    """Open a feed that this user's processes, this one included, can `subscribe` to.

    Args:
        name: Any printable text, up to 255 bytes.
        shape: Each frame's shape, as for `image` or `buffer`, like `dtype`, `normalized` and `context`.
            Without it, each `write` sets the shape, and also the dtype and the home unless they are given.
        home: The device whose memory the frames are made in. With a `shape`, it is the CPU by default.
        kind: `"image"` or `"buffer"`. By default a feed with a `shape` has images, and one without buffers.

    Raises:
        StateError: The name is in use.
    """
    with made_current(context) as activation, needing_descriptors():
        device = resolve_home("cpu" if home is None else home, activation)
        if shape is not None:
            if dtype is None and kind != "buffer":
                raise TypeError("A feed with a shape needs a dtype too.")
            form = Form.of("image" if kind is None else kind, shape, dtype, normalized, device)
            return Publisher(name, form, None, activation)
        check_kind(chosen := "buffer" if kind is None else kind, normalized)
        element = None if dtype is None else as_dtype(dtype)
        follower = Follower(chosen, element, normalized, None if home is None else device)
        empty = Form.of("buffer", 0, np.uint8 if element is None else element, None, device)
        return Publisher(name, empty, follower, activation)

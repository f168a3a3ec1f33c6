"""`publish`."""

import threading
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any, Literal, NoReturn, Self

import numpy as np
from numpy.typing import DTypeLike

import crossbuf

from .._core.layout import as_dtype
from .names import Claim
from .ring import Ring
from .routes import Resource
from .server import Server
from .slots import Form

Kind = Literal["image", "buffer"]


class Publisher:
    """The sending end of a feed. Get one from `publish`."""

    def __init__(self, name: str, form: Form, home: crossbuf.Device) -> None:
        self._name = name
        self._home = home
        self._busy = threading.Lock()
        with ExitStack() as undo:
            self._claim = claim = Claim(name)
            undo.callback(claim.close)
            self._ring = Ring(form, home)
            undo.callback(self._ring.close)
            self._server = Server(claim, self._ring, home)
            undo.pop_all()
        self._stop = weakref.finalize(self, self._server.close)

    @property
    def name(self) -> str:
        return self._name

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._ring.form.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        dtype: np.dtype[Any] = self._ring.form.dtype
        return dtype

    @property
    def home(self) -> crossbuf.Device:
        return self._home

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
        return not self._stop.alive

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
    ) -> None:
        """Publish `array`. The options are those of a resource's `write`.

        With `region` or `field`, the rest of the frame is copied from the previous one.
        """
        with self._frame(None if region is None and field is None else self._home) as resource:
            resource.write(
                array,
                flip=flip,
                channels=channels,
                region=region,
                field=field,
                value_range=value_range,
                stream=stream,
            )

    def access(
        self,
        device: Any,
        mode: Literal["readwrite", "overwrite"] = "readwrite",
        *,
        stream: object = None,
        raw: bool = False,
    ) -> AbstractContextManager[Any, None]:
        """Lend the next frame to `device`, and publish it if the block ends without an exception.

        Args:
            device: As for a resource, like `stream` and `raw`.
            mode: `"readwrite"` starts from a copy of the previous frame, or from zeros if there is none of
                this shape. `"overwrite"` copies nothing, and starts from unspecified contents.
        """
        if mode not in ("readwrite", "overwrite"):
            raise ValueError(f'A publisher\'s mode is "readwrite" or "overwrite", not {mode!r}.')
        # The slots of a home that cannot export live on the CPU, where its name might mean another queue.
        return self._block(self._home if device == self._home.api else device, mode, stream, raw)  # type: ignore[return-value]

    @contextmanager
    def _block(self, device: Any, mode: Any, stream: object, raw: bool) -> Iterator[Any]:
        with (
            self._frame(device if mode == "readwrite" else None) as resource,
            resource.access(device, mode, stream=stream, raw=raw) as lent,
        ):
            yield lent

    @contextmanager
    def _turn(self) -> Iterator[None]:
        if not self._busy.acquire(False):
            raise crossbuf.StateError("The feed is inside an `access` block, or in use on another thread.")
        try:
            yield
        finally:
            self._busy.release()

    def _check_open(self) -> None:
        self._server.owner.check()
        if self.closed:
            raise crossbuf.StateError("The feed is closed.")

    @contextmanager
    def _frame(self, carrier: Any) -> Iterator[Resource]:
        """A slot to fill. `carrier`, if given, is the device that wants the previous frame in it."""
        self._check_open()
        with self._turn():
            slot = self._ring.take()
            try:
                if carrier is not None:
                    self._carry_over(slot.resource, carrier)
                yield slot.resource
            finally:
                # A block can outlast the feed: at exit, or in a forked child.
                if still_ours := self._server.owner.here and not self.closed:
                    self._ring.give_back(slot)
            if still_ours:
                self._ring.publish(slot, self.subscribers)
                self._server.ring_bells()

    def _carry_over(self, target: Resource, carrier: Any) -> None:
        previous = self._ring.latest
        if previous is None or previous.form != self._ring.form:
            target.write(np.broadcast_to(np.zeros((), target.dtype), target.shape))
            return
        source = previous.resource
        for device in (source.home, crossbuf.device(carrier, near=self._home)):
            if not device._context.graphics:
                with source.access(device, "read") as array:
                    target.write(array)
                return
        target.write(source.read())

    def resize(self, shape: Any, dtype: DTypeLike | None = None, *, kind: Kind | None = None) -> None:
        """Give later frames a new shape and, if given, dtype and kind. It publishes nothing."""
        self._check_open()
        with self._turn():
            old = self._ring.form
            new = Form(kind or old.kind, shape, old.dtype if dtype is None else as_dtype(dtype), None)
            if (new.kind, new.dtype) == (old.kind, old.dtype):
                new = new._replace(normalized=old.normalized)
            self._ring.reform(new)

    def close(self) -> None:
        """Free the name and the memory. Subscribers keep the frames that they hold, and get the last one."""
        if self._server.owner.here:
            with self._turn():
                self._stop()
                self._ring.close()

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
    shape: Any,
    dtype: DTypeLike,
    *,
    home: Any = "cpu",
    kind: Kind = "image",
    normalized: bool | None = None,
) -> Publisher:
    """Open a feed that this user's other processes can `subscribe` to.

    Args:
        name: Any printable text, up to 255 bytes.
        shape: Each frame's shape, as for `image` or `buffer`, like `dtype` and `normalized`.
        home: The device whose memory the frames are made in.
        kind: `"image"` or `"buffer"`.

    Raises:
        StateError: The name is in use.
    """
    return Publisher(name, Form(kind, shape, dtype, normalized), crossbuf.device(home))

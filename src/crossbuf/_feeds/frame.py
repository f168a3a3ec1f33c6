"""A frame, while a subscriber holds it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Literal, NoReturn, Self

import numpy as np
from numpy.typing import DTypeLike

import crossbuf

from .errors import Closed
from .holds import Hold
from .routes import Resource
from .session import Session


class _ArrayBase:
    """The base of a frame's NumPy array and of its views, through which they keep the frame alive."""

    def __init__(self, array: np.ndarray[Any, Any], frame: "Frame") -> None:
        self.__array_interface__ = array.__array_interface__
        self._kept = array, frame


class Frame:
    """A read-only resource from a feed. It does not change until it is closed, or dropped."""

    def __init__(self, session: Session, hold: Hold) -> None:
        self._session = session
        self._hold = hold

    @property
    def index(self) -> int:
        """How many frames the feed had before this one."""
        return self._hold.notice.frame

    @property
    def time(self) -> float:
        """When it was published, as `time.time()` counts."""
        return self._hold.notice.time

    @property
    def kind(self) -> Literal["image", "buffer"]:
        return "image" if isinstance(self._hold.imported.resource, crossbuf.Image) else "buffer"

    @property
    def shape(self) -> tuple[int, ...]:
        return self._hold.imported.resource.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._hold.imported.resource.dtype

    @property
    def nbytes(self) -> int:
        return self._hold.imported.resource.nbytes

    @property
    def normalized(self) -> bool:
        """As for an image; `False` for a buffer."""
        return getattr(self._hold.imported.resource, "normalized", False)

    @property
    def home(self) -> crossbuf.Device:
        return self._session.home

    @property
    def native(self) -> Any:
        """The home's own object, for reading until the frame is closed.

        A NumPy array keeps the frame from being dropped. With any other home, keep the frame yourself.
        """
        with self._session.use():
            native = self._hold.native()
        if isinstance(native, np.ndarray):
            # The interface turns a record's padding into fields.
            return np.asarray(_ArrayBase(native, self)).view(native.dtype)
        return native

    @property
    def closed(self) -> bool:
        return self._hold.ended or self._session.closed

    def read(
        self,
        out: Any = None,
        *,
        device: Any = None,
        dtype: DTypeLike | None = None,
        flip: bool = False,
        channels: Literal["first", "last"] | None = None,
        region: Any = None,
        field: str | None = None,
        value_range: tuple[float, float] | None = None,
        stream: object = None,
        **options: Any,
    ) -> Any:
        """Copy the contents out, with the options of a resource's `read` but for `wait` and `signal`."""
        if "wait" in options or "signal" in options:
            raise TypeError("A feed orders its own frames, and takes no wait= or signal=.")
        with self._as_resource() as resource:
            return resource.read(
                out,
                device=self._device(device),
                dtype=dtype,
                flip=flip,
                channels=channels,
                region=region,
                field=field,
                value_range=value_range,
                stream=stream,
                **options,
            )

    @contextmanager
    def access(
        self,
        device: Any,
        mode: Literal["read"] = "read",
        *,
        stream: object = None,
        raw: bool = False,
        like: Any = None,
    ) -> Iterator[Any]:
        """Lend the frame to `device`, as a resource's `access` does, for reading."""
        if mode != "read":
            raise ValueError(f'A frame is read-only: its mode is "read", not {mode!r}.')
        device = self._device(device)
        with (
            self._as_resource() as resource,
            resource.access(device, mode, stream=stream, raw=raw, like=like) as lent,
        ):
            yield lent

    @contextmanager
    def _as_resource(self) -> Iterator[Resource]:
        """The resource behind the frame, for reading."""
        with self._session.use(), self._hold.away() as resource:
            yield resource

    def _device(self, spec: Any) -> Any:
        """The resource may live on a queue of its own, which the name of the home's API would mean."""
        return self.home if isinstance(spec, str) and spec == self.home.api else spec

    def close(self) -> None:
        """Let the publisher reuse its memory, once the device has read it. Closing twice is harmless."""
        if self._session.owner.here and not self._hold.ended:
            with suppress(Closed), self._session.use() as reception:
                reception.holds.end(self._hold)

    def _close_when_free(self) -> None:
        """Inside its own `access` block a frame stays open, until it is closed or dropped."""
        if not self._hold.lent:
            self.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError("A crossbuf.Frame cannot be copied or pickled. `read` gives its contents.")

    def __repr__(self) -> str:
        return f"<crossbuf.Frame {self.index} {self.shape} {self.dtype}{', closed' * self.closed}>"

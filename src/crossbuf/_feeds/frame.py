"""A frame, while a subscriber holds it."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Literal, NoReturn, Self

import numpy as np
from numpy.typing import DTypeLike

import crossbuf

from .board import Notice
from .forking import Owner
from .routes import Resource


class Hold:
    """Kept apart from the frame, so that it can be ended after that has been collected."""

    def __init__(self, resource: Resource, unlock: Callable[[], None]) -> None:
        self.resource = resource
        self.owner = Owner()
        self.ended = False
        self.lent = False
        self._unlock = unlock
        # A resource that is shared by handle is its home's only inside a block.
        self._at_home = ExitStack()
        self._native: Any = None

    def _check(self) -> None:
        self.owner.check()
        if self.ended:
            raise crossbuf.StateError("The frame is closed.")
        if self.lent:
            raise crossbuf.StateError("The frame is inside an `access` block.")

    def native(self) -> Any:
        self._check()
        if self._native is None:
            self._native = self._at_home.enter_context(self.resource.access(self.resource.home, "read"))
        return self._native

    def _leave_home(self) -> bool:
        was_there, self._native = self._native is not None, None
        self._at_home.close()
        return was_there

    @contextmanager
    def away(self) -> Iterator[Resource]:
        self._check()
        was_at_home = self._leave_home()
        self.lent = True
        try:
            yield self.resource
        finally:
            self.lent = False
            if was_at_home:
                self.native()

    def end(self) -> None:
        if self.owner.here and not self.ended:
            self._check()
            # This waits for the home's work on the frame.
            self._leave_home()
            self.ended = True
            self._unlock()


class _ArrayBase:
    """The base of a frame's NumPy array and of its views, through which they keep the frame alive."""

    def __init__(self, array: np.ndarray[Any, Any], frame: "Frame") -> None:
        self.__array_interface__ = array.__array_interface__
        self._kept = array, frame


class Frame:
    """A read-only resource from a feed. It does not change until it is closed, or dropped."""

    def __init__(self, hold: Hold, notice: Notice) -> None:
        self._hold = hold
        self._notice = notice

    @property
    def index(self) -> int:
        """How many frames the feed had before this one."""
        return self._notice.frame

    @property
    def time(self) -> float:
        """When it was published, as `time.time()` counts."""
        return self._notice.time

    @property
    def kind(self) -> Literal["image", "buffer"]:
        return "image" if isinstance(self._hold.resource, crossbuf.Image) else "buffer"

    @property
    def shape(self) -> tuple[int, ...]:
        return self._hold.resource.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._hold.resource.dtype

    @property
    def nbytes(self) -> int:
        return self._hold.resource.nbytes

    @property
    def normalized(self) -> bool:
        """As for an image; `False` for a buffer."""
        return getattr(self._hold.resource, "normalized", False)

    @property
    def home(self) -> crossbuf.Device:
        return self._hold.resource.home

    @property
    def native(self) -> Any:
        """The home's own object, for reading until the frame is closed.

        A NumPy array keeps the frame from being dropped. With any other home, keep the frame yourself.
        """
        native = self._hold.native()
        if isinstance(native, np.ndarray):
            # The interface turns a record's padding into fields.
            return np.asarray(_ArrayBase(native, self)).view(native.dtype)
        return native

    @property
    def closed(self) -> bool:
        return self._hold.ended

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
    ) -> Any:
        """Copy the contents out, as a resource's `read` does."""
        with self._hold.away() as resource:
            return resource.read(
                out,
                device=device,
                dtype=dtype,
                flip=flip,
                channels=channels,
                region=region,
                field=field,
                value_range=value_range,
                stream=stream,
            )

    @contextmanager
    def access(
        self, device: Any, mode: Literal["read"] = "read", *, stream: object = None, raw: bool = False
    ) -> Iterator[Any]:
        """Lend the frame to `device`, as a resource's `access` does, for reading."""
        if mode != "read":
            raise ValueError(f'A frame is read-only: its mode is "read", not {mode!r}.')
        with self._hold.away() as resource, resource.access(device, mode, stream=stream, raw=raw) as lent:
            yield lent

    def close(self) -> None:
        """Wait for work on the frame, and let the publisher reuse its memory. Closing twice is harmless."""
        self._hold.end()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError("A crossbuf.Frame cannot be copied or pickled. `read` gives its contents.")

    def __repr__(self) -> str:
        return f"<crossbuf.Frame {self.index} {self.shape} {self.dtype}{', closed' * self.closed}>"

"""What the conformance suite needs from each API. `table.py` lists the parties."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack

import numpy as np

# Every resource that a party touches is RGBA8, or as many bytes. Its rows are not a power of two long.
SHAPE = (6, 10, 4)


def pattern(seed: int, shape=SHAPE) -> np.ndarray:
    return np.random.default_rng(seed).integers(1, 256, shape, np.uint8)


class Party(ABC):
    """One queue of one API, which moves bytes without crossbuf.

    A party waits only in `download`, and only for its own queue, so it hides no missing wait.
    """

    # Names this party's queue to crossbuf.
    spec: object
    # Multiplies the time that each `copy` takes.
    slowness = 1

    def __init__(self, cleanup: ExitStack) -> None:
        self.cleanup = cleanup

    @abstractmethod
    def new(self, data: np.ndarray, like=None):
        """An object of the party's own that holds `data`, and that `copy` can pair with `like`."""

    @abstractmethod
    def copy(self, source, target, shape) -> None:
        """Queue slow work that copies one native object to another."""

    @abstractmethod
    def download(self, own, shape) -> np.ndarray:
        """The bytes of an object from `new`."""

    def adoptable(self, kind: str):
        """A zeroed object of one of the row's `adopts` kinds, for `crossbuf.share`."""
        raise NotImplementedError(kind)

    def stalled(self) -> AbstractContextManager[None]:
        """A block during which the queue finishes nothing."""
        raise NotImplementedError

    def fill(self, native, data: np.ndarray) -> None:
        """Queue a write, and leave it running."""
        self.copy(self.new(data, native), native, data.shape)

    def start_reading(self, native, shape=SHAPE) -> Callable[[], np.ndarray]:
        """Queue a read, and return what waits for its result."""
        own = self.new(np.zeros(shape, np.uint8), native)
        self.copy(native, own, shape)
        return lambda: self.download(own, shape)

    def read(self, native, shape=SHAPE) -> np.ndarray:
        return self.start_reading(native, shape)()

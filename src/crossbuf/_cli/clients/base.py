"""The interface of a client, and the work that every one of them can queue."""

import time
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

import crossbuf

Host = NDArray[Any]

# Odd sides show a wrong row pitch.
HEIGHT, WIDTH = 61, 67
SHAPE = (HEIGHT, WIDTH, 4)
MULTIPLIER = 2654435761
BUSY_SECONDS = 0.02
_MOST_ROUNDS = 1 << 24

# C and GLSL: `pattern`'s word number `index`, slowly. No compiler knows that a xorshift never gives 0.
SLOW_WORD = f"""
    uint state = index + 1u;
    for (uint turn = 0u; turn < rounds; turn++) {{
        state ^= state << 13; state ^= state >> 17; state ^= state << 5;
    }}
    uint word = (index + seed) * {MULTIPLIER}u + (state == 0u ? 1u : 0u);
"""


def pattern(seed: int, shape: tuple[int, ...] = SHAPE) -> Host:
    """Bytes in which every word depends on its place and on the seed."""
    words = np.arange(seed, seed + np.prod(shape) // 4, dtype=np.uint32)
    words *= np.uint32(MULTIPLIER)
    return words.view(np.uint8).reshape(shape)


class BaseClient(ABC):
    """`native` is a resource's `native`, what a block yields, or the result of `array` or `texture`."""

    def __init__(self, device: crossbuf.Device) -> None:
        self.device = device

    @abstractmethod
    def upload(self, native: Any, data: Host) -> None:
        """Fill `native`, after earlier work. `data` is free again on return."""

    @abstractmethod
    def download(self, native: Any, out: Host) -> None:
        """Fill `out`, after this device's earlier work and no other's."""

    @abstractmethod
    def start_fill(self, native: Any, seed: int, rounds: int) -> bool:
        """Queue work that writes `pattern(seed)` after `rounds` of delay. Return whether it is unfinished."""

    @abstractmethod
    def finish(self) -> None:
        """Wait for the device's work."""

    def array(self, data: Host) -> AbstractContextManager[Any]:
        """A copy of `data` as the API's users would hold it, if it `has_arrays`."""
        raise crossbuf.Unsupported(f"{self.device.api} has no arrays.")

    def texture(self) -> AbstractContextManager[Any]:
        """An RGBA8 image of `SHAPE` that a graphics program made for itself, as `share` takes it."""
        raise crossbuf.Unsupported(f"{self.device.api} has no textures.")

    @property
    def has_arrays(self) -> bool:
        return self.device._context.converter is not None

    def staging(self, nbytes: int) -> Host | None:
        """Host memory that the device copies especially fast, if it has such a kind."""
        return self.device._context.allocate_staging(nbytes)

    def fetch(self, native: Any, like: Host) -> Host:
        out = np.zeros_like(like)
        self.download(native, out)
        return out

    @cached_property
    def slow_rounds(self) -> int:
        """Enough for a fill to outlast a hand-over that does not wait for it."""
        with crossbuf.buffer(SHAPE, "uint8", home=self.device) as scratch:

            def seconds(rounds: int) -> float:
                start = time.perf_counter()
                self.start_fill(scratch.native, 0, rounds)
                self.finish()
                return time.perf_counter() - start

            rounds = 256
            # The better of two, since a first run compiles, and any run may be interrupted.
            while rounds < _MOST_ROUNDS and min(seconds(rounds), seconds(rounds)) < BUSY_SECONDS:
                rounds *= 2
        return rounds

"""The measurements, which run in the worker."""

import re
import statistics
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

import crossbuf

from ..._core.hostmem import zeroed_pages
from ..clients import client_for
from ..clients.base import BaseClient, Host, pattern
from ..machine import Case, Record
from ..worker import Mismatch

Work = Callable[[], None]

KIB, MIB = 1 << 10, 1 << 20
FRAME_4K = 3840 * 2160 * 4
_MEMORY_STATUS = Path("/proc/self/smaps_rollup")


class Effort(NamedTuple):
    sizes: tuple[int, ...]
    batches: int
    batch_seconds: float
    memory_size: int
    hand_overs: int


FULL = Effort((KIB, 64 * KIB, MIB, FRAME_4K, 256 * MIB), 11, 0.03, 64 * MIB, 10_000)
QUICK = Effort((KIB, MIB), 3, 0.002, 4 * MIB, 100)


def _seconds_each(work: Work, repeats: int) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        work()
    return (time.perf_counter() - start) / repeats


def alternate(contenders: Mapping[str, Work], effort: Effort) -> Record:
    """Seconds a call: the median and quartiles of batches that take turns, so that noise hits all alike."""
    repeats = {}
    for name, work in contenders.items():
        warm = min(_seconds_each(work, 1) for _ in range(3))
        repeats[name] = max(1, round(effort.batch_seconds / warm))
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(effort.batches):
        for name, work in contenders.items():
            samples[name].append(_seconds_each(work, repeats[name]))
    return {
        name: dict(zip(("q1", "median", "q3"), statistics.quantiles(times, method="inclusive"), strict=True))
        for name, times in samples.items()
    }


def _verify(case: Case, native: object, expected: Host, what: str) -> None:
    if not np.array_equal(client_for(case.devices()[0]).fetch(native, expected), expected):
        raise Mismatch(f"the {what} delivered the wrong bytes")


@contextmanager
def _hand_over(case: Case, size: int) -> Iterator[Work]:
    """The guest's bytes reach the home through a block, timed until the home can use them."""
    home, guest = map(client_for, case.devices())
    with case.resource((size,)) as resource:

        def work() -> None:
            with resource.access(guest.device, "overwrite"):
                pass
            home.finish()

        def deliver(seed: int) -> None:
            data = pattern(seed, (size,))
            with resource.access(guest.device, "overwrite") as lent:
                guest.upload(lent, data)
            _verify(case, resource.native, data, "hand-over")

        deliver(1)
        yield work
        deliver(2)


def _staging(size: int, *clients: BaseClient) -> Host:
    offers = (client.staging(size) for client in clients)
    return next((offer for offer in offers if offer is not None), zeroed_pages(size))[:size]


@contextmanager
def _round_trip(case: Case, size: int) -> Iterator[Work]:
    """The same by hand, at its best: a download and an upload through one reused, pinned buffer."""
    home, guest = map(client_for, case.devices())
    with (
        crossbuf.buffer(size, "uint8", home=guest.device) as source,
        crossbuf.buffer(size, "uint8", home=home.device) as target,
    ):
        from_native, to_native = source.native, target.native
        on_host = guest.device._context.is_host
        staging = from_native if on_host else _staging(size, home, guest)

        def work() -> None:
            if not on_host:
                guest.download(from_native, staging)
            home.upload(to_native, staging)
            home.finish()

        # Pages that were never written would all be one, and would copy too fast.
        guest.upload(from_native, pattern(1, (size,)))
        yield work
        data = pattern(2, (size,))
        guest.upload(from_native, data)
        work()
        _verify(case, to_native, data, "round trip")


def _compare(effort: Effort, **contenders: AbstractContextManager[Work]) -> Record:
    with ExitStack() as stack:
        return alternate({name: stack.enter_context(work) for name, work in contenders.items()}, effort)


def against_round_trip(case: Case, effort: Effort, size: int) -> Record:
    times = _compare(effort, hand_over=_hand_over(case, size), round_trip=_round_trip(case, size))
    return {"bytes": size, "speedup": times["round_trip"]["median"] / times["hand_over"]["median"]} | times


def scaling(case: Case, effort: Effort) -> Record:
    small, large = effort.sizes[0], effort.sizes[-1]
    times = _compare(effort, small=_hand_over(case, small), large=_hand_over(case, large))
    ratio = times["large"]["median"] / times["small"]["median"]
    return {"small_bytes": small, "large_bytes": large, "ratio": ratio} | times


def _resident() -> int:
    """Bytes, not counting files. Pages that two APIs each map count once."""
    sizes = re.findall(r"^Pss_(?:Anon|Shmem): +(\d+) kB", _MEMORY_STATUS.read_text(), re.MULTILINE)
    if not sizes:
        raise crossbuf.Unsupported(f"this kernel's {_MEMORY_STATUS} does not give memory by kind")
    return sum(map(int, sizes)) * KIB


def memory(case: Case, effort: Effort) -> Record:
    """The host memory that a resource takes once both sides have filled it, and that hand-overs add."""
    if not _MEMORY_STATUS.exists():
        raise crossbuf.Unsupported("this system has no /proc to measure memory by")
    home, guest = map(client_for, case.devices())
    data = pattern(1, (effort.memory_size,))

    @contextmanager
    def filled() -> Iterator[crossbuf.Buffer | crossbuf.Image]:
        with case.resource(data.shape) as resource:
            home.upload(resource.native, data)
            with resource.access(guest.device) as lent:
                guest.upload(lent, data)
            home.finish()
            yield resource

    # A first resource pays for the drivers' set-up and the clients' own staging buffers.
    with filled():
        before = _resident()
        with filled() as resource:
            taken = _resident() - before
            for _ in range(effort.hand_overs):
                with resource.access(guest.device):
                    pass
            home.finish()
            growth = _resident() - before - taken
    return {"bytes": data.nbytes, "taken": taken, "hand_overs": effort.hand_overs, "growth": growth}

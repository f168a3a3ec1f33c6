"""Feeds in shared host memory: what publishing costs, and how soon a frame arrives."""

import secrets
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

import crossbuf

from ..clients.base import Host, pattern
from ..machine import Record, api_of
from .children import SPAWN, children
from .feed_stalls import STATES, behind_a_kernel, dropped, latest_while
from .measure import (
    Benchmark,
    Effort,
    Frame,
    Goal,
    Machine,
    Work,
    compare,
    descriptors,
    expect,
    resident,
    size_text,
    take_turns,
)

GROUP = "Feeds"
_SMALL = Frame(128, 128)
_CROWD = 8
_FRAMES_IN_A_SAMPLE = 7


def benchmarks(machine: Machine, effort: Effort) -> Iterator[Benchmark]:
    if machine.pairs:
        usual, large = effort.frames
        work = f"Publish {large}, filling aside, beside {size_text(_SMALL.nbytes)}"
        yield Benchmark("feed/size", GROUP, work, _size, Goal(1.5))
        work = f"Write {usual}, until another process has it"
        yield Benchmark("feed/arrival", GROUP, work, _arrival, Goal(20, faster=True))
        yield Benchmark("feed/crowd", GROUP, f"Write {usual} to {_CROWD} subscribers", _crowd, Goal(1.5))
        if opencl := next((case.guest for case in machine.pairs if api_of(case.guest) == "opencl"), None):
            work = "Write from OpenCL behind a long kernel, beside that kernel"
            yield Benchmark("feed/enqueue", GROUP, work, partial(behind_a_kernel, opencl), Goal(0.1))
        for state, words in STATES.items():
            work = f"`latest` at the 99th percentile while the publisher {words}, beside an idle one"
            yield Benchmark(f"feed/latest/{state}", GROUP, work, partial(latest_while, state), Goal(3))
        for what, gauge, unit, goal in (
            ("memory", resident, "bytes", Goal(1.02)),
            ("descriptors", descriptors, "count", Goal(1)),
        ):
            work = f"The process's {what} after {effort.many:,} dropped subscribers, with the collector off"
            measure = partial(dropped, gauge, unit)
            yield Benchmark(f"feed/dropped/{what}", GROUP, work, measure, goal, fresh=unit == "bytes")


def _publish(frame: Frame) -> "crossbuf.Publisher":
    return crossbuf.publish(f"bench {secrets.token_hex(8)}", frame.shape, "uint8")


def _check(pipes: list[Any], expected: Host, who: str) -> None:
    for pipe in pipes:
        expect(np.frombuffer(pipe.recv_bytes(), np.uint8), expected.ravel(), who)


def _report(pipe: Any, pixels: Host, timed_there: bool) -> None:
    """A frame that starts with 0 is the last, and goes back whole, to be checked."""
    if not pixels[0, 0, 0]:
        pipe.send_bytes(pixels.tobytes())
    elif timed_there:
        pipe.send(time.perf_counter())


def _follow_feed(pipe: Any, name: str, timed_there: bool) -> None:
    with crossbuf.subscribe(name) as feed:
        pipe.send_bytes(b"")
        for frame in feed:
            _report(pipe, frame.native, timed_there)


def _follow_queue(pipe: Any, queue: Any) -> None:
    pipe.send_bytes(b"")
    while True:
        _report(pipe, queue.get(), timed_there=True)


def _pixels(frame: Frame, *, last: bool) -> Host:
    pixels = pattern(1 + last, frame.shape)
    pixels[0, 0, 0] = not last
    return pixels


@contextmanager
def _empty_blocks(frame: Frame) -> Iterator[Work]:
    with _publish(frame) as feed, crossbuf.subscribe(feed.name) as subscriber:

        def work() -> None:
            with feed.access("cpu", "overwrite"):
                pass

        yield work
        with feed.access("cpu", "overwrite") as array:
            array[...] = pixels = _pixels(frame, last=True)
        expect(subscriber.next(0).read(), pixels, "the feed")


def _delay(send: Work, pipe: Any) -> float:
    """From the start of `send` until the other process, which has the same clock, holds the frame."""
    delays: list[float] = []
    for _ in range(_FRAMES_IN_A_SAMPLE):
        start = time.perf_counter()
        send()
        delays.append(pipe.recv() - start)
    return float(statistics.median(delays))


@contextmanager
def _writes(frame: Frame, subscribers: int, *, timed_there: bool) -> Iterator[Any]:
    last = _pixels(frame, last=True)
    with _publish(frame) as feed, children(subscribers, _follow_feed, feed.name, timed_there) as pipes:
        write = partial(feed.write, _pixels(frame, last=False))
        yield partial(_delay, write, pipes[0]) if timed_there else write
        feed.write(last)
        _check(pipes, last, "the feed")


@contextmanager
def _puts(frame: Frame) -> Iterator[Callable[[], float]]:
    last, queue = _pixels(frame, last=True), SPAWN.Queue()
    with children(1, _follow_queue, queue) as pipes:
        yield partial(_delay, partial(queue.put, _pixels(frame, last=False)), pipes[0])
        queue.put(last)
        _check(pipes, last, "the queue")


def _size(effort: Effort) -> Record:
    small = size_text(_SMALL.nbytes)
    return compare(effort, {"crossbuf": _empty_blocks(effort.frames[1]), small: _empty_blocks(_SMALL)})


def _arrival(effort: Effort) -> Record:
    frame = effort.frames[0]
    with _writes(frame, 1, timed_there=True) as feed, _puts(frame) as queue:
        return take_turns({"crossbuf": feed, "multiprocessing.Queue": queue}, effort.batches)


def _crowd(effort: Effort) -> Record:
    crowded, alone = (_writes(effort.frames[0], count, timed_there=False) for count in (_CROWD, 0))
    return compare(effort, {"crossbuf": crowded, "no subscribers": alone})

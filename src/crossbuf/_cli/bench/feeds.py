"""Feeds in shared host memory: what publishing costs, and how soon a frame arrives."""

import multiprocessing
import secrets
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

import crossbuf

from ..clients.base import Host, pattern
from ..machine import Record
from .measure import Benchmark, Effort, Frame, Goal, Machine, Work, compare, expect, size_text

GROUP = "Feeds"
_SMALL = Frame(128, 128)
_CROWD = 8
_SPAWN = multiprocessing.get_context("spawn")


def benchmarks(machine: Machine, effort: Effort) -> Iterator[Benchmark]:
    if machine.pairs:
        usual, large = effort.frames
        work = f"Publish {large}, filling aside, beside {size_text(_SMALL.nbytes)}"
        yield Benchmark("feed/size", GROUP, work, _size, Goal(1.5))
        work = f"Write {usual}, until another process has it"
        yield Benchmark("feed/arrival", GROUP, work, _arrival, Goal(20, faster=True))
        yield Benchmark("feed/crowd", GROUP, f"Write {usual} to {_CROWD} subscribers", _crowd, Goal(1.5))


def _publish(frame: Frame) -> "crossbuf.Publisher":
    return crossbuf.publish(f"bench {secrets.token_hex(8)}", frame.shape, "uint8")


@contextmanager
def _children(count: int, function: Callable[..., None], *arguments: object) -> Iterator[list[Any]]:
    """Pipes to processes that have said that they are ready."""
    with ExitStack() as stack:
        pipes = []
        for _ in range(count):
            ours, theirs = _SPAWN.Pipe()
            process = _SPAWN.Process(target=function, args=(theirs, *arguments), daemon=True)
            with theirs:
                process.start()
            stack.callback(process.join)
            stack.callback(process.kill)
            pipes.append(stack.enter_context(ours))
        for pipe in pipes:
            pipe.recv_bytes()
        yield pipes


def _check(pipes: list[Any], expected: Host, who: str) -> None:
    for pipe in pipes:
        expect(np.frombuffer(pipe.recv_bytes(), np.uint8), expected.ravel(), who)


def _report(pipe: Any, pixels: Host, acknowledge: bool) -> None:
    """A frame that starts with 0 is the last, and goes back whole, to be checked."""
    if not pixels[0, 0, 0]:
        pipe.send_bytes(pixels.tobytes())
    elif acknowledge:
        pipe.send_bytes(b"")


def _follow_feed(pipe: Any, name: str, acknowledge: bool) -> None:
    with crossbuf.subscribe(name) as feed:
        pipe.send_bytes(b"")
        for frame in feed:
            _report(pipe, frame.native, acknowledge)


def _follow_queue(pipe: Any, queue: Any) -> None:
    pipe.send_bytes(b"")
    while True:
        _report(pipe, queue.get(), acknowledge=True)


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


@contextmanager
def _writes(frame: Frame, subscribers: int, *, acknowledged: bool) -> Iterator[Work]:
    pixels, last = _pixels(frame, last=False), _pixels(frame, last=True)
    with _publish(frame) as feed, _children(subscribers, _follow_feed, feed.name, acknowledged) as pipes:

        def work() -> None:
            feed.write(pixels)
            if acknowledged:
                pipes[0].recv_bytes()

        yield work
        feed.write(last)
        _check(pipes, last, "the feed")


@contextmanager
def _puts(frame: Frame) -> Iterator[Work]:
    pixels, last, queue = _pixels(frame, last=False), _pixels(frame, last=True), _SPAWN.Queue()
    with _children(1, _follow_queue, queue) as pipes:

        def work() -> None:
            queue.put(pixels)
            pipes[0].recv_bytes()

        yield work
        queue.put(last)
        _check(pipes, last, "the queue")


def _size(effort: Effort) -> Record:
    small = size_text(_SMALL.nbytes)
    return compare(effort, {"crossbuf": _empty_blocks(effort.frames[1]), small: _empty_blocks(_SMALL)})


def _arrival(effort: Effort) -> Record:
    frame = effort.frames[0]
    feed = _writes(frame, 1, acknowledged=True)
    return compare(effort, {"crossbuf": feed, "multiprocessing.Queue": _puts(frame)})


def _crowd(effort: Effort) -> Record:
    crowded, alone = (_writes(effort.frames[0], count, acknowledged=False) for count in (_CROWD, 0))
    return compare(effort, {"crossbuf": crowded, "no subscribers": alone})

"""Whether a device or the other end holds a feed up, and whether dropped subscribers linger."""

import ctypes
import gc
import itertools
import os
import secrets
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import numpy as np

import crossbuf

from ..clients.base import pattern
from ..machine import Record
from .children import children
from .measure import Effort, expect, figures, seconds_each, take_turns

STATES = {"stopped": "is stopped", "resizing": "resizes 60 times a second", "busy": "holds the GIL"}
_KERNEL_SECONDS = 0.05
_SPIN = """
kernel void spin(global uchar *pixels, int turns) {
    volatile uint noise = 1;
    for (int i = 0; i < turns; i++) noise = noise * 3 + 2;
    pixels[0] = 0;
}
"""


def _new_name() -> str:
    return f"bench {secrets.token_hex(8)}"


def behind_a_kernel(spec: str, effort: Effort) -> Record:
    import pyopencl as cl
    import pyopencl.array

    queue, pixels = crossbuf.device(spec).native, pattern(1, effort.frames[0].shape)
    array, spin = pyopencl.array.to_device(queue, pixels), cl.Program(queue.context, _SPIN).build().spin
    pixels[0, 0, 0], turns = 0, 100_000

    def launch() -> Any:
        return spin(queue, (1,), (1,), array.data, np.int32(turns))

    def kernel() -> float:
        return seconds_each(lambda: launch().wait())

    def publish() -> float:
        launch()
        seconds = seconds_each(partial(feed.write, array))
        with subscriber.next(60) as frame:
            expect(frame.native, pixels, "the feed")
        return seconds

    with crossbuf.publish(_new_name(), pixels.shape, "uint8", home=queue) as feed:
        subscriber = crossbuf.subscribe(feed.name)
        with subscriber:
            for _ in range(3):
                publish()
                turns = min(round(turns * _KERNEL_SECONDS / kernel()), 2**31 - 1)
            return take_turns({"crossbuf": publish, "the kernel": kernel}, effort.batches)


def _publish_and_be(pipe: Any, name: str, state: str) -> None:
    """Once it has a subscriber, it changes its shape, so that this has to ask it for memory."""
    with crossbuf.publish(name) as feed:
        feed.write(np.zeros(1000))
        pipe.send_bytes(b"")
        pipe.recv_bytes()
        if state != "idle":
            feed.write(np.ones(1001))
        pipe.send(os.getpid())
        for count in itertools.count(2):
            if state == "busy":
                _hold_the_gil(seconds=5)
            if pipe.poll(1 / 60 if state == "resizing" else 0 if state == "busy" else None):
                return
            if state == "resizing":
                feed.write(np.full(1000 + count, count))


def _hold_the_gil(seconds: int) -> None:
    if sys.platform == "win32":
        ctypes.PyDLL("kernel32").Sleep(1000 * seconds)
    else:
        ctypes.PyDLL(None).sleep(seconds)


@contextmanager
def _polling(state: str, seconds: float) -> Iterator[Callable[[], float]]:
    def percentile() -> float:
        times: list[float] = []
        end = time.perf_counter() + seconds
        while (start := time.perf_counter()) < end or not times:
            subscriber.latest()
            times.append(time.perf_counter() - start)
        return float(np.percentile(times, 99))

    name = _new_name()
    with children(1, _publish_and_be, name, state) as (pipe,), crossbuf.subscribe(name) as subscriber:
        subscriber.latest()
        pipe.send_bytes(b"")
        process = pipe.recv()
        if state == "stopped":
            if sys.platform == "win32":
                raise crossbuf.Unsupported("Windows has no signal that stops a process")
            os.kill(process, signal.SIGSTOP)
        time.sleep(0.05)
        yield percentile
        frame = subscriber.latest()
        assert frame is not None
        expect(frame.read(), np.full(1000 + frame.index, frame.index), "the feed")


def latest_while(state: str, effort: Effort) -> Record:
    with ExitStack() as stack:
        polls = [stack.enter_context(_polling(each, 5 * effort.batch_seconds)) for each in (state, "idle")]
        return take_turns({"crossbuf": polls[0], "an idle publisher": polls[1]}, effort.batches)


def dropped(gauge: Callable[[], int], unit: str, effort: Effort) -> Record:
    pixels = pattern(1, (16, 16, 4))

    def gauge_after(rounds: int) -> int:
        for _ in range(rounds):
            expect(crossbuf.subscribe(feed.name).next().read(), pixels, "the feed")
        # The publisher's threads see the last ones go, and the next call frees what they left.
        time.sleep(0.1)
        crossbuf.stats()
        return gauge()

    with crossbuf.publish(_new_name(), pixels.shape, "uint8") as feed, ExitStack() as stack:
        feed.write(pixels)
        gc.disable()
        stack.callback(gc.enable)
        before = gauge_after(effort.many // 10)
        return figures({"crossbuf": [gauge_after(effort.many)], "before": [before]}, unit)

"""Host waits that time out and that Ctrl-C interrupts."""

import os
import time
from collections.abc import Callable
from contextlib import suppress

from .errors import WaitTimeout

DEFAULT_TIMEOUT = 60.0
# How long one blocking driver call may last, so that Python gets to see signals.
SLICE_NANOSECONDS = 50_000_000
_SPIN_SECONDS = 300e-6

_yield_processor: Callable[[], None] = getattr(os, "sched_yield", lambda: time.sleep(0))


def _timeout() -> float:
    text = os.environ.get("CROSSBUF_TIMEOUT") or DEFAULT_TIMEOUT
    with suppress(ValueError):
        if float(text) > 0:
            return float(text)
    raise ValueError(f"CROSSBUF_TIMEOUT is a positive number of seconds, not {text!r}.")


def wait_until(done: Callable[[], bool], device: object) -> None:
    """Poll `done`. Sleeps grow with the time waited, so they add about 3% to it."""
    start = time.monotonic()
    while not done():
        waited = time.monotonic() - start
        if waited < _SPIN_SECONDS:
            _yield_processor()
        elif waited > (limit := _timeout()):
            raise WaitTimeout(
                f"{device} did not finish its work in {limit:g} s. If it is only slow, set "
                "CROSSBUF_TIMEOUT to more seconds, or to inf."
            )
        else:
            time.sleep(min(waited / 32, 0.005))

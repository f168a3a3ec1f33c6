"""A hand-over is refused while one of its queues captures a graph, which it would join or spoil."""

from functools import partial

from .._core.protocol import Context, Step
from .share import Turn


def capture_checks(home: Context, guest: Context, turn: Turn) -> list[Step]:
    """One driver query for each CUDA or HIP stream of the turn, and no step for any other API."""
    ends = dict.fromkeys([(home, turn.home_queue), (guest, turn.queue)])
    return [partial(context.refuse_capture, queue) for context, queue in ends if context.captures_graphs]

"""The one definition of how many Python calls something makes."""

import gc
import sys
from collections import Counter
from pathlib import Path
from types import FrameType

from crossbuf._core.waiting import wait_until

_TESTS = str(Path(__file__).parents[1])


def python_calls(perform) -> Counter[str]:
    """The Python frames that `perform()` enters or resumes, by function, but for the tests' own.

    Frames of other packages count too, such as those of `enum` when a binding returns one. A host wait
    counts with one poll, since how many it takes is up to the device.
    """
    counts: Counter[str] = Counter()

    waits: dict[FrameType, FrameType] = {}

    def repeats_a_poll(frame):
        while (caller := frame.f_back) is not None:
            if caller.f_code is wait_until.__code__:
                return waits.setdefault(caller, frame) is not frame
            frame = caller
        return False

    def note(frame, event, _):
        if event == "call" and not frame.f_code.co_filename.startswith(_TESTS) and not repeats_a_poll(frame):
            counts[frame.f_code.co_qualname] += 1

    # A collection could run other objects' finalizers.
    collecting = gc.isenabled()
    gc.disable()
    sys.setprofile(note)
    try:
        perform()
    finally:
        sys.setprofile(None)
        if collecting:
            gc.enable()
    return counts

"""Who is using a resource.

Ctrl-C can strike between any two lines, so a lock will not do: nobody could tell afterwards whether it
had been taken. A claim is instead a new list, and taking the resource records it in one step. Releasing
does nothing unless that claim is the holder, so it is tried at the end of a `try` and again in its `except`.

That leaves the moment when `__exit__` is called and has not begun. A block's claim holds a weak
reference to it, by which the next call tells that it will never end.
"""

import sys
from traceback import walk_tb
from typing import Any
from weakref import ref

Claim = list[ref[Any]]


def seize(claim: Claim) -> bool:
    """Whether `claim` is that of a block whose end was cut short. Only one caller is told so."""
    try:
        block = claim[0]()
        return (block is None or _interrupted(block)) and bool(claim.pop())
    except IndexError:
        return False


def _interrupted(block: Any) -> bool:
    """Whether it is a traceback that keeps the block alive, by the frame of its `__exit__`."""
    code = type(block).__exit__.__code__
    for error in (sys.exception(), getattr(sys, "last_value", None)):
        while error is not None:
            for frame, _ in walk_tb(error.__traceback__):
                if frame.f_code is code and frame.f_locals.get("self") is block:
                    return True
            error = error.__context__
    return False

"""A forked child gives up its copies of a feed's descriptors, which would keep a dead parent's feed alive."""

import os
import weakref
from typing import Protocol

import crossbuf


class _Inherited(Protocol):
    def close(self) -> None:
        """Close this process's copy, in a way that the parent does not notice."""


_open: "weakref.WeakSet[_Inherited]" = weakref.WeakSet()
close_in_children = _open.add
_forks = 0


class Owner:
    """The process that made an object."""

    def __init__(self) -> None:
        self._forks = _forks

    @property
    def here(self) -> bool:
        return self._forks == _forks

    def check(self) -> None:
        if self._forks != _forks:
            raise crossbuf.StateError(
                "The feed belongs to the process that this one was forked from. Open one in this process."
            )


def _after_fork() -> None:
    global _forks
    _forks += 1
    for inherited in list(_open):
        inherited.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)

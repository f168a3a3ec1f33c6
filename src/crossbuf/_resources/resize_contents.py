"""`resize(keep=True)`: carries over the elements whose indices the new shape has too."""

import numpy as np

from .._core.context import Queue
from .._core.layout import Box, Layout
from .._core.memory import Memory


def check_ranks(old: Layout, new: Layout) -> None:
    if len(old.shape) != len(new.shape):
        raise ValueError(f"keep=True keeps each element's indices, so {old.shape} cannot become {new.shape}.")


def keep_contents(old: Memory, new: Memory, queue: Queue) -> None:
    """Both are of one context. The copy is only queued, and closing either resource waits for it."""
    context, before, after = old.context, old.layout, new.layout
    if not (before.nbytes and after.nbytes):
        return
    if old.image and new.image:
        copies = context.copies_to_images(old) and context.copies_to_images(new)
        on_device = copies and (before.channels, old.padded) == (after.channels, new.padded)
    else:
        on_device = before.shape[1:] == after.shape[1:]
    if on_device:
        context.copy(old, new, Box(0, 0, 0, *map(min, before.whole[3:], after.whole[3:])), queue)
    else:
        _copy_on_host(old, new, queue)


def _copy_on_host(old: Memory, new: Memory, queue: Queue) -> None:
    before, after = old.layout, new.layout
    source, target = np.empty(before.nbytes, np.uint8), np.zeros(after.nbytes, np.uint8)
    old.download(before.rows(source, before.whole), before.whole, queue)
    common = tuple(map(slice, map(min, before.shape, after.shape)))
    element = np.dtype((np.void, before.dtype.itemsize))
    target.view(element).reshape(after.shape)[common] = source.view(element).reshape(before.shape)[common]
    new.upload(after.rows(target, after.whole), after.whole, queue)

"""Small `write` calls. Nothing waits for the device, so a figure is the cost of the call itself."""

from contextlib import contextmanager

import moderngl
import numpy as np

import crossbuf
from crossbuf._cli.bench.measure import KIB, Frame, compare, expect
from crossbuf._cli.clients.base import pattern

from .textures import new_texture, released


@contextmanager
def _checked(work, array, target, who):
    yield work
    array[...] = pattern(len(who), array.shape)
    work()
    expect(np.frombuffer(target.read(), np.uint8).reshape(array.shape), array, who)


def _compare(effort, array, target, ours, theirs):
    ways = {"crossbuf": ours, "moderngl's write": theirs}
    return compare(effort, {who: _checked(work, array, target, who) for who, work in ways.items()})


def buffer(case, dynamic, effort):
    """Mesa spends about as long on a warning about each write to a static buffer as on the write itself."""
    case.devices()
    array = pattern(1, (KIB,))
    with (
        released(moderngl.get_context().buffer(array, dynamic=dynamic)) as made,
        crossbuf.share(made) as shared,
    ):
        return _compare(effort, array, made, lambda: shared.write(array), lambda: made.write(array))


def texture(case, effort):
    import torch

    case.devices()
    frame = Frame(64, 64)
    array = pattern(1, frame.shape)
    tensor = torch.from_numpy(array)
    with new_texture(frame, array) as made, crossbuf.share(made) as shared:
        return _compare(effort, array, made, lambda: shared.write(tensor), lambda: made.write(tensor.numpy()))


def first_use(case, effort):
    """The second contender reuses its program, and the first has to put one together each time."""
    case.devices()
    frame = Frame(64, 64)
    array = pattern(1, frame.shape)
    with new_texture(frame, array) as made, crossbuf.share(made) as kept:

        def afresh():
            with crossbuf.share(made) as shared:
                shared.write(array)

        ways = {"crossbuf": afresh, "a resource that is kept": lambda: kept.write(array)}
        return compare(effort, {who: _checked(work, array, made, who) for who, work in ways.items()})

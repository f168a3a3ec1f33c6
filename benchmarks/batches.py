"""Many small textures read into one batch, beside one texture of as many pixels."""

from contextlib import ExitStack, contextmanager

import numpy as np

import crossbuf
from crossbuf._cli.bench.measure import Frame, compare, expect
from crossbuf._cli.clients import client_for
from crossbuf._cli.clients.base import pattern

from .textures import new_texture

GRID, SIDE = 8, 84
COUNT = GRID * GRID


@contextmanager
def reading(case, count, side, converted):
    """The array is the guest's. If `converted`, it has floats, with their channels first."""
    home, guest = map(client_for, case.devices())
    texels = pattern(1, (count, side, side, 4))
    expected = (texels[..., :3].transpose(0, 3, 1, 2) / np.float32(255)).copy() if converted else texels
    with ExitStack() as stack:
        textures = [stack.enter_context(new_texture(Frame(side, side), one)) for one in texels]
        images = [stack.enter_context(crossbuf.share(texture, guests=[guest.device])) for texture in textures]
        out = stack.enter_context(guest.array(np.zeros_like(expected)))

        def work():
            if count == 1:
                images[0].read(out)
            else:
                crossbuf.read(images, out)
            guest.finish()
            home.finish()

        yield work
        expect(guest.fetch(out, expected), expected, f"reading {count} textures", tolerance=1e-6)


def cameras(case, converted, effort):
    ways = {"crossbuf": (COUNT, SIDE), "one texture of as many pixels": (1, GRID * SIDE)}
    return compare(effort, {who: reading(case, *size, converted) for who, size in ways.items()})

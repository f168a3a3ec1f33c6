"""`write` and `read` with nothing to convert, beside moderngl's."""

from contextlib import contextmanager
from functools import partial

import moderngl
import numpy as np

import crossbuf
from crossbuf._cli.bench.measure import compare, expect
from crossbuf._cli.clients.base import pattern


@contextmanager
def released(made):
    try:
        yield made
    finally:
        made.release()


def contents(texture):
    return np.frombuffer(texture.read(), np.uint8).reshape(texture.height, texture.width, 4)


def new_texture(frame, texels):
    return released(moderngl.get_context().texture((frame.width, frame.height), 4, texels))


@contextmanager
def _plain(frame, call, who):
    gl, texels = moderngl.get_context(), pattern(1, frame.shape)
    stale = pattern(2, frame.shape)
    array, held = (texels, stale) if call == "write" else (stale, texels)
    with new_texture(frame, held) as texture, crossbuf.share(texture) as image:
        if who == "crossbuf":
            transfer = partial(getattr(image, call), array)
        else:
            transfer = partial(texture.write if call == "write" else texture.read_into, array)

        def work():
            transfer()
            gl.finish()

        yield work
        expect(contents(texture) if call == "write" else array, texels, who)


def plain(case, frame, call, effort):
    case.devices()
    return compare(effort, {who: _plain(frame, call, who) for who in ("crossbuf", "moderngl")})

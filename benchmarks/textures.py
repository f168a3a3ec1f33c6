"""`write` and `read` with nothing to convert, beside moderngl's."""

from contextlib import contextmanager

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
def _plain(texture, array, transfer, who):
    gl = moderngl.get_context()

    def work():
        transfer(array)
        gl.finish()

    yield work
    texture.write(pattern(2, array.shape))
    array[...] = pattern(3, array.shape)
    work()
    expect(contents(texture), array, who)


def plain(case, frame, call, effort):
    """Both use one texture and one array, since where pages happen to lie moves a copy's time by a tenth."""
    case.devices()
    array = pattern(1, frame.shape)
    with new_texture(frame, array) as texture, crossbuf.share(texture) as image:
        transfers = {
            "crossbuf": getattr(image, call),
            "moderngl": texture.write if call == "write" else texture.read_into,
        }
        return compare(effort, {who: _plain(texture, array, use, who) for who, use in transfers.items()})

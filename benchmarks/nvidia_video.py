"""The work of video.py, with the arrays on CUDA. Every contender is timed until both APIs are idle."""

from contextlib import contextmanager
from functools import partial

import numpy as np
from cuda.bindings import driver as cu

import crossbuf
from crossbuf._cli.bench.measure import compare, expect

from . import video
from .cuda_driver import STREAM, finish, ok, on_device, pinned, start
from .textures import contents, new_texture


def _shared(texture):
    return crossbuf.share(texture, guests=["cuda"], require="on-device")


@contextmanager
def _nv12_by_crossbuf(texture, planes):
    luma, chroma = np.vsplit(planes, [texture.height])
    with on_device(luma) as y, on_device(chroma) as uv, _shared(texture) as image:
        yield partial(image.write, crossbuf.YUV(y, uv, matrix="bt601"), stream=int(STREAM))


@contextmanager
def _nv12_by_pyav(texture, planes):
    with on_device(planes) as array, pinned(planes.nbytes) as host:
        write = video.by_pyav(host.reshape(planes.shape), texture)
        yield lambda: (ok(cu.cuMemcpyDtoH(host, array.ptr, array.nbytes)), write())


@contextmanager
def _writing(who, way, frame):
    with new_texture(frame, bytes(frame.nbytes)) as texture:
        with way(texture, video.nv12(frame)) as write:
            yield lambda: (write(), finish())
        expect(contents(texture), video.picture(frame).astype(int), who, tolerance=video.LEVELS)


def nv12(case, frame, effort):
    start(case)
    ways = {"crossbuf": _nv12_by_crossbuf, "download and PyAV": _nv12_by_pyav}
    return compare(effort, {who: _writing(who, way, frame) for who, way in ways.items()})


@contextmanager
def _input_by_crossbuf(texture, out):
    statistics = {"mean": tuple(video.MEAN), "std": tuple(video.STD)}
    with _shared(texture) as image:
        yield partial(image.read, out, resize="bilinear", stream=int(STREAM), **statistics)


@contextmanager
def _input_by_torch(texture, out):
    """The read is crossbuf's plain one, which stays on the GPU."""
    with on_device(contents(texture)) as array, _shared(texture) as image:
        texels = array.as_tensor().zero_()
        convert = video.by_torch(texels, out.as_tensor())
        yield lambda: (image.read(texels), convert())


@contextmanager
def _input_by_opencv(texture, out):
    import cv2

    with pinned(texture.width * texture.height * 4) as host:
        texels = host.reshape(texture.height, texture.width, 4)

        def read():
            texture.read_into(texels)
            small = cv2.resize(texels, video.INPUT[::-1])[..., :3] / np.float32(255)
            values = np.ascontiguousarray(((small - video.MEAN) / video.STD).transpose(2, 0, 1))
            ok(cu.cuMemcpyHtoD(out.ptr, values, values.nbytes))

        yield read


@contextmanager
def _reading(who, way, frame):
    with (
        new_texture(frame, video.picture(frame)) as texture,
        on_device(np.zeros((3, *video.INPUT), np.float32)) as out,
    ):
        with way(texture, out) as read:
            yield lambda: (read(), finish())
        video.check_model_input(out.get(), frame, who)


def model_input(case, frame, effort):
    start(case)
    ways = {"crossbuf": _input_by_crossbuf, "read and torch": _input_by_torch, "OpenCV": _input_by_opencv}
    return compare(effort, {who: _reading(who, way, frame) for who, way in ways.items()})

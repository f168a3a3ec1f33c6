"""NV12 into a texture, and a texture into a model's input, beside the usual glue."""

import ctypes
import ctypes.util
from contextlib import ExitStack, contextmanager
from functools import partial

import moderngl
import numpy as np

import crossbuf
from crossbuf._cli.bench.measure import compare, expect
from crossbuf._cli.bench.transfers import peak_beside_a_frame
from crossbuf._cli.clients import client_for

from .textures import contents, new_texture

MEAN, STD = (np.float32(values) for values in ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)))
INPUT = (224, 224)
# The peers round more coarsely than crossbuf, and repeat chroma where it interpolates.
LEVELS = 7
BT601_TAG = 6


def _waves(down, across):
    """Smooth colours at those places, on which any filter gives nearly the same."""
    down, across = np.meshgrid(down, across, indexing="ij")
    return 0.5 + 0.4 * np.dstack([np.sin(across / 120), np.cos(down / 90), np.sin((across + down) / 150)])


def picture(frame):
    texels = np.full(frame.shape, 255, np.uint8)
    texels[..., :3] = np.rint(255 * _waves(np.arange(frame.height), np.arange(frame.width)))
    return texels


def nv12(frame):
    """`picture` in BT.601, the only matrix that OpenCV knows. The chroma's rows follow the luma's."""
    rgb = picture(frame)[..., :3] / 255
    luma = rgb @ (0.299, 0.587, 0.114)
    chroma = (rgb[::2, ::2, ::-2] - luma[::2, ::2, None]) / (1.772, 1.402)
    return np.rint(np.vstack([16 + 219 * luma, 128 + 224 * chroma.reshape(-1, frame.width)])).astype(np.uint8)


def model_input(frame):
    """What `picture` should become."""
    places = ((np.arange(to) + 0.5) * length / to - 0.5 for to, length in zip(INPUT, frame, strict=True))
    return ((_waves(*places) - MEAN) / STD).transpose(2, 0, 1)


def check_model_input(found, frame, who):
    expect(found, model_input(frame), who, tolerance=LEVELS / 255 / STD.min())


def by_pyav(planes, texture, pixels="rgba"):
    import av

    frame = av.VideoFrame.from_numpy_buffer(planes, "nv12")
    frame.colorspace = BT601_TAG
    # A frame's own `reformat` would set up a new converter for each frame of a video.
    reformat = partial(av.video.reformatter.VideoReformatter().reformat, frame, format=pixels)
    return lambda: texture.write(reformat().planes[0])


def by_pyav_as_bgra(planes, texture):
    """FFmpeg has a quicker way to this order, which a texture can put right as it is sampled."""
    texture.swizzle = "BGRA"
    return by_pyav(planes, texture, "bgra")


def by_opencv(planes, texture):
    import cv2

    texels = contents(texture).copy()
    return lambda: texture.write(cv2.cvtColor(planes, cv2.COLOR_YUV2RGBA_NV12, texels))


def by_libyuv(planes, texture):
    if (path := ctypes.util.find_library("yuv")) is None:
        raise crossbuf.Unsupported("libyuv is not installed")
    convert, texels, (width, height) = ctypes.CDLL(path).NV12ToABGR, contents(texture).copy(), texture.size
    y, uv, out = (array.ctypes for array in (planes, planes[height:], texels))

    def write():
        convert(y, width, uv, width, out, 4 * width, width, height)
        texture.write(texels)

    return write


@contextmanager
def _writing(case, frame, who, peer=None):
    guest, planes, gl = client_for(case.devices()[1]), nv12(frame), moderngl.get_context()
    with ExitStack() as stack:
        texture = stack.enter_context(new_texture(frame, bytes(frame.nbytes)))
        if peer:
            write = peer(planes, texture)
        else:
            image = stack.enter_context(crossbuf.share(texture, guests=[guest.device]))
            y, uv = (stack.enter_context(guest.array(part)) for part in np.vsplit(planes, [frame.height]))
            write = partial(image.write, crossbuf.YUV(y, uv, matrix="bt601"))
        yield lambda: (write(), gl.finish())
        sampled = contents(texture)[..., ["RGBA".index(letter) for letter in texture.swizzle]]
        expect(sampled, picture(frame).astype(int), who, tolerance=LEVELS)


def _nv12_beside(peers, case, frame, effort):
    contenders = {"crossbuf": None, **peers}
    return compare(effort, {who: _writing(case, frame, who, peer) for who, peer in contenders.items()})


nv12_beside_pyav = partial(_nv12_beside, {"PyAV": by_pyav})
nv12_beside_others = partial(
    _nv12_beside, {"PyAV to BGRA": by_pyav_as_bgra, "libyuv": by_libyuv, "OpenCV": by_opencv}
)


def by_torch(texels, out, *, in_bytes=False):
    """`texels` and `out` are tensors. Resizing the bytes is quicker on a CPU, but rounds twice to 8 bits."""
    import torch

    mean, std = (torch.tensor(values, device=out.device)[:, None, None] * 255 for values in (MEAN, STD))
    channels = texels.permute(2, 0, 1)[None]

    def convert():
        values = channels if in_bytes else channels[:, :3].float()
        small = torch.nn.functional.interpolate(values, INPUT, mode="bilinear", antialias=True)
        torch.sub(small[0, :3], mean, out=out).div_(std)

    return convert


@contextmanager
def _reading(case, frame, who, in_bytes=None):
    case.devices()
    out = np.zeros((3, *INPUT), np.float32)
    with new_texture(frame, picture(frame)) as texture, crossbuf.share(texture) as image:
        if in_bytes is None:
            yield partial(image.read, out, resize="bilinear", mean=tuple(MEAN), std=tuple(STD))
        else:
            import torch

            texels = np.empty(frame.shape, np.uint8)
            convert = by_torch(torch.from_numpy(texels), torch.from_numpy(out), in_bytes=in_bytes)
            yield lambda: (texture.read_into(texels), convert())
    check_model_input(out, frame, who)


def _input_beside(who, in_bytes, case, frame, effort):
    contenders = {"crossbuf": None, who: in_bytes}
    return compare(effort, {name: _reading(case, frame, name, way) for name, way in contenders.items()})


input_beside_torch = partial(_input_beside, "read and torch", False)
input_beside_bytes = partial(_input_beside, "read and torch on bytes", True)


def nv12_memory(case, frame, effort):
    return peak_beside_a_frame(_writing(case, frame, "crossbuf"), frame)


def input_memory(case, frame, effort):
    return peak_beside_a_frame(_reading(case, frame, "crossbuf"), frame)

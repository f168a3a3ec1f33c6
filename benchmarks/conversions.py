"""Converting `write` and `read` of torch's tensors on the CPU."""

from contextlib import contextmanager

import moderngl
import numpy as np
import torch

import crossbuf
from crossbuf._cli.bench import transfers
from crossbuf._cli.bench.measure import compare, expect

from .textures import new_texture, released


def beside_numpy(case, frame, call, effort):
    return transfers.conversion(case, frame, call, effort, torch.from_numpy)


@contextmanager
def _writing(frame, way, who):
    planes, texels = transfers.planes_and_texels(frame)
    gl, tensor = moderngl.get_context(), torch.from_numpy(planes)
    with way(frame) as (texture, write):

        def work():
            write(tensor)
            gl.finish()

        yield work
        found = np.frombuffer(texture.read(), np.uint8).reshape(*frame, -1)
        # torch's operations truncate, where crossbuf rounds.
        expect(found, texels[..., : texture.components], who, tolerance=1)


@contextmanager
def _by_crossbuf(frame):
    with new_texture(frame, None) as texture, crossbuf.share(texture) as image:
        yield texture, image.write


@contextmanager
def _by_torch(frame):
    """Into an RGB texture, so that no alpha has to be added."""
    with released(moderngl.get_context().texture((frame.width, frame.height), 3)) as texture:

        def write(tensor):
            texture.write(tensor.clamp(0, 1).mul_(255).byte().permute(1, 2, 0).contiguous().numpy())

        yield texture, write


def beside_torch(case, frame, effort):
    case.devices()
    ways = {"crossbuf": _by_crossbuf, "torch's operations and an upload": _by_torch}
    return compare(effort, {who: _writing(frame, way, who) for who, way in ways.items()})

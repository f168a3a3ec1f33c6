"""Random pictures, laid out as decoders and libraries lay them out, and torch's resizing."""

from typing import NamedTuple

import numpy as np

import crossbuf

SUBSAMPLINGS = {"420": (2, 2), "422": (1, 2), "440": (2, 1), "444": (1, 1)}
GAP = 0xA5


def noise(shape, dtype, seed=0, highest=None):
    """Noise has the steepest edges there are, so it shows any error of position."""
    random, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "f":
        return random.random(shape).astype(dtype)
    limits = np.iinfo(dtype)
    return random.integers(limits.min, highest or limits.max, shape, endpoint=True, dtype=dtype.name).astype(
        dtype
    )


def chroma_size(size, subsampling):
    return tuple(-(-length // step) for length, step in zip(size, SUBSAMPLINGS[subsampling], strict=True))


def interpolated(pictures, size, resize):
    """torch's resizing of (..., H, W, C), in float64."""
    import torch

    *stack, height, width, channels = pictures.shape
    tensor = torch.from_numpy(pictures.astype(np.float64).reshape(-1, height, width, channels)).permute(
        0, 3, 1, 2
    )
    if resize == "nearest":
        # Which of two equally near texels torch takes depends on the precision, so it is given float32.
        places = torch.arange(height * width, dtype=torch.float32).reshape(1, 1, height, width)
        picked = torch.nn.functional.interpolate(places, size, mode="nearest-exact").long()[0, 0]
        result = tensor.flatten(2)[..., picked]
    else:
        result = torch.nn.functional.interpolate(tensor, size, mode="bilinear", antialias=True)
    return result.permute(0, 2, 3, 1).numpy().reshape(*stack, *size, channels)


class Placed:
    """Values in a block of a rig's memory, whose rows have `padding` more elements than they use."""

    def __init__(self, rig, values, padding=0, start=0, channel_axes=0):
        across = values.ndim - 1 - channel_axes
        shape = (*values.shape[:across], values.shape[across] + padding, *values.shape[across + 1 :])
        self._block = np.full(start + int(np.prod(shape)) * values.itemsize, GAP, np.uint8)
        self._view = np.ndarray(shape, values.dtype, self._block, start)[
            (slice(None),) * across + (slice(values.shape[across]),)
        ]
        self._view[...] = values
        self.it, self._fetch = rig.view(self._block, self._view)

    def fetch(self):
        """The values. Nothing beside them may have changed."""
        self._block[...] = np.frombuffer(self._fetch(), np.uint8)
        values = self._view.copy()
        self._view[...] = np.frombuffer(bytes([GAP]) * values.itemsize, values.dtype)
        assert (self._block == GAP).all()
        self._view[...] = values
        return values


class Video(NamedTuple):
    """A `crossbuf.YUV` on a rig."""

    it: crossbuf.YUV
    placed: list

    def fetch(self):
        y, *chroma = (plane.fetch() for plane in self.placed)
        return [y, *(chroma if len(chroma) == 2 else np.moveaxis(chroma[0], -1, 0))]


def video(rig, y, u, v, *, paired, padding=0, start=0, **colour):
    placed = [Placed(rig, y, padding, start)]
    if paired:
        placed.append(Placed(rig, np.stack([u, v], -1).astype(u.dtype), padding, start, channel_axes=1))
    else:
        placed += [Placed(rig, u, padding, start), Placed(rig, v, 2 * padding, start)]
    return Video(crossbuf.YUV(*(plane.it for plane in placed), **colour), placed)


def random_planes(size, subsampling, dtype="uint8", bits=None, stack=()):
    sizes = size, *[chroma_size(size, subsampling)] * 2
    return [noise((*stack, *part), dtype, seed, bits and 2**bits - 1) for seed, part in enumerate(sizes)]


def assert_close(got, wanted, tolerance):
    assert got.shape == wanted.shape
    errors = np.abs(got.astype(np.float64) - wanted)
    worst = np.unravel_index(errors.argmax(), errors.shape)
    assert errors[worst] <= tolerance, f"{got[worst]}, not {wanted[worst]}, at {worst}"

"""Drawn combinations of every option, on one image and on batches, against a reference in float64.

EXAMPLES_FACTOR=20 draws 20 times as many.
"""

import itertools
import math
import os
from dataclasses import dataclass, field

import numpy as np
import pytest
import torch

import crossbuf

from .rigs import Held, on
from .test_properties import Placement

# On a device nearly every example compiles a kernel.
EXAMPLES = {"numpy": 300, "numpy-gl": 60, "pocl": 1, "opencl": 2, "opencl-gl": 2, "cuda": 4, "cuda-gl": 6}
ORDERS = ["bgr", "rgb", "bgra", "argb", "abgr", "bgrx", "xrgb", "gbr"]
pytestmark = pytest.mark.slow


@dataclass
class Case:
    """Both sides are thought of as (N, D, H, W, C), where D counts layers or tiles."""

    writing: bool
    # None for a single resource's own method.
    count: int | None
    shape: tuple[int, ...]
    stored: str
    # Slices of (D, H, W).
    window: tuple[slice, ...]
    letters: str = ""
    extents: dict[str, int] = field(default_factory=dict)
    dtype: str = "float32"
    options: dict[str, object] = field(default_factory=dict)

    @property
    def white(self):
        return 1 if np.dtype(self.stored).kind == "f" else np.iinfo(self.stored).max


def draw_case(rng):
    def pick(*choices):
        return choices[rng.integers(len(choices))]

    def chance(probability):
        return rng.random() < probability

    layers, tiles = pick(
        (None, None), (None, None), (pick(1, 2, 5), None), (None, pick((2, 3), (1, 2), (3, 1)))
    )
    rows, columns = tiles or (1, 1)
    # No side has a length that a number of channels could have, so that every array fits in one way.
    height, width, margin = pick(5, 6, 8), pick(5, 7, 12), pick(0, 0, 2)
    window = (slice(None), slice(margin, margin + rows * height), slice(0, columns * width))
    size = (rows * height + margin, columns * width + margin)
    channels = pick(4, 4, 3, 1)
    shape = (layers, *size, channels) if layers else size if channels == 1 else (*size, channels)
    case = Case(
        chance(0.5), pick(None, None, 1, 2, 6), shape, pick("uint8", "uint8", "uint16", "float32"), window
    )
    options, region = case.options, list(window[not layers :])
    has_stack = bool(layers or tiles)
    if layers and chance(0.3):
        region[0], has_stack = -1, False
        case.window = (slice(-1, None), *window[1:])
    options |= {"region": tuple(region)} if margin or has_stack != bool(layers or tiles) else {}
    options |= {"tiles": tiles} if tiles else {}
    options |= {"flip": True} if chance(0.4) else {}
    if chance(0.3):
        options["resize"], height, width = pick("nearest", "bilinear"), pick(5, 9, 13), pick(5, 6, 16)

    count = 1 if channels == 1 and case.writing else pick(channels, 3, 4)
    if count > 1 and chance(0.5):
        options["order"] = pick(*(order for order in ORDERS if len(order) == count))
    case.dtype = pick("float32", "float32", "float16", "float64", case.stored)
    if case.dtype != case.stored or case.stored == "float32":
        options |= {"value_range": pick((0, 255), (-1, 1))} if chance(0.3) else {}
        named = len(options.get("order", "c" * count).replace("x", ""))
        for name, (low, high) in {"mean": (0.3, 0.6), "std": (0.2, 0.4)}.items():
            if chance(0.4):
                values = rng.uniform(low, high, named)
                options[name] = pick(values[0], tuple(values), list(values), values.reshape(-1, 1, 1))

    depth = math.prod(tiles) if tiles else layers if has_stack else 1
    case.extents = {"N": case.count or 1, "D": depth, "H": height, "W": width, "C": count}
    front = "N" * bool(case.count) + "D" * has_stack
    case.letters = front + pick("HWC", "CHW")
    if chance(0.4):
        case.letters = "".join(rng.permutation(list(case.letters)))
        options["axes"] = case.letters if case.count else case.letters.replace("D", pick("N", "D"))
    elif layers in (1, 2) and has_stack:
        # So few layers could be taken for channels.
        options["axes"] = case.letters
    return case


def pictures_of(case, contents):
    """A view of the selected texels of `contents`, (N, D, H, W, C), with tiles as (N, rows, columns, ...)."""
    view = contents[(slice(None), *case.window)]
    rows, columns = case.options.get("tiles", (1, 1))
    n, _, h, w, c = view.shape
    if "tiles" in case.options:
        view = view.reshape(n, rows, h // rows, columns, w // columns, c, copy=False).swapaxes(2, 3)
    return view[..., ::-1, :, :] if case.options.get("flip") else view


def resized(case, values, size):
    if values.shape[-3:-1] == size:
        return values
    planes = torch.from_numpy(np.moveaxis(values, -1, -3).reshape(1, -1, *values.shape[-3:-1]).copy())
    how = (
        {"mode": "nearest-exact"}
        if case.options["resize"] == "nearest"
        else {"mode": "bilinear", "antialias": True}
    )
    result = torch.nn.functional.interpolate(planes, size, **how).numpy()
    return np.moveaxis(result.reshape(*values.shape[:-3], values.shape[-1], *size), -3, -1)


def array_scale(case):
    """The array holds `v * gain + bias` for an image's `v` from 0 to 1, channel by channel."""
    options, count = case.options, case.extents["C"]
    low, high = options.get("value_range", (0, case.white if case.dtype == case.stored else 1))
    named = [at for at, letter in enumerate(options.get("order", "c" * count)) if letter != "x"]
    mean, std = np.zeros(count), np.ones(count)
    mean[named], std[named] = np.ravel(options.get("mean", 0)), np.ravel(options.get("std", 1))
    return (high - low) / std, (low - mean) / std


def expected_array(case, contents):
    values = pictures_of(case, contents) / np.float64(case.white)
    values = resized(case, values, (case.extents["H"], case.extents["W"]))
    own = dict(zip("rgba", np.moveaxis(values, -1, 0), strict=False))
    own |= dict.fromkeys("gb", own["r"]) if len(own) == 1 else {}
    order = case.options.get("order", "rgba"[: case.extents["C"]])
    values = np.stack([own.get(letter, np.ones_like(own["r"])) for letter in order], -1)
    gain, bias = array_scale(case)
    return (values * gain + bias).reshape(*case.extents.values())


def expected_contents(case, contents, array):
    gain, bias = array_scale(case)
    expected = contents.astype(np.float64)
    target = pictures_of(case, expected)
    values = resized(case, (array.astype(np.float64) - bias) / gain, target.shape[-3:-1])
    given = dict(zip(case.options.get("order", "rgba"), np.moveaxis(values, -1, 0), strict=False))
    values = np.stack(
        [given.get(letter, np.ones_like(given["r"])) for letter in "rgba"[: target.shape[-1]]], -1
    )
    target[...] = (values if case.stored == "float32" else values.clip(0, 1)).reshape(
        target.shape
    ) * case.white
    return expected


def assert_near(got, expected, gain):
    """Integers are within rounding of the exact value, and floats within their precision of the range."""
    if got.dtype.kind == "f":
        slack = (np.abs(expected) + gain) * (1e-3 if got.dtype == np.float16 else 1e-5)
    else:
        slack = 0.5 + gain * 2e-6
    assert (np.abs(got - expected) <= slack).all(), np.abs(got - expected).max()


def check(rig, case, rng):
    full = (case.count or 1, *(case.shape if len(case.shape) == 4 else (1, *case.shape, 1)[:4]))
    contents = (rng.random(full) * case.white).astype(case.stored)
    held = [rig.image(one.reshape(case.shape)) for one in contents]
    images = [one.it for one in held]

    rank = len(case.letters)
    dense = Placement(list(range(rank)), [1] * rank)
    scattered = Placement(list(rng.permutation(rank)), list(rng.choice([1, 1, -1, 2], rank)))
    shape = tuple(case.extents[letter] for letter in case.letters)
    block, view = (dense if rng.random() < 0.6 else scattered).lay(rng, shape, np.dtype(case.dtype))
    missing = [letter for letter in "NDHWC" if letter not in case.letters]
    letters = [*missing, *case.letters]
    logical = view[(None,) * len(missing)].transpose([letters.index(letter) for letter in "NDHWC"])
    gain, bias = array_scale(case)
    logical[...] = rng.random(logical.shape) * gain + bias
    array = rig.view(block, view)

    if case.writing:
        if case.count:
            crossbuf.write(images, array.it, **case.options)
        else:
            images[0].write(array.it, **case.options)
        got = np.stack([one.fetch() for one in held]).reshape(full)
        assert_near(
            got, expected_contents(case, contents, logical), case.white * (1 + np.abs(bias / gain).max())
        )
    else:
        if case.count:
            assert crossbuf.read(images, out=array.it, **case.options) is array.it
        else:
            images[0].read(array.it, **case.options)
        block[:] = array.fetch()
        assert_near(logical, expected_array(case, contents), np.abs(gain) + np.abs(bias))


def explore(rig, seed, examples, wanted=lambda case: True):
    rng = np.random.default_rng(list(seed.encode()))
    cases = filter(wanted, map(draw_case, itertools.repeat(rng)))
    for case in itertools.islice(cases, examples * int(os.environ.get("EXAMPLES_FACTOR", 1))):
        with rig.cleanup:
            try:
                check(rig, case, rng)
            except Exception as error:
                error.add_note(str(case))
                raise


def test_options_combine(rig):
    # Each rig draws its own cases, so that together they cover more.
    explore(rig, rig.name, EXAMPLES[rig.name])


@on("numpy", "pocl", "cuda")
def test_options_combine_on_three_channels_that_are_stored_as_four(rig):
    """The conformance suite shows, without crossbuf, that their plain `write` and `read` are right."""

    def padded_image(contents):
        made = crossbuf.image(contents.shape, contents.dtype, home="vulkan", guests=[rig.device])
        rig.cleanup.enter_context(made).write(contents)
        return Held(made, made.read)

    rig.image = padded_image
    explore(rig, f"padded {rig.name}", min(EXAMPLES[rig.name], 10), lambda case: case.shape[2:][-1:] == (3,))

"""`crossbuf.write` and `crossbuf.read` are ordered with both parties, for every home, array and route."""

import numpy as np
import pytest

import crossbuf
from tests.support.party import SHAPE, pattern
from tests.support.stage import MAIN_CASES, MAIN_ROWS, over
from tests.support.table import ROWS

from .checks import any_route, live_objects, same

pytestmark = any_route
BATCH = (3, *SHAPE)


def with_arrays(case):
    return case.kind in ("buffer", "image") and not (case.raw or ROWS[case.guest].graphics)


@over(filter(with_arrays, MAIN_CASES))
def test_a_batch_is_ordered_with_both_parties(stage, case):
    scenes = [stage.scene(case), stage.scene(case, invited=False), stage.scene(case)]
    resources, guest = [scene.resource for scene in scenes], scenes[0].guest
    array = guest.new(pattern(0, BATCH))
    for turn, flip in enumerate((False, True, True), 1):
        rows = np.s_[:, :: -1 if flip else 1]
        guest.fill(array, pattern(turn, BATCH))
        crossbuf.write(resources, array, flip=flip)
        guest.fill(array, pattern(9, BATCH))
        same(np.stack([scene.read_at_home() for scene in scenes]), pattern(turn, BATCH)[rows])

        for scene, data in zip(scenes, pattern(turn + 2, BATCH), strict=True):
            scene.fill_at_home(data)
        assert crossbuf.read(resources, array, flip=flip) is array
        scenes[1].fill_at_home(pattern(5))
        same(guest.read(array, BATCH), pattern(turn + 2, BATCH)[rows])


@pytest.mark.parametrize("guest", ["cpu", "opencl", "cuda"])
def test_every_home_in_one_batch_and_nothing_left_after(stage, guest):
    guest, *homes = stage.parties(guest, *MAIN_ROWS)
    shape, before = (len(homes), *SHAPE), live_objects()
    images = [crossbuf.image(SHAPE, "uint8", home=home.spec) for home in homes]
    crossbuf.write(images, guest.new(pattern(1, shape)))
    same(
        np.stack([home.read(image.native) for home, image in zip(homes, images, strict=True)]),
        pattern(1, shape),
    )
    same(guest.read(crossbuf.read(images, guest.new(pattern(2, shape))), shape), pattern(1, shape))
    for image in images:
        image.close()
    assert live_objects() == before


@pytest.mark.parametrize("target", MAIN_ROWS)
@pytest.mark.parametrize("source", MAIN_ROWS)
@pytest.mark.parametrize("kind", ["buffer", "image"])
def test_a_resource_stands_for_the_array(stage, kind, source, target):
    giver, taker = stage.parties(source, target)
    make = getattr(crossbuf, kind)
    with make(SHAPE, "uint8", home=giver.spec) as given, make(SHAPE, "uint8", home=taker.spec) as filled:
        giver.fill(given.native, pattern(1))
        filled.write(given)
        giver.fill(given.native, pattern(2))
        same(taker.read(filled.native), pattern(1))
        assert given.read(filled, flip=True) is filled
        giver.fill(given.native, pattern(3))
        same(taker.read(filled.native), pattern(2)[::-1])


@pytest.mark.parametrize("kind", ["buffer", "image"])
@pytest.mark.parametrize("home", MAIN_ROWS)
def test_resizing_keeps_what_still_fits(stage, home, kind):
    (party,) = stage.parties(home)
    expected = pattern(1)
    with getattr(crossbuf, kind)(SHAPE, "uint8", home=party.spec) as resource:
        party.fill(resource.native, expected)
        for shape in ((9, 10, 4), (5, 10, 4), (7, 8, 4), (3, 12, 4)):
            resource.resize(shape, keep=True)
            common = tuple(map(slice, np.minimum(shape, expected.shape)))
            kept, expected = expected[common], np.zeros(shape, np.uint8)
            expected[common] = kept
            same(party.read(resource.native, shape), expected)
        with pytest.raises(ValueError, match="cannot become"):
            resource.resize((3, 12), keep=True)
        resource.resize((3, 12, 2), keep=True)
        same(resource.read(), expected[..., :2])


@pytest.mark.parametrize(
    "guest", [name for name in MAIN_ROWS if not ROWS[name].graphics and name != "opencl-gpu"]
)
def test_every_kind_of_array_takes_the_options_of_a_batch(stage, guest):
    home, guest = stage.parties("opengl", guest)
    images = [stage.cleanup.enter_context(crossbuf.image(SHAPE, "uint8", home=home.spec)) for _ in range(2)]
    texels = pattern(1, (2, *SHAPE))
    for image, data in zip(images, texels, strict=True):
        home.fill(image.native, data)
    options = {"tiles": (3, 2), "order": "bgr", "axes": "NDCHW", "mean": (0.1, 0.2, 0.3), "std": 0.5}
    tiles = texels.reshape(2, 3, 2, 2, 5, 4).swapaxes(2, 3).reshape(2, 6, 2, 5, 4)
    expected = np.moveaxis((tiles[..., 2::-1] / 255 - options["mean"]) / 0.5, -1, 2)
    made = crossbuf.read(images, device=guest.spec, **options)
    with crossbuf.buffer(expected.shape, "float32", home="cpu") as fetched:
        fetched.write(made)
        np.testing.assert_allclose(fetched.native, expected, atol=1e-6)
    crossbuf.write(images[::-1], made, **options)
    texels[..., 3] = 255
    same(np.stack([home.read(image.native) for image in images]), texels[::-1])

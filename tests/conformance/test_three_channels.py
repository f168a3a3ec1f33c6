"""Images of three channels, which a graphics API may store as four, on every home and for every guest."""

import multiprocessing.reduction
import os
import pickle

import numpy as np
import pytest

import crossbuf
from tests.support.party import SHAPE, pattern
from tests.support.stage import CASES, MAIN_CASES, MAIN_ROWS, over
from tests.support.table import ROWS

from .checks import any_route, same

pytestmark = any_route
RGB = (*SHAPE[:2], 3)
VARIANTS = {"opencl-external", "vulkan-semaphores", "opencl-semaphores", "cuda-lazy"}


def seen_by(name, seed):
    """A graphics party samples and copies four channels, and a compute party gets an array of three."""
    colours = pattern(seed, RGB) if seed else np.zeros(RGB, np.uint8)
    return np.dstack([colours, np.full(RGB[:2], 255, np.uint8)]) if ROWS[name].graphics else colours


def holds(party, name, native, seed):
    same(party.read(native, seen_by(name, seed).shape), seen_by(name, seed))


@over(
    case
    for case in CASES
    if case.kind == "image" and not case.raw and (case in MAIN_CASES or VARIANTS & set(case[:2]))
)
def test_parties_take_turns(stage, case):
    home, guest = stage.parties(case.home, case.guest)
    with crossbuf.image(RGB, "uint8", home=home.spec, guests=[guest.spec]) as image:
        holds(home, case.home, image.native, 0)
        home.fill(image.native, seen_by(case.home, 1))
        with image.access(guest.spec) as native:
            holds(guest, case.guest, native, 1)
            guest.fill(native, seen_by(case.guest, 2))
        holds(home, case.home, image.native, 2)
        same(image.read(), pattern(2, RGB))
        if not ROWS[case.guest].graphics:
            image.write(guest.new(pattern(3, RGB)))
            holds(home, case.home, image.native, 3)
            same(guest.read(image.read(device=guest.spec, flip=True), RGB), pattern(3, RGB)[::-1])


@pytest.mark.parametrize("importer", MAIN_ROWS)
@pytest.mark.parametrize("exporter", ["cpu", "opengl", "vulkan", "cuda"])
def test_an_export_is_three_channels_to_every_importer(stage, exporter, importer):
    source, target = stage.parties(exporter, importer)
    with (
        crossbuf.image(RGB, "uint8", home=source.spec, exportable=True) as image,
        image.export() as handle,
        crossbuf.from_handle(handle, home=target.spec) as imported,
    ):
        assert handle.shape == imported.shape == RGB
        with image.access(source.spec, "overwrite") as native:
            source.fill(native, seen_by(exporter, 1))
        with imported.access(target.spec) as native:
            holds(target, importer, native, 1)
            target.fill(native, seen_by(importer, 2))
        same(image.read(), pattern(2, RGB))
        # The importer may have gone through Vulkan, which is then asked for as a guest.
        (vulkan,) = stage.parties("vulkan")
        with imported.access(vulkan.spec, "read") as native:
            holds(vulkan, "vulkan", native, 2)


@pytest.mark.parametrize("home, guest", [("vulkan", "cuda"), ("cuda", "vulkan"), ("vulkan", "opengl")])
def test_they_stay_on_the_device(stage, home, guest):
    home, guest = stage.parties(home, guest)
    with crossbuf.image(RGB, "uint8", home=home.spec, guests=[guest.spec], require="on-device") as image:
        assert image.route(guest.spec).name == "external"


@pytest.mark.parametrize("guest", ["cuda", "opencl"])
def test_a_raw_block_and_a_conversion_reach_the_stored_texels(stage, guest):
    home, guest = stage.parties("vulkan", guest)
    with crossbuf.image(RGB, "uint8", home=home.spec, guests=[guest.spec]) as image:
        array = guest.new(pattern(1, RGB)[1:5, 2:, ::-1].copy())
        image.write(array, order="bgr", region=np.s_[1:5, 2:])
        expected = seen_by("vulkan", 0)
        expected[1:5, 2:] = seen_by("vulkan", 1)[1:5, 2:]
        same(home.read(image.native), expected)
        with image.access(guest.spec, "read", raw=True) as native:
            same(guest.read(native), expected)


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "float16", "float32"])
@pytest.mark.parametrize("shape", [(5, 7, 3), (2, 5, 7, 3)], ids=str)
@pytest.mark.parametrize("home", ["vulkan", "opengl"])
def test_a_region_of_any_format_leaves_the_rest(stage, home, shape, dtype):
    (party,) = stage.parties(home)
    expected, region = (pattern(1, shape) // 2).astype(dtype), np.s_[..., 1:3, 2:6, :]
    with crossbuf.image(shape, dtype, home=party.spec, exportable=True) as image:
        image.write(expected)
        expected[region] += 1
        image.write(expected[region].copy(), region=region)
        same(image.read(), expected)
        same(image.read(region=region), expected[region])


@pytest.mark.parametrize("channels, version", [(3, 2), (4, 1)])
def test_only_a_padded_image_needs_the_newer_handle(channels, version):
    with (
        crossbuf.image((2, 2, channels), "uint8", home="vulkan", exportable=True) as image,
        image.export() as sent,
    ):
        _, (found, descriptor, fields) = multiprocessing.reduction.ForkingPickler._extra_reducers[type(sent)](
            sent
        )
        with pickle.loads(multiprocessing.reduction.ForkingPickler.dumps(sent)) as received:
            assert received.stored_channels == fields.get("stored_channels") == (4 if channels == 3 else None)
        os.close(descriptor.detach())
        assert (found, "stored_channels" in fields) == (version, version == 2)

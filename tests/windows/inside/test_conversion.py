"""`write` and `read` that convert CUDA's and HIP's arrays with a kernel, checked by the home's own calls."""

import numpy as np
import pytest

import crossbuf
from tests.conformance.checks import any_route, same
from tests.support.party import SHAPE, pattern

from . import compute

pytestmark = [any_route, pytest.mark.parametrize("guest", ["cuda", "hip"])]
LAUNCHES = {"cuda": (compute.CUDA, "cuLaunchKernel"), "hip": (compute.HIP, "hipModuleLaunchKernel")}


def on_device(party, data):
    """The array, and a function that downloads it."""
    own = party.new(data.view(np.uint8).ravel())
    array = crossbuf.from_pointer(own.ptr, data.shape, data.dtype, party.spec, owner=own)
    return array, lambda: party.download(own, (data.nbytes,)).view(data.dtype).reshape(data.shape)


def by_kernel(guest, call):
    driver, launch = LAUNCHES[guest]
    driver.reset_counts()
    call()
    assert driver.calls()[launch] == 1


@pytest.mark.parametrize(
    ("home", "route"),
    [("d3d12", "external"), ("vulkan", "external"), ("opengl", "external"), ("opengl", "registered")],
)
def test_float_planes_become_an_image_and_come_back(stage, monkeypatch, home, route, guest):
    monkeypatch.setenv("CROSSBUF_ROUTE", route)
    owner, party = stage.parties(home, guest)
    image = stage.cleanup.enter_context(crossbuf.image(SHAPE, "uint8", home=owner.spec, guests=[party.spec]))
    texels = pattern(1)
    texels[..., 3] = 255
    planes = np.ascontiguousarray(texels[::-1, :, :3].transpose(2, 0, 1) / np.float32(255))
    source, _ = on_device(party, planes)
    by_kernel(guest, lambda: image.write(source, flip=True, channels="first"))
    same(owner.read(image.native), texels)

    owner.fill(image.native, pattern(2))
    out, download = on_device(party, np.zeros_like(planes))
    by_kernel(guest, lambda: image.read(out, channels="first"))
    assert np.allclose(download(), pattern(2)[..., :3].transpose(2, 0, 1) / 255, rtol=0, atol=1e-6)
    assert image.route(party.spec).name == route


def test_64_bit_integers_keep_their_high_bits_where_a_long_has_32(stage, guest):
    owner, party = stage.parties("d3d12", guest)
    values = (np.arange(30, dtype=np.int64) - 15 << 40) + 1
    with crossbuf.buffer(30, "float64", home=owner.spec) as buffer:
        source, _ = on_device(party, values)
        by_kernel(guest, lambda: buffer.write(source))
        same(owner.read(buffer.native, (240,)).view(np.float64), values.astype(np.float64))


@pytest.mark.parametrize(("shape", "dtype"), [((5, 7, 2), "float16"), ((3, 5, 7, 4), "float32")], ids=str)
def test_a_region_of_a_direct3d_texture_is_converted_and_the_rest_kept(stage, guest, shape, dtype):
    owner, party = stage.parties("d3d12", guest)
    expected, region = pattern(1, shape).astype(dtype), (slice(1, 3), slice(2, 5))
    with crossbuf.image(shape, dtype, home=owner.spec, guests=[party.spec]) as image:
        image.write(expected)
        expected[region] = pattern(2, expected[region].shape)
        source, _ = on_device(party, expected[region].astype(np.float64))
        by_kernel(guest, lambda: image.write(source, region=region, channels="last"))
        same(owner.read(image.native, (expected.nbytes,)).view(dtype).reshape(shape), expected)

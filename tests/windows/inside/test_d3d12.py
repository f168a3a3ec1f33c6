"""Direct3D 12 as a home, on Wine's and on the stand-in."""

import _thread
import ctypes
import gc
import threading

import numpy as np
import pytest

import crossbuf
from crossbuf._apis.d3d12 import formats
from tests.conformance.checks import any_route, live_objects, same
from tests.support.party import SHAPE, pattern

from .d3d12 import READBACK, UPLOAD, app, users_device

pytestmark = any_route
BGRA8, D32, R10G10B10A2, DEPTH_STENCIL = 87, 40, 24, 2


@pytest.fixture
def party(stage):
    return stage.parties("d3d12")[0]


@pytest.mark.parametrize("format", formats.PLAIN, ids=lambda format: format.name)
def test_every_format_keeps_its_bytes(party, format):
    data = (pattern(1, (3, 5, format.channels)) // 2).astype(format.dtype)
    with crossbuf.image(data.shape, data.dtype, home="d3d12", normalized=format.normalized) as image:
        assert not image.read().any()
        image.write(data)
        same(party.read(image.native, (data.nbytes,)).view(data.dtype).reshape(data.shape), data)


@pytest.mark.parametrize("shape", [(5, 7, 3), (5, 64, 3), (2, 5, 7, 3)], ids=str)
def test_three_channels_are_stored_as_four(party, shape):
    stored, region = np.zeros((*shape[:-1], 4), np.uint8), np.s_[..., 1:3, 2:6, :3]
    stored[..., 3], stored[region] = 255, pattern(1, stored[region].shape)
    with crossbuf.image(shape, "uint8", home="d3d12") as image:
        image.write(stored[region].copy(), region=region)
        same(party.read(image.native, stored.shape), stored)
        same(image.read(), stored[..., :3])
        with image.access("cpu") as array:
            array += 1
        stored[..., :3] += 1
        same(party.read(image.native, stored.shape), stored)


@pytest.mark.parametrize("shape", [(5, 7, 4), (5, 64, 4), (3, 5, 7, 4), (300, 300, 4)], ids=str)
@pytest.mark.parametrize("kind", ["buffer", "image"])
def test_a_region_leaves_the_rest(party, kind, shape):
    region = (slice(1, 3), slice(2, 4))
    with getattr(crossbuf, kind)(shape, "uint8", home="d3d12") as resource:
        assert not party.read(resource.native, shape).any()
        party.fill(resource.native, expected := pattern(1, shape))
        expected[region] = pattern(2, shape)[region]
        resource.write(expected[region], region=region)
        same(party.read(resource.native, shape), expected)
        same(resource.read(region=region), expected[region])
        with resource.access("cpu") as array:
            same(array, expected)
            array += 1
        same(party.read(resource.native, shape), expected + 1)


def test_blue_first_textures_read_as_red_first(party):
    native = party.create(SHAPE[1::-1], BGRA8)
    with crossbuf.share(native) as image:
        image.write(pattern(1))
        same(party.read(native), pattern(1)[..., [2, 1, 0, 3]])
        with image.access("cpu", "read") as array:
            same(array, pattern(1))


def test_depth_is_read_and_not_written(party):
    depths = np.linspace(0, 1, 15, dtype="float32").reshape(3, 5)
    native = party.create((5, 3), D32, flags=DEPTH_STENCIL)
    party.fill(native, depths.view("uint8"))
    with crossbuf.share(native) as image:
        same(image.read(region=(slice(1, 2), slice(2, 5))), depths[1:2, 2:])
        with pytest.raises(crossbuf.Unsupported, match="depth"):
            image.write(depths)


@pytest.mark.parametrize("heap", [UPLOAD, READBACK])
def test_one_way_heaps_are_mapped(party, heap):
    with crossbuf.share(party.create([240], heap=heap), shape=SHAPE) as buffer:
        buffer.write(pattern(1))
        assert (buffer.route("cpu").name, buffer.route("cpu").copies) == ("mapped", 0)
        with buffer.access("cpu", "read") as array:
            same(array, pattern(1))


def test_references_are_counted_and_given_back(party):
    native = party.create([240])
    with crossbuf.share(native) as buffer:
        assert buffer.native is native and live_objects()["d3d12 resource"] == 1
        assert app("references", native.handle, result=ctypes.c_uint) == 2
        buffer.read()
    assert app("references", native.handle, result=ctypes.c_uint) == 1 and not live_objects()

    queue = party.own(app("queue", party.spec.device, 0))
    device = crossbuf.D3D12Device(party.spec.device, queue)
    assert device == crossbuf.D3D12Device(ctypes.c_void_p(party.spec.device), queue) != party.spec
    assert (device.luid, device.name, device.native) == (party.spec.luid, party.spec.name, queue)
    del device
    gc.collect()
    assert app("references", queue, result=ctypes.c_uint) == 1


def test_bad_input_is_named(party):
    own = party.spec
    with pytest.raises(ValueError, match="device is not an ID3D12Device"):
        crossbuf.D3D12Device(own.queue, own.device)
    with pytest.raises(ValueError, match="queue is null"):
        crossbuf.D3D12Device(own.device, None)
    with pytest.raises(ValueError, match="not an ID3D12Resource"):
        crossbuf.share(crossbuf.D3D12Resource(own, own.queue))
    with pytest.raises(crossbuf.Unsupported, match="format 24"):
        crossbuf.share(party.create((4, 4), R10G10B10A2))
    with pytest.raises(ValueError, match="has 16"):
        crossbuf.share(party.create([16]), shape=17)
    with pytest.raises(crossbuf.Unsupported, match="limit"):
        crossbuf.image((2, 20000), "uint8", home=users_device())


@pytest.mark.parametrize("kind", ["buffer", "image"])
def test_a_wait_times_out_sees_ctrl_c_and_loses_nothing(party, kind, monkeypatch):
    with getattr(crossbuf, kind)(SHAPE, "uint8", home="d3d12") as resource:
        party.fill(resource.native, pattern(1))
        with party.stalled():
            threading.Timer(0.1, _thread.interrupt_main).start()
            with pytest.raises(KeyboardInterrupt):
                resource.read()
            monkeypatch.setenv("CROSSBUF_TIMEOUT", "0.1")
            with pytest.raises(crossbuf.WaitTimeout, match="d3d12"):
                resource.read()
            monkeypatch.delenv("CROSSBUF_TIMEOUT")
        same(resource.read(), pattern(1))


def test_a_mapped_array_outlives_its_buffer():
    with crossbuf.buffer(SHAPE, "uint8", home="d3d12", guests=["cpu"], require="zero-copy") as buffer:
        buffer.write(pattern(1))
        with buffer.access("cpu") as array:
            pass
    same(array, pattern(1))

"""An application's own shared heaps, and what it placed in them."""

import _winapi

import pytest

import crossbuf
from tests.conformance.checks import any_route, same
from tests.support.party import SHAPE, pattern

from .d3d12 import RGBA8, app

pytestmark = any_route
SIZE, OFFSET = 2 << 16, 1 << 16
ANYTHING, ONLY_TARGETS, NO_TARGETS, CROSS_ADAPTER_HEAP = 0, 0x84, 0x44, 0x20
TARGET, UNORDERED, CROSS_ADAPTER = 0x1, 0x4, 0x10
SAMPLED, STORAGE, ATTACHMENT = 0x7, 0x8, 0x10


def placed(owner, heap_flags, flags, format=0):
    """A resource at `OFFSET`, and the value of a handle to its heap."""
    device, extent = owner.spec.device, SHAPE[1::-1] if format else (pattern(0).size, 1)
    heap = owner.own(app("heap", device, SIZE, heap_flags))
    resource = owner.own(app("place", device, heap, OFFSET, format, *extent, flags))
    owner.cleanup.callback(_winapi.CloseHandle, value := app("export", device, heap))
    return crossbuf.D3D12Resource(owner.spec, resource), value


def trade(owner, native, resource, guest, raw=False):
    owner.fill(native, pattern(1))
    owner.finish()
    with resource.access(guest.spec, raw=raw) as view:
        same(guest.read(view), pattern(1))
        guest.fill(view, pattern(2))
    same(owner.read(native), pattern(2))


@pytest.mark.parametrize(
    ("home", "heap_flags", "flags", "usage"),
    [
        *((home, ANYTHING, TARGET | UNORDERED, None) for home in ("d3d12-user", "cuda", "hip")),
        ("d3d12-user", ONLY_TARGETS, TARGET | UNORDERED, None),
        ("d3d12-user", NO_TARGETS, UNORDERED, None),
        *((home, NO_TARGETS, UNORDERED, SAMPLED | STORAGE) for home in ("d3d12-user", "cuda")),
        ("d3d12-user", ANYTHING, TARGET, SAMPLED | ATTACHMENT),
        ("d3d12-user", ANYTHING, 0, SAMPLED),
    ],
)
def test_a_texture_has_the_flags_of_its_usage_or_else_all_that_the_heap_allows(
    stage, home, heap_flags, flags, usage
):
    owner, guest = stage.parties("d3d12", home)
    native, value = placed(owner, heap_flags, flags, RGBA8)
    handle = crossbuf.Handle("d3d12-heap", value, SIZE, offset=OFFSET, tiling="optimal", usage=usage)
    with crossbuf.from_handle(handle, home=guest.spec, shape=SHAPE, dtype="uint8") as image:
        assert image.route(guest.spec, raw=True).name == "direct"
        trade(owner, native, image, guest, raw=True)


def test_a_buffer_is_placed_in_a_cross_adapter_heap(stage):
    owner, guest = stage.parties("d3d12", "d3d12-user")
    native, value = placed(owner, CROSS_ADAPTER_HEAP, CROSS_ADAPTER)
    handle = crossbuf.Handle("d3d12-heap", value, SIZE, offset=OFFSET)
    with crossbuf.from_handle(handle, home=guest.spec, shape=SHAPE) as buffer:
        assert buffer.route(guest.spec).name == "direct"
        trade(owner, native, buffer, guest)


def test_an_adopted_placed_resource_has_no_handle_and_is_copied(stage):
    owner, guest = stage.parties("d3d12", "cuda")
    native, _ = placed(owner, ANYTHING, 0)
    with crossbuf.share(native, shape=SHAPE) as buffer:
        route = buffer.route(guest.spec)
        assert (route.name, route.copies) == ("external", 1)
        trade(owner, native, buffer, guest)

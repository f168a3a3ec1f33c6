"""Vulkan's images through Win32 and Direct3D 12 handles."""

import numpy as np
import pytest

import crossbuf
from tests.conformance.checks import any_route, same

pytestmark = any_route
SHAPE = (7, 13, 4)
OPAQUE = ("opaque-win32", "opaque-win32-kmt")


def texels(seed):
    return np.random.default_rng(seed).integers(0, 256, SHAPE, np.uint8)


def both_ways(*ends):
    """Each end is a party, and the resource that it has."""
    for seed, ((writer, source), (reader, target)) in enumerate((ends, ends[::-1])):
        with source.access(writer.spec, raw=True) as native:
            writer.fill(native, texels(seed))
        with target.access(reader.spec, raw=True) as native:
            same(reader.read(native, SHAPE), texels(seed))


@pytest.mark.parametrize(
    ("home", "guest"),
    [("d3d12", "vulkan"), ("vulkan", "d3d12"), *(("vulkan", guest) for guest in ("cuda", "hip", "opengl"))],
)
def test_one_image_is_shared_with_no_host_wait(stage, home, guest):
    home, guest = stage.parties(home, guest)
    image = stage.cleanup.enter_context(crossbuf.image(SHAPE, "uint8", home=home.spec, guests=[guest.spec]))
    route = image.route(guest.spec, raw=True)
    assert (route.name, route.copies, route.blocks) == ("external", 0, False), route
    both_ways((home, image), (guest, image))


@pytest.mark.parametrize(
    ("exporter", "kind", "importer"),
    [
        *(("d3d12", kind, "vulkan") for kind in ("d3d12-resource", "d3d12-heap")),
        *(("vulkan", kind, importer) for kind in OPAQUE for importer in ("vulkan", "cuda", "hip", "opengl")),
    ],
)
def test_later_writes_cross_an_exported_image(stage, exporter, kind, importer):
    first, second = stage.parties(exporter, importer)
    ours = stage.cleanup.enter_context(crossbuf.image(SHAPE, "uint8", home=first.spec, exportable=kind))
    ours.export().close()
    with ours.export() as handle:
        assert (handle.kind, handle.tiling, handle.dedicated) == (kind, "optimal", kind != "d3d12-heap")
        theirs = stage.cleanup.enter_context(crossbuf.from_handle(handle, home=second.spec))
    both_ways((first, ours), (second, theirs))


@pytest.mark.parametrize("guest", ["cuda", "d3d12"])
def test_opengl_is_told_the_layout_of_a_new_texture(stage, monkeypatch, guest):
    monkeypatch.setenv("CROSSBUF_ROUTE", "external")
    home, guest = stage.parties("opengl", guest)
    with crossbuf.image(SHAPE, "uint8", home=home.spec, guests=[guest.spec]) as image:
        assert not home.read(image.native, SHAPE).any()
        assert image.route(guest.spec, raw=True).name == "external"


def test_later_writes_cross_a_texture_that_opengl_exports(stage):
    first, second = stage.parties("opengl", "cuda")
    ours = stage.cleanup.enter_context(crossbuf.image(SHAPE, "uint8", home=first.spec, exportable=True))
    first.fill(ours.native, texels(2))
    with ours.export() as handle:
        theirs = stage.cleanup.enter_context(crossbuf.from_handle(handle, home=second.spec))
    with theirs.access(second.spec, raw=True) as native:
        same(second.read(native, SHAPE), texels(2))
    both_ways((first, ours), (second, theirs))


def test_a_tiling_that_opengl_lacks_is_refused(stage, monkeypatch):
    (party,) = stage.parties("opengl")
    with crossbuf.image(SHAPE, "uint8", home="vulkan", exportable=True) as image, image.export() as handle:
        handle.tiling = "linear"
        monkeypatch.setattr(crossbuf.device("vulkan")._context.external, "memory_imports", ())
        with pytest.raises(crossbuf.Unsupported, match="no linear tiling"):
            crossbuf.from_handle(handle, home=party.spec)

"""`stable=True` gives every guest one address, whatever the route."""

import pytest

import crossbuf
from tests.conformance.checks import any_route, same, takes_turns
from tests.support.party import SHAPE, pattern
from tests.support.stage import Case, over

pytestmark = any_route


def address(array):
    return array.ptr if hasattr(array, "ptr") else array.base_data.int_ptr


@pytest.mark.parametrize("invited", [True, False])
@over(
    [
        Case(home, guest, kind)
        for home, guest in [
            ("opengl", "cuda"),
            ("opengl", "cuda-second"),
            ("opengl", "opencl-gpu"),
            ("opengl-semaphores", "cuda"),
            ("vulkan", "opencl-external"),
        ]
        for kind in ("buffer", "image")
    ],
    quick=True,
)
def test_an_array_from_the_first_block_serves_in_later_ones(cuda_standin, stage, case, invited):
    scene = stage.scene(case, invited=invited, stable=True)
    for _ in range(2):
        assert scene.route().stable and scene.route().on_device == (case.guest != "cuda-second")
        with scene.access() as kept:
            pass
        for seed in range(2):
            scene.resource.write(scene.guest.new(pattern(9)))
            with scene.access("overwrite") as array:
                assert address(array) == address(kept)
                scene.guest.fill(kept, pattern(seed))
            same(scene.read_at_home(), pattern(seed))
        takes_turns(scene)
        scene.resource.resize(SHAPE)


def test_a_route_without_an_address_costs_one_copy_and_says_so(cuda_standin, stage, monkeypatch):
    monkeypatch.setenv("CROSSBUF_ROUTE", "registered")
    route = stage.scene(Case("opengl", "cuda"), stable=True).route()
    assert (route.name, route.copies, route.blocks) == ("registered", 1, False)
    assert "stable=True" in route.detail
    with pytest.raises(crossbuf.Unsupported, match="stable=True"):
        stage.scene(Case("opengl", "cuda"), stable=True, require="zero-copy")


def test_a_host_wait_is_preferred_to_that_copy(cuda_standin, stage):
    route = stage.scene(Case("opengl", "cuda"), stable=True, require="zero-copy").route()
    assert (route.name, route.stable, route.blocks) == ("external", True, True)


def test_a_raw_image_is_stable_or_refused(cuda_standin, stage, monkeypatch):
    case = Case("opengl", "cuda", "image", raw=True)
    assert stage.scene(case, stable=True).route().stable
    monkeypatch.setenv("CROSSBUF_ROUTE", "registered")
    with pytest.raises(crossbuf.Unsupported, match="raw=True"):
        stage.scene(case, stable=True).route()


def test_stable_is_a_switch():
    with pytest.raises(ValueError, match="True or False"):
        crossbuf.buffer(1, "uint8", home="cpu", stable="cuda")

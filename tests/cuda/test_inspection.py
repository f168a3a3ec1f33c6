"""A registration or an import that made something other than was asked for is rejected at planning."""

import pytest

import crossbuf
from tests.conformance.checks import any_route, takes_turns
from tests.support.stage import Case

pytestmark = any_route

BUFFERS = [("opengl", "mutable-buffer", "registered"), ("vulkan", "buffer", "external")]
IMAGES = [("opengl", "mutable-image", "registered"), ("vulkan", "image", "external")]


def planned(stage, standin, case, option):
    stage.parties(case.home, case.guest)
    standin.set(option, True)
    scene = stage.scene(case)
    takes_turns(scene)
    return scene.route()


@pytest.mark.parametrize(("home", "kind", "route"), BUFFERS)
def test_a_short_mapping_is_rejected(stage, api, standin, home, kind, route):
    found = planned(stage, standin, Case(home, api, kind), "short_mappings")
    assert found.name == "staged" and "but it mapped" in found.rejected[route]


@pytest.mark.parametrize(("home", "kind", "route"), IMAGES)
@pytest.mark.parametrize("option", ["narrow_arrays", "half_channels"])
def test_an_array_of_another_extent_or_channels_is_not_used(stage, api, standin, home, kind, route, option):
    found = planned(stage, standin, Case(home, api, kind), option)
    assert "but it made an array of" in found.detail + str(found.rejected)


def test_an_array_of_another_element_is_not_used(gl, cuda_standin):
    cuda_standin.set("half_elements", True)
    with crossbuf.share(gl.texture((3, 2), 4, dtype="f4")) as image:
        found = image.route("cuda")
    assert "4 channels of f2, not 3 x 2 with 4 channels of f4" in found.detail + str(found.rejected)


@pytest.mark.parametrize("kind", ["mutable-buffer", "mutable-image"])
def test_a_warm_block_inspects_nothing(stage, api, standin, kind):
    scene = stage.scene(Case("opengl", api, kind))
    takes_turns(scene)
    standin.reset_counts()
    with scene.access():
        pass
    assert not [call for call in standin.calls() if "Descriptor" in call or "AddressRange" in call]


def test_a_driver_that_will_not_describe_an_array_keeps_its_route(stage, api, standin):
    stage.parties("opengl", api)
    standin.fail(f"{'cu' if api == 'cuda' else api}Array3DGetDescriptor", 400, times=-1)
    scene = stage.scene(Case("opengl", api, "mutable-image", raw=True))
    assert (scene.route().name, scene.route().copies) == ("registered", 0)
    takes_turns(scene)

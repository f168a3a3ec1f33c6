"""What crossbuf promises on any one GPU, where `tests/conformance` expects the software drivers' routes."""

import pytest

import crossbuf
from crossbuf._apis.cuda.context import CudaContext
from tests.conformance.checks import guest_sees_home_writes, home_sees_guest_writes, takes_turns
from tests.support.stage import Case

# The route's name and its copies.
ON_ONE_GPU = {
    Case("opengl", "cuda"): ("registered", 0),
    Case("opengl", "cuda", "mutable-buffer"): ("registered", 0),
    Case("opengl", "cuda", "immutable-buffer"): ("registered", 0),
    Case("opengl", "cuda", "mutable-image"): ("registered", 1),
    Case("opengl", "cuda", "immutable-image", raw=True): ("registered", 0),
    Case("cuda", "opengl"): ("external", 0),
    Case("vulkan", "cuda"): ("external", 0),
    Case("vulkan", "cuda", "image"): ("external", 1),
    Case("vulkan", "cuda", "image", raw=True): ("external", 0),
    Case("cuda", "vulkan"): ("external", 0),
    Case("vulkan", "opengl"): ("external", 0),
    Case("vulkan", "opengl", "image"): ("external", 0),
    Case("opengl", "vulkan"): ("external", 0),
    Case("opengl", "vulkan", "image"): ("external", 0),
    Case("vulkan", "vulkan-user-semaphores"): ("external", 0),
    Case("vulkan-user-semaphores", "opengl", "exportable-image"): ("external", 0),
    Case("vulkan-user-semaphores", "cuda", "exportable-buffer"): ("external", 0),
    Case("cuda", "cuda-stream"): ("direct", 0),
}


@pytest.fixture
def scene(stage, case):
    home, guest = (crossbuf.device(party.spec) for party in stage.parties(case.home, case.guest))
    if home.uuid != guest.uuid:
        pytest.skip("the two APIs are on different devices")
    return stage.scene(case)


@pytest.mark.parametrize("case", ON_ONE_GPU, ids=str)
def test_memory_stays_on_the_device(scene, case):
    route = scene.route()
    assert (route.name, route.copies) == ON_ONE_GPU[case], route
    takes_turns(scene)


@pytest.mark.parametrize("case", ON_ONE_GPU, ids=str)
def test_the_host_does_not_wait(scene, case):
    route = scene.route()
    if route.name == "external" and any(crossbuf.device(party.spec).software for party in scene[1:3]):
        pytest.skip("a software driver may have no external semaphores")
    assert not route.blocks, route


@pytest.mark.parametrize("check", [guest_sees_home_writes, home_sees_guest_writes])
@pytest.mark.parametrize("case", [Case("cuda", "cuda-stream")], ids=str)
def test_the_checks_notice_a_missing_wait_on_this_driver(scene, check):
    slow = scene.home if check is guest_sees_home_writes else scene.guest
    check(scene)
    scene.resource.write(scene.resource.read() * 0)
    slow.slowness = 1000
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(CudaContext, "order", lambda *_: None)
        # Programs hold the methods that they call.
        scene.resource._state.forget_programs()
        with pytest.raises(AssertionError, match="wrong bytes"):
            check(scene)
    slow.slowness = 1
    slow.read(slow.new(scene.resource.read()))

"""A machine with CUDA and OpenGL alone, as most containers are, keeps its data on the device."""

import pytest

import crossbuf
from crossbuf import _apis
from tests.conformance.checks import same, takes_turns
from tests.feeds.rig import PATIENCE, runtime  # noqa: F401
from tests.support.party import SHAPE, pattern
from tests.support.stage import Case


@pytest.fixture(autouse=True)
def no_vulkan(monkeypatch):
    def absent():
        raise crossbuf.Unsupported("libvulkan.so.1 could not be loaded.")

    monkeypatch.setattr(_apis.load("vulkan"), "contexts", absent)


@pytest.mark.parametrize("kind", ["image", "buffer"])
def test_a_cuda_feed_reaches_opengl(cuda_standin, stage, kind):
    cuda, opengl = stage.parties("cuda", "opengl")
    with (
        crossbuf.publish("camera", SHAPE, "uint8", home=cuda.spec, kind=kind) as feed,
        crossbuf.subscribe("camera", home=opengl.spec) as viewer,
    ):
        for index in range(5):
            with feed.access(cuda.spec, "overwrite") as lent:
                cuda.fill(lent, pattern(index))
            with viewer.next(PATIENCE) as frame:
                same(opengl.read(frame.native), pattern(index))
        assert (viewer.route.name, viewer.route.on_device) == ("external", True)


def test_a_stable_buffer_is_registered_and_copied(cuda_standin, stage):
    scene = stage.scene(Case("opengl", "cuda"), stable=True)
    route = scene.route()
    assert (route.name, route.copies, route.stable) == ("registered", 1, True)
    takes_turns(scene)

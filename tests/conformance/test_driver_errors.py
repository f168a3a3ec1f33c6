"""Each driver call that a resource makes is failed in turn."""

import pytest

import crossbuf
from tests.support.party import pattern
from tests.support.stage import Case, over

from .checks import any_route, live_objects, same, takes_turns

pytestmark = any_route
# Out of memory, in each API's terms.
CODES = {"cu": 2, "cl": -5, "vk": -2}
# These undo something, or only ask a question.
NEVER_FAIL = (
    "Release",
    "Retain",
    "Free",
    "Destroy",
    "Unregister",
    "Unmap",
    "cuCtx",
    "Info",
    "host_waits",
    "glImport",
    "glWait",
    "glSignal",
)
GL_CASES = [
    Case("opengl", guest, kind)
    for guest in ("cuda", "opencl-gpu")
    for kind in ("mutable-buffer", "mutable-image")
]
OTHER_CASES = [Case("cpu", "cuda"), Case("cpu", "cuda-integrated"), Case("cuda", "opengl", "image")]
OTHER_CASES += [Case("cpu", "opencl-gpu"), Case("opencl-gpu", "opengl")]
OTHER_CASES += [Case("vulkan-user", "cpu", "image"), Case("vulkan-user", "opengl")]
OTHER_CASES += [Case("vulkan-semaphores", "vulkan-user-semaphores"), Case("vulkan", "cuda", "image")]


@pytest.fixture
def standin(request, case):
    if "vulkan" in str(case) and "cuda" not in str(case):
        return request.getfixturevalue("vulkan_standin")
    return request.getfixturevalue("cuda_standin" if "cuda" in str(case) else "opencl_standin")


def _failing_each_call(standin, action):
    """Learn the calls of `action`, and run it with each failing. Yields the call, and whether it raised."""
    standin.reset_counts()
    action()
    for call, count in standin.calls().items():
        for earlier in range(0 if any(word in call for word in NEVER_FAIL) else count):
            standin.fail(call, CODES[call[:2]], after=earlier)
            error = None
            try:
                action()
            except crossbuf.Error as raised:
                error = raised.with_traceback(None)
            standin.fail(call, CODES[call[:2]], times=0)
            if isinstance(error, crossbuf.DriverError):
                assert (error.call, error.code) == (call, CODES[call[:2]])
            failed = error is not None
            del error
            yield call, failed


@over(GL_CASES + OTHER_CASES)
def test_a_failed_creation_leaves_nothing(stage, case, standin):
    stage.scene(case).resource.close()
    before, made = live_objects(), []
    for call, failed in _failing_each_call(standin, lambda: made.append(stage.scene(case))):
        if not failed:
            takes_turns(made[-1])
        while made:
            made.pop().resource.close()
        assert live_objects() == before, call


@over(GL_CASES + OTHER_CASES)
def test_a_failed_hand_over_leaves_the_resource_at_home(scene, standin):
    def visit():
        with scene.access():
            pass

    scene.resource.write(pattern(1))
    visit()
    failures = 0
    for _, failed in _failing_each_call(standin, visit):
        failures += failed
        same(scene.resource.read(), pattern(1))
        same(scene.read_at_home(), pattern(1))
    assert failures
    takes_turns(scene)


def test_a_batch_that_fails_part_way_leaves_nothing_mapped(cuda_standin, stage):
    scenes = [stage.scene(Case("opengl", "cuda", "mutable-buffer")) for _ in range(2)]
    cuda_standin.fail("cuGraphicsResourceGetMappedPointer", 999, after=1)
    cuda_standin.reset_counts()
    with pytest.raises(crossbuf.DriverError) as caught, crossbuf.access([s.resource for s in scenes], "cuda"):
        pass
    assert (caught.value.api, caught.value.code) == ("cuda", 999)
    calls = cuda_standin.calls()
    assert calls["cuGraphicsMapResources"] == calls["cuGraphicsUnmapResources"] == 1
    for scene in scenes:
        takes_turns(scene)

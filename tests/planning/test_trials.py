"""A route is promised only after a trial hand-over, and a later failure does not degrade it for good."""

from itertools import pairwise

import pytest

import crossbuf
from crossbuf._apis.opengl.external import GLExternalSharing
from crossbuf._apis.vulkan.context import VulkanContext
from crossbuf._apis.vulkan.external import VulkanExternalSharing
from tests.conformance.checks import any_route, takes_turns
from tests.support.party import SHAPE
from tests.support.stage import Case, over

SEMAPHORE_CALLS = [
    "cuImportExternalSemaphore",
    "cuWaitExternalSemaphoresAsync",
    "cuSignalExternalSemaphoresAsync",
]


@pytest.mark.parametrize("call", SEMAPHORE_CALLS)
@over([Case("vulkan-semaphores", "cuda-lazy"), Case("vulkan-binary", "cuda-lazy", "image")], quick=True)
def test_semaphores_that_fail_are_not_promised(cuda_standin, stage, case, call):
    cuda_standin.fail(call, 801, times=-1)
    scene = stage.scene(case)
    route = scene.route()
    assert (route.name, route.blocks) == ("external", True)
    assert call in route.wait_reason and route.wait_reason in str(route)
    takes_turns(scene)


@any_route
def test_an_import_that_cannot_be_acquired_is_not_promised(opencl_standin, stage):
    opencl_standin.fail("clEnqueueAcquireExternalMemObjectsKHR", -5, times=-1)
    scene = stage.scene(Case("vulkan", "opencl-external"))
    assert "clEnqueueAcquireExternalMemObjectsKHR" in scene.route().rejected["external"]
    takes_turns(scene)


def test_a_route_says_why_the_host_waits(vulkan_standin, stage):
    waiting = stage.scene(Case("vulkan", "opengl")).route()
    assert waiting.blocks and "semaphore" in waiting.wait_reason


def test_planning_leaves_memory_alone_that_others_hold(cuda_standin, stage, monkeypatch):
    home, guest = stage.parties("vulkan-semaphores", "cuda-lazy")
    with crossbuf.buffer(SHAPE, "uint8", home=home.spec, exportable=True) as resource:
        resource.export().close()
        named, acquire = [], VulkanExternalSharing.acquire

        def spy(self, memories, *rest):
            named.append(len(memories))
            acquire(self, memories, *rest)

        monkeypatch.setattr(VulkanExternalSharing, "acquire", spy)
        assert not resource.route(guest.spec).blocks
        assert named == [0]


@pytest.mark.parametrize("owner", [GLExternalSharing, VulkanExternalSharing])
@pytest.mark.parametrize("method", ["acquire", "release"])
@pytest.mark.parametrize("after_the_call", [False, True])
def test_semaphores_come_back_after_an_interrupt(vulkan_standin, stage, owner, method, after_the_call):
    scene = stage.scene(Case("vulkan-semaphores", "opengl", "image"))
    original, struck = getattr(owner, method), []

    def interrupt_once(*arguments):
        if struck or after_the_call:
            original(*arguments)
        if not struck:
            struck.append(True)
            raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, method, interrupt_once)
        with pytest.raises(KeyboardInterrupt), scene.access():
            pass
    # The resource's next call finishes a hand-over that was cut short.
    scene.resource.read()
    takes_turns(scene)
    vulkan_standin.reset_counts()
    with scene.access():
        pass
    calls = vulkan_standin.calls()
    assert (calls["glWaitSemaphoreEXT"], calls["glSignalSemaphoreEXT"], calls["host_waits"]) == (1, 1, 0)
    assert not scene.route().blocks


@pytest.mark.parametrize(("times", "blocks"), [(1, False), (-1, True)])
def test_only_a_lasting_failure_leaves_the_host_waiting(cuda_standin, stage, times, blocks):
    scene = stage.scene(Case("vulkan-binary", "cuda-lazy"))
    cuda_standin.fail("cuWaitExternalSemaphoresAsync", 999, times=times)
    with pytest.raises(crossbuf.DriverError), scene.access():
        pass
    takes_turns(scene)
    assert scene.route().blocks == blocks == ("999" in scene.route().wait_reason)


def test_no_semaphore_is_signalled_while_its_last_wait_may_be_pending(vulkan_standin, stage, monkeypatch):
    """A wait is known to be over once the other direction has followed it, or the host has waited."""
    scene = stage.scene(Case("vulkan-semaphores", "vulkan-user-semaphores"))
    events, release, wait = [], VulkanExternalSharing.release, VulkanContext.wait

    def signalling(self, memories, queue, signal):
        events.append(signal.semaphore)
        release(self, memories, queue, signal)

    monkeypatch.setattr(VulkanExternalSharing, "release", signalling)
    monkeypatch.setattr(VulkanContext, "wait", lambda *arguments: events.append(None) or wait(*arguments))
    vulkan_standin.fail("vkQueueSubmit", -2, after=1)
    with pytest.raises(crossbuf.DriverError), scene.access():
        pass
    assert events.count(None) and not any(first is second is not None for first, second in pairwise(events))

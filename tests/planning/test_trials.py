"""A route is promised only after a trial hand-over, and a later failure does not degrade it for good."""

from functools import partial
from itertools import count, pairwise

import pytest

import crossbuf
from crossbuf._apis.vulkan.context import VulkanContext
from crossbuf._apis.vulkan.external import VulkanExternalSharing
from crossbuf._apis.vulkan.queues import Submitter
from crossbuf._core.external import ExternalSharing
from tests.conformance.checks import any_route, takes_turns
from tests.support.interception import intercepted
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
        monkeypatch.setattr(VulkanExternalSharing, "acquire_calls", ExternalSharing.acquire_calls)
        assert not resource.route(guest.spec).blocks
        assert named == [0]


@pytest.mark.parametrize("step", range(4), ids=["home signals", "guest waits", "guest signals", "home waits"])
@pytest.mark.parametrize("after_the_call", [False, True])
def test_semaphores_come_back_after_an_interrupt(vulkan_standin, stage, monkeypatch, step, after_the_call):
    scene, steps, submit = (
        stage.scene(Case("vulkan-semaphores", "opengl", "image")),
        count(),
        Submitter.submit,
    )
    scene.route()

    def interrupt_once(perform):
        due = next(steps) == step
        if after_the_call or not due:
            perform()
        if due:
            raise KeyboardInterrupt

    def in_opengl(call, signature, function, arguments):
        perform = partial(function, *arguments)
        return (
            interrupt_once(perform) if call in ("glWaitSemaphoreEXT", "glSignalSemaphoreEXT") else perform()
        )

    monkeypatch.setattr(
        Submitter, "submit", lambda *given, **named: interrupt_once(partial(submit, *given, **named))
    )
    scene.resource._state.forget_programs()
    with intercepted(in_opengl), pytest.raises(KeyboardInterrupt), scene.access():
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
    events, wait = [], VulkanContext.wait
    scene.route()

    def noting_signals(call, signature, function, arguments):
        result = function(*arguments)
        if call == "vkQueueSubmit" and arguments[1] and arguments[2].signalSemaphoreCount:
            events.append((arguments[0], arguments[2].pSignalSemaphores[0]))
        return result

    monkeypatch.setattr(VulkanContext, "wait", lambda *arguments: events.append(None) or wait(*arguments))
    vulkan_standin.fail("vkQueueSubmit", -2, after=1)
    with intercepted(noting_signals), pytest.raises(crossbuf.DriverError), scene.access():
        pass
    assert events[0]
    assert events.count(None) and not any(first and first == second for first, second in pairwise(events))

"""Waits that no ordinary hand-over reaches."""

import os

import pyopencl as cl
import pytest

import crossbuf
from tests.conformance.checks import any_route, same
from tests.external.helpers import EXTENT
from tests.foreign.user_vulkan import Application
from tests.reliability.sabotage import CODES, OUT_OF_MEMORY
from tests.support.opencl import CLParty
from tests.support.party import SHAPE, pattern
from tests.support.stage import Case, over
from tests.support.vulkan import USUAL_EXTENSIONS, VulkanParty, as_native, device_of

pytestmark = any_route


def test_closing_a_vulkan_device_waits_for_its_resources(watch, stage):
    application = stage.cleanup.enter_context(Application(USUAL_EXTENSIONS))
    party = VulkanParty(stage.cleanup, device_of(application))
    with crossbuf.buffer(SHAPE, "u1", home=party.spec) as resource:
        watch.use(party, resource.native)
        party.spec.close()
        watch.free(party)


def test_vulkan_memory_is_not_freed_under_its_zeroing_when_a_wait_fails(watch, stage, vulkan_standin):
    (party,) = stage.parties("vulkan-user")
    vulkan_standin.fail("vkWaitForFences", CODES[OUT_OF_MEMORY]["vk"])
    with pytest.raises(crossbuf.DriverError, match="vkWaitForFences"):
        crossbuf.buffer(SHAPE, "u1", home=party.spec)
    watch.free(party)


def test_a_bgra_image_is_filled_and_read_through_another(watch, stage):
    (party,) = stage.parties("vulkan-user")
    made = party.application.image(EXTENT, "bgra8")
    stage.cleanup.callback(made.close)
    with crossbuf.share(as_native(party.spec, made)) as resource:
        watch.use(party, resource.native)
        resource.write(pattern(1))
        watch.use(party, resource.native)
        same(resource.read(), pattern(1))
        watch.read_on_host(party)


def test_a_semaphore_is_not_destroyed_while_it_is_waited_for(stage, vulkan_standin):
    (party,) = stage.parties("vulkan-user-semaphores")
    with crossbuf.buffer(SHAPE, "u1", home=party.spec, exportable=True) as resource, resource.export():
        # More than crossbuf keeps.
        for _ in range(20):
            timeline = party.application.semaphore(timeline=True, initial=1, exportable=True)
            stage.cleanup.callback(timeline.close)
            stage.cleanup.callback(os.close, descriptor := timeline.export())
            counter = crossbuf.Handle("timeline-fd", descriptor)
            with resource.access(party.spec, wait=(counter, 1), signal=(counter, 2)):
                pass
    assert vulkan_standin.validation_messages() == []


@over([Case("opencl-gpu", "opencl-gpu")], quick=True)
def test_an_event_is_flushed_before_another_queue_waits_for_it(stage, scene, opencl_standin):
    other = CLParty(stage.cleanup, cl.CommandQueue(scene.guest.queue.context))
    with scene.resource.access(scene.guest.spec, stream=other.queue) as array:
        array.add_event(cl.enqueue_marker(scene.guest.queue))
    assert opencl_standin.violations() == []

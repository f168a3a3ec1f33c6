"""Waits that no ordinary hand-over reaches."""

import os
from contextlib import suppress
from functools import partial

import numpy as np
import pyopencl as cl
import pytest

import crossbuf
from tests.conformance.checks import any_route, same
from tests.external.helpers import EXTENT
from tests.feeds.rig import PATIENCE, eventually, runtime  # noqa: F401
from tests.foreign.binding import TIMEOUT
from tests.foreign.user_vulkan import Application
from tests.opengl.raw import GL
from tests.reliability.sabotage import CODES, OUT_OF_MEMORY
from tests.support.interception import intercepted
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


@pytest.mark.parametrize(("code", "times"), [(CODES[OUT_OF_MEMORY]["vk"], 1), (TIMEOUT, 10**9)])
@pytest.mark.parametrize("after", range(2))
def test_a_brokers_memory_is_not_freed_under_its_work_when_a_wait_fails(
    stage, vulkan_standin, monkeypatch, code, times, after
):
    home, guest = stage.parties("opengl", "vulkan")
    monkeypatch.setenv("CROSSBUF_TIMEOUT", "0.01")
    vulkan_standin.fail("vkWaitForFences", code, after, times)
    with suppress(crossbuf.Error):
        stage.cleanup.enter_context(crossbuf.buffer(SHAPE, "u1", home=home.spec, exportable="opaque-fd"))
    vulkan_standin.fail("vkWaitForFences", code, times=0)
    monkeypatch.delenv("CROSSBUF_TIMEOUT")
    # What had to be kept is freed after the next wait.
    crossbuf.buffer(SHAPE, "u1", home=guest.spec).close()
    assert vulkan_standin.validation_messages() == []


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


@over([Case("opencl-unordered", "cpu")], quick=True)
def test_an_unmap_follows_a_map_that_timed_out(watch, scene, monkeypatch):
    watch.use(scene.home, scene.resource.native)
    with scene.home.stalled(), monkeypatch.context() as patch:
        patch.setenv("CROSSBUF_TIMEOUT", "0.01")
        with pytest.raises(crossbuf.WaitTimeout), scene.access():
            pass
    watch.use(scene.home, scene.resource.native)


@over([Case("vulkan-user-semaphores", "cuda-lazy", "private-buffer")], quick=True)
def test_command_buffers_do_not_pile_up_while_the_host_never_waits(stage, case, vulkan_standin):
    home, guest = stage.parties(case.home, case.guest)
    vulkan_standin.set("delay_ms", 0)
    made, array = home.application.buffer(256), guest.new(pattern(0, (1,)))
    stage.cleanup.callback(made.close)
    with crossbuf.share(as_native(home.spec, made), guests=[guest.spec]) as resource:
        assert not resource.route(guest.spec).blocks
        before = vulkan_standin.live()["command_buffer"]
        for start in range(256):
            resource.write(array, region=np.s_[start : start + 1], stream=guest.spec)
        assert vulkan_standin.live()["command_buffer"] < before + 128


@pytest.mark.parametrize("home", ["vulkan-user", "opencl-unordered"])
def test_a_frame_is_given_back_only_once_its_home_is_done_with_it(watch, stage, home):
    def given_back(slot):
        with suppress(TimeoutError):
            viewer.next(0)
        return feed._ring.board.try_lock(slot, writing=True) and not feed._ring.board.unlock(slot)

    (reader,) = stage.parties(home)
    with (
        crossbuf.publish("camera", SHAPE, "u1", home="cpu", kind="buffer") as feed,
        crossbuf.subscribe("camera", home=reader.spec) as viewer,
    ):
        if viewer.route.copies:
            pytest.skip("the home works on a copy of each frame")
        for seed in range(3):
            feed.write(pattern(seed))
            with viewer.next(PATIENCE) as frame:
                watch.use(reader, frame.native)
            eventually(partial(given_back, feed._ring.latest.number))
            watch.free(reader)


def test_the_host_waits_until_a_texture_has_its_parting_layout(stage):
    (party,) = stage.parties("opengl-semaphores")
    events = []

    def follow(call, signature, function, arguments):
        result = function(*arguments)
        if call == "glSignalSemaphoreEXT" and arguments[3]:
            events.append("layout")
        elif call == "glClientWaitSync" and result in (GL.ALREADY_SIGNALED, GL.CONDITION_SATISFIED):
            events.append("host wait")
        return result

    with crossbuf.image(SHAPE, "u1", home=party.spec, exportable=True) as image, image.export():
        with intercepted(follow), image.access(party.spec):
            pass
        assert events == ["layout", "host wait"]

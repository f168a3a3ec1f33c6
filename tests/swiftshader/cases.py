"""What only real semaphores can show. `test_lane.py` runs these with the plugin `lane.py`."""

import os
from contextlib import closing
from unittest import mock

import numpy as np
import pytest

import crossbuf
from crossbuf._core.ffi import ffi
from tests.conformance.checks import any_route, guest_sees_home_writes, home_sees_guest_writes
from tests.support.interception import intercepted
from tests.support.party import SHAPE, pattern
from tests.support.stage import CASES, Case, over

pytestmark = any_route

WITH_SEMAPHORES = {"vulkan", "vulkan-second", "vulkan-user"}
PAIRS = [case for case in CASES if case.home != case.guest and {case.home, case.guest} <= WITH_SEMAPHORES]
EACH_WAY = [Case("vulkan", "vulkan-user"), Case("vulkan-user", "vulkan", "image")]
ROUNDS = 1000


def test_the_validation_layer_is_listening(stage, vulkan_standin):
    (party,) = stage.parties("vulkan-user")
    with closing(party.application.buffer(64)) as made:
        made.fill(bytes(64), hazard=True)
    (message,) = vulkan_standin.validation_messages()
    assert "WRITE-AFTER-WRITE" in message


def read_at_once(party, native):
    with mock.patch.object(party, "slowness", 0):
        return party.start_reading(native)


def take_rounds(scene, rounds, layer):
    """Each side in turn reads what the other is still writing. The host waits only after the last."""
    home, guest, native = scene.home, scene.guest, scene.resource.native
    reads = []
    layer.reset_counts()
    for seed in rounds:
        home.fill(native, pattern(2 * seed))
        with scene.access() as lent:
            reads.append((read_at_once(guest, lent), pattern(2 * seed)))
            guest.fill(lent, pattern(2 * seed + 1))
        reads.append((read_at_once(home, native), pattern(2 * seed + 1)))
    host_waits = layer.calls()["host_waits"]
    stale = sum(not np.array_equal(result(), expected) for result, expected in reads)
    home.queue.finish()
    guest.queue.finish()
    return host_waits, stale


@over(PAIRS)
def test_two_devices_share_with_no_host_wait(scene, case, vulkan_standin):
    route = scene.route()
    assert (route.name, route.blocks) == ("external", False), route
    assert route.copies == case.kind.startswith("private")
    assert take_rounds(scene, range(5), vulkan_standin) == (0, 0)


@over(EACH_WAY)
def test_no_read_is_stale_in_a_thousand_rounds(scene, vulkan_standin):
    # In lots, since each copy holds an allocation until the host has waited for it.
    for first in range(0, ROUNDS, 50):
        assert take_rounds(scene, range(first, first + 50), vulkan_standin) == (0, 0)


@over([Case("vulkan", "vulkan-no-semaphores")])
def test_a_device_without_the_extension_waits_on_the_host_and_says_why(scene, vulkan_standin):
    route = scene.route()
    assert (route.name, route.blocks) == ("external", True) and "VK_KHR_external_semaphore_fd" in str(route)
    host_waits, stale = take_rounds(scene, range(5), vulkan_standin)
    assert host_waits >= 10 and not stale


def without_the_wait(giver, taker):
    def change(queue, batch):
        if queue == taker:
            yield "waitSemaphoreCount", 0

    return change


def signalling_too_soon(giver, taker):
    """The giver signals as its turn starts, and so before its work."""
    signals = []

    def change(queue, batch):
        if queue != giver:
            return
        if batch.signalSemaphoreCount:
            if signals:
                yield "signalSemaphoreCount", 0
            signals[:] = [batch.pSignalSemaphores[0]]
        elif batch.waitSemaphoreCount and signals:
            yield "signalSemaphoreCount", 1
            yield "pSignalSemaphores", ffi.new("uint64_t[]", signals)

    return change


def submitting_with(change):
    def handler(call, signature, function, arguments):
        if call != "vkQueueSubmit":
            return function(*arguments)
        queue, count, batch, fence = arguments
        changed, members = ffi.new("VkSubmitInfo *", batch[0]), dict(change(queue, batch))
        for member, value in members.items():
            setattr(changed, member, value)
        return function(queue, count, changed, fence)

    return intercepted(handler)


@over(EACH_WAY)
@pytest.mark.parametrize("plant", [without_the_wait, signalling_too_soon])
@pytest.mark.parametrize("check", [guest_sees_home_writes, home_sees_guest_writes])
def test_the_suites_checks_fail_on_a_misused_semaphore(scene, vulkan_standin, plant, check):
    giver, taker = (scene.home, scene.guest)[:: 1 if check is guest_sees_home_writes else -1]
    check(scene)
    scene.resource.write(np.zeros(SHAPE, np.uint8))
    with submitting_with(plant(giver.spec.queue, taker.spec.queue)):
        with scene.access():
            pass
        # Two signals with no wait between them would count as one, and a queue would hang.
        scene.guest.queue.submit().wait()
        scene.home.queue.submit().wait()
        giver.slowness = 1500
        with pytest.raises(AssertionError, match="wrong bytes"):
            check(scene)
    scene.resource.close()
    # The layer may have noticed too.
    vulkan_standin.validation_messages()


@over(EACH_WAY)
def test_the_rounds_are_stale_without_the_waits(scene, vulkan_standin):
    with submitting_with(lambda queue, batch: {"waitSemaphoreCount": 0}):
        _, stale = take_rounds(scene, range(50), vulkan_standin)
    print(f"{stale} stale reads in 100")
    assert stale
    scene.resource.close()
    vulkan_standin.validation_messages()


def test_host_memory_is_not_imported_and_the_route_says_why(stage):
    route = stage.scene(Case("cpu", "vulkan")).route()
    assert (route.name, route.copies) == ("mapped", 1)
    assert "no buffer can use it" in str(route)


def test_an_empty_descriptor_is_refused():
    with open(os.memfd_create("empty"), "rb") as file, pytest.raises(crossbuf.Unsupported, match="0 of 4096"):
        crossbuf.from_handle(
            crossbuf.Handle("opaque-fd", file.fileno(), 4096), shape=4096, dtype="u1", home="vulkan"
        )

"""What the external route shares, and what a hand-over on it costs."""

from unittest import mock

import pytest

import crossbuf
from crossbuf._apis.cuda.external import CudaImporter
from crossbuf._apis.opengl.external import GLExternalSharing
from crossbuf._apis.vulkan.external import VulkanExternalSharing
from crossbuf._apis.vulkan.memory import VulkanMemory
from crossbuf._apis.vulkan.queues import Submitter
from crossbuf._core.external import ExternalSharing
from tests.conformance.checks import guest_sees_home_writes, home_sees_guest_writes, same, takes_turns
from tests.support.drivers import CUDA_STANDIN, OPENCL_STANDIN, VULKAN_STANDIN
from tests.support.party import SHAPE, pattern
from tests.support.stage import Case, over
from tests.support.vulkan import as_native

from .helpers import EXTENT

WITH_SEMAPHORES = [
    Case("vulkan-semaphores", "opengl"),
    Case("vulkan-semaphores", "opengl", "image"),
    Case("vulkan-semaphores", "vulkan-user-semaphores", "image"),
    Case("vulkan-semaphores", "cuda-lazy"),
    Case("vulkan-semaphores", "cuda-lazy", "image"),
    Case("vulkan-semaphores", "opencl-semaphores"),
    Case("vulkan-binary", "cuda-lazy"),
    Case("opengl-semaphores", "cuda"),
    Case("cuda-lazy", "vulkan-semaphores"),
]
WITH_FENCES = [Case("vulkan", "opengl"), Case("vulkan", "cuda", "image"), Case("vulkan", "vulkan-user")]


@pytest.mark.parametrize(
    "names",
    [
        ("vulkan", "opengl", "cuda", "opencl", "cpu", "vulkan-user"),
        ("vulkan-semaphores", "opengl", "cuda-lazy", "opencl-semaphores"),
        ("opengl-semaphores", "cuda", "vulkan-semaphores"),
        ("cuda", "vulkan", "opengl"),
    ],
    ids="+".join,
)
def test_many_apis_share_one_allocation(stage, vulkan_standin, names):
    home, *guests = stage.parties(*names)
    specs = [guest.spec for guest in guests]
    with crossbuf.buffer(SHAPE, "uint8", home=home.spec, guests=specs, require="zero-copy") as resource:
        home.fill(resource.native, pattern(0))
        for turn, guest in enumerate(guests * 2):
            with resource.access(guest.spec) as native:
                seen = guest.start_reading(native)
                guest.fill(native, pattern(turn + 1))
            same(seen(), pattern(turn))
        same(home.read(resource.native), pattern(turn + 1))


def test_a_gl_buffer_from_vulkan_needs_no_map_and_keeps_its_address(cuda_standin, stage):
    scene = stage.scene(Case("opengl-semaphores", "cuda"))
    cuda_standin.reset_counts()
    pointers = set()
    for _ in range(3):
        with scene.access() as array:
            pointers.add(array.ptr)
    assert (scene.route().name, scene.route().stable, len(pointers)) == ("external", True, 1)
    assert not any("Graphics" in call for call in cuda_standin.calls())


def test_a_cuda_home_exports_its_own_memory(cuda_standin, stage):
    cuda_standin.reset_counts()
    scene = stage.scene(Case("cuda", "vulkan"), require="zero-copy")
    assert cuda_standin.calls()["cuMemCreate"] == 1
    takes_turns(scene)


@pytest.mark.parametrize("home", ["opengl", "vulkan"])
def test_only_an_uninvited_guest_is_told_to_be_named(stage, home):
    invited = stage.scene(Case(home, "opencl-external", "image")).route()
    assert "lay out an imported image" in invited.detail and "guests=" not in str(invited)
    assert (
        "name opencl in guests=" in stage.scene(Case(home, "opencl-external"), invited=False).route().detail
    )


@over(WITH_SEMAPHORES + WITH_FENCES, quick=True)
def test_a_warm_hand_over_only_submits(cuda_standin, scene, case):
    def visit():
        for mode in ("read", "readwrite", "overwrite"):
            with scene.access(mode):
                pass

    visit()
    for standin in (VULKAN_STANDIN, cuda_standin, OPENCL_STANDIN):
        standin.reset_counts()
    visit()
    route, calls = scene.route(), VULKAN_STANDIN.calls()
    assert (route.name, route.blocks) == ("external", case in WITH_FENCES)
    waits = {"vkWaitForFences", "host_waits"} if route.blocks else set()
    assert calls and set(calls) <= {"vkQueueSubmit", "glWaitSemaphoreEXT", "glSignalSemaphoreEXT", *waits}
    others = [*cuda_standin.calls(), *OPENCL_STANDIN.calls()]
    assert not [
        call for call in others if any(word in call for word in ("Alloc", "Create", "Import", "CtxSync"))
    ]
    if not route.blocks:
        assert not cuda_standin.host_waits() and not {"clFinish", "clWaitForEvents"} & set(others)


def _no_wait(sharing):
    acquire = sharing.acquire
    return sharing, {
        "acquire": lambda self, memories, queue, wait: acquire(self, memories, queue, None),
        "acquire_calls": ExternalSharing.acquire_calls,
    }


def _no_fence():
    submit = Submitter.submit
    return Submitter, {"submit": lambda *given, **options: submit(*given, **options | {"host_waits": False})}


PLANTED = [
    (Case("vulkan-semaphores", "cpu"), _no_fence(), guest_sees_home_writes),
    (Case("vulkan-semaphores", "opencl-dma-buf"), _no_fence(), guest_sees_home_writes),
    (Case("vulkan-semaphores", "opengl"), _no_wait(GLExternalSharing), guest_sees_home_writes),
    (Case("vulkan-semaphores", "cuda-lazy"), _no_wait(CudaImporter), guest_sees_home_writes),
    (Case("vulkan-semaphores", "cuda-lazy"), _no_wait(VulkanExternalSharing), home_sees_guest_writes),
]


@pytest.mark.parametrize(
    ("case", "plant", "check"), PLANTED, ids=[f"{row[0]}-{row[1][0].__name__}" for row in PLANTED]
)
def test_a_missing_wait_is_caught(cuda_standin, scene, plant, check):
    check(scene)
    scene.resource.write(pattern(0))
    VULKAN_STANDIN.set("delay_ms", 100)
    stale = False
    with mock.patch.multiple(plant[0], **plant[1]):
        # Programs hold the methods that they call.
        scene.resource._state.forget_programs()
        try:
            check(scene)
        except AssertionError as error:
            stale = "wrong bytes" in str(error)
    VULKAN_STANDIN.set("delay_ms", 0)
    scene.guest.read(scene.guest.new(pattern(0)))
    scene.resource.close()
    violations = [
        found for standin in (VULKAN_STANDIN, CUDA_STANDIN, OPENCL_STANDIN) for found in standin.violations()
    ]
    VULKAN_STANDIN.validation_messages()
    assert stale or violations


def test_a_missing_barrier_is_caught(user, monkeypatch):
    with crossbuf.share(as_native(user[0], user[1].image(EXTENT, "bgra8"))) as image:
        monkeypatch.setattr(Submitter, "record_barrier", lambda *_: None)
        image.write(pattern(1))
    assert any("SYNC-HAZARD" in message for message in VULKAN_STANDIN.validation_messages())


def test_a_missing_acquire_is_caught(stage, monkeypatch):
    scene = stage.scene(Case("vulkan-semaphores", "opengl"))
    command = VulkanMemory.transfer_command
    monkeypatch.setattr(
        VulkanMemory,
        "transfer_command",
        lambda self, inward: self.context.submitter.barrier() if inward else command(self, inward),
    )
    home_sees_guest_writes(scene)
    assert VULKAN_STANDIN.violations()
    VULKAN_STANDIN.validation_messages()


def test_a_creation_that_times_out_frees_nothing_in_use(stage, monkeypatch, vulkan_standin):
    (home,) = stage.parties("vulkan-user")
    before = vulkan_standin.live()["buffer"]
    monkeypatch.setenv("CROSSBUF_TIMEOUT", "0.02")
    with home.stalled():
        with pytest.raises(crossbuf.WaitTimeout):
            crossbuf.buffer(SHAPE, "uint8", home=home.spec)
        assert vulkan_standin.live()["buffer"] == before + 1
    monkeypatch.delenv("CROSSBUF_TIMEOUT")
    crossbuf.buffer(SHAPE, "uint8", home=home.spec).close()
    assert vulkan_standin.live()["buffer"] == before


def test_stats_frees_what_a_timeout_left_once_the_queue_has_run_on(stage, monkeypatch):
    (home,) = stage.parties("vulkan-user")
    before = crossbuf.stats().get("vulkan buffer", 0)
    monkeypatch.setenv("CROSSBUF_TIMEOUT", "0.02")
    with home.stalled():
        with pytest.raises(crossbuf.WaitTimeout):
            crossbuf.buffer(SHAPE, "uint8", home=home.spec)
        assert crossbuf.stats()["vulkan buffer"] == before + 1
    home.queue.submit().wait()
    assert crossbuf.stats()["vulkan buffer"] == before


def test_closing_behind_a_busy_guest_leaves_the_resource_open(stage, monkeypatch):
    scene = stage.scene(Case("cpu", "vulkan-user"))
    scene.resource.write(pattern(1))
    with monkeypatch.context() as patch, scene.guest.stalled(), pytest.raises(crossbuf.WaitTimeout):
        patch.setenv("CROSSBUF_TIMEOUT", "0.02")
        scene.resource.close()
    assert (scene.resource.read() == pattern(1)).all()

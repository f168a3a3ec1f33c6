"""A program that stopped is resumed or undone from its position, and no driver call is made twice."""

import gc
import sys
import threading
import weakref
from contextlib import nullcontext, suppress
from unittest import mock

import moderngl
import numpy as np
import pytest

import crossbuf
from crossbuf._routes.mechanism import Access
from crossbuf._routes.semaphores import Semaphores
from tests.conformance.checks import any_route, live_objects, same, takes_turns
from tests.support.interception import intercepted
from tests.support.party import SHAPE, pattern
from tests.support.stage import Case

pytestmark = any_route
BUFFER, IMAGE = Case("opengl", "cuda", "mutable-buffer"), Case("opengl", "cuda", "mutable-image")
UNMAP = "cuGraphicsUnmapResources"


def maps_and_unmaps(standin):
    calls = standin.calls()
    return calls["cuGraphicsMapResources"], calls[UNMAP]


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("cuGraphicsMapResources", (1, 0)),
        ("cuGraphicsSubResourceGetMappedArray", (1, 1)),
        ("cuMemcpy3DAsync", (1, 1)),
    ],
)
def test_a_failed_entry_undoes_just_what_it_did(cuda_standin, stage, call, expected):
    scene = stage.scene(IMAGE)
    scene.resource.write(pattern(1))
    cuda_standin.reset_counts()
    cuda_standin.fail(call, 999)
    with pytest.raises(crossbuf.DriverError, match=call), scene.access():
        pass
    assert maps_and_unmaps(cuda_standin) == expected
    same(scene.read_at_home(), pattern(1))


def test_a_failed_exit_goes_on_where_it_stopped(cuda_standin, stage):
    scene = stage.scene(IMAGE)
    cuda_standin.fail(UNMAP, 999)
    with pytest.raises(crossbuf.DriverError), scene.access("overwrite") as array:
        scene.guest.fill(array, pattern(1))
    cuda_standin.reset_counts()
    same(scene.resource.read(), pattern(1))
    assert maps_and_unmaps(cuda_standin) == (0, 1) and not cuda_standin.calls()["cuMemcpy3DAsync"]


@pytest.mark.parametrize("then", ["block", "close"])
def test_a_guest_that_would_not_unmap_gets_another_try(cuda_standin, stage, then):
    scene = stage.scene(BUFFER)
    cuda_standin.fail(UNMAP, 999, times=-1)
    with pytest.raises(crossbuf.DriverError), scene.access():
        pass
    with pytest.raises(crossbuf.DriverError):
        scene.resource.read()
    cuda_standin.reset_counts()
    scene.resource.read()
    assert maps_and_unmaps(cuda_standin) == (0, 0)

    cuda_standin.fail(UNMAP, 999, times=0)
    if then == "block":
        takes_turns(scene)
    scene.resource.close()
    maps, unmaps = maps_and_unmaps(cuda_standin)
    assert unmaps == maps + 1


@pytest.mark.parametrize("first_call", ["read", "close"])
def test_any_member_finishes_a_batch_for_all(cuda_standin, stage, first_call):
    scenes = [stage.scene(BUFFER) for _ in range(3)]
    resources, guest = [scene.resource for scene in scenes], scenes[0].guest
    cuda_standin.fail(UNMAP, 999)
    with pytest.raises(crossbuf.DriverError), crossbuf.access(resources, guest.spec) as arrays:
        for seed, array in enumerate(arrays):
            guest.fill(array, pattern(seed))
    cuda_standin.reset_counts()
    getattr(resources[1], first_call)()
    for seed in (0, 2):
        same(resources[seed].read(), pattern(seed))
    assert maps_and_unmaps(cuda_standin) == (0, 1)


@pytest.mark.parametrize("position", [0, 1])
def test_a_batch_follows_a_resized_member_and_keeps_no_dropped_one(stage, position):
    home, guest = stage.parties("opengl", "cuda")
    kept = stage.cleanup.enter_context(crossbuf.buffer(4, "uint8", home=home.spec, guests=[guest.spec]))
    before = live_objects()
    resources = [kept]
    resources.insert(position, crossbuf.buffer(4, "uint8", home=home.spec, guests=[guest.spec]))
    for size in (8, 16):
        resources[position].resize(size)
        with crossbuf.access(resources, guest.spec) as arrays:
            assert [array.shape for array in arrays] == [resource.shape for resource in resources]
    del arrays
    gc.disable()
    stage.cleanup.callback(gc.enable)
    del resources[position]
    assert live_objects() == before


def test_the_others_recover_from_the_close_of_a_member_that_stayed_mapped(cuda_standin, stage):
    closed, kept = stage.scene(BUFFER), stage.scene(BUFFER)
    cuda_standin.fail(UNMAP, 999, times=-1)
    with (
        pytest.raises(crossbuf.DriverError),
        crossbuf.access([closed.resource, kept.resource], kept.guest.spec),
    ):
        pass
    closed.resource.close()
    assert ["still mapped" in violation for violation in cuda_standin.violations()] == [True]
    cuda_standin.fail(UNMAP, 999, times=0)
    kept.resource.write(pattern(1))
    with kept.access() as array:
        same(kept.guest.read(array), pattern(1))


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("failure", ["cuMemcpy3DAsync", UNMAP, "another context"])
def test_a_failure_in_one_group_of_a_batch_costs_the_other_nothing(cuda_standin, stage, failure, order):
    scene = stage.scene(IMAGE)
    on_host = stage.cleanup.enter_context(crossbuf.buffer(SHAPE, "uint8", home="cpu"))
    with (
        pytest.raises(crossbuf.Error),
        crossbuf.access([scene.resource, on_host][::order], scene.guest.spec) as arrays,
    ):
        scene.guest.fill(arrays[::order][1], pattern(1))
        if failure == "another context":
            other = moderngl.create_standalone_context(backend="egl")
        else:
            cuda_standin.fail(failure, 999)
    same(on_host.read(), pattern(1))
    if failure == "another context":
        other.release()
        scene.home.context.__enter__()


def test_a_member_on_another_thread_waits_for_the_recovery_of_its_batch(cuda_standin, stage):
    (guest,) = stage.parties("cuda")
    ours, theirs = (
        stage.cleanup.enter_context(crossbuf.buffer(SHAPE, "uint8", home="cpu")) for _ in range(2)
    )
    with pytest.raises(crossbuf.DriverError), crossbuf.access([ours, theirs], guest.spec) as arrays:
        guest.fill(arrays[0], pattern(1))
        cuda_standin.fail("cuStreamQuery", 999)
    recovering, written = threading.Event(), threading.Event()

    def pause_at_the_first_download(frame, event, _):
        if frame.f_code.co_name == "download" and not recovering.is_set():
            recovering.set()
            written.wait(0.5)

    thread = threading.Thread(target=lambda: (sys.settrace(pause_at_the_first_download), theirs.read()))
    thread.start()
    assert recovering.wait(60)
    ours.write(pattern(2))
    written.set()
    thread.join()
    same(ours.read(), pattern(2))


def test_a_stream_that_cannot_be_joined_loses_no_writes(cuda_standin, stage):
    scene, (other,) = stage.scene(IMAGE), stage.parties("cuda-stream")
    with pytest.raises(crossbuf.DriverError), scene.access() as array:
        scene.guest.fill(array, pattern(1))
        array.__dlpack__(stream=crossbuf.device(other.spec).native)
        cuda_standin.fail("cuStreamWaitEvent", 999)
    same(scene.read_at_home(), pattern(1))


def test_a_host_wait_that_is_interrupted_before_its_answer_is_repeated(cuda_standin, stage):
    scene = stage.scene(Case("cpu", "cuda-integrated"))

    def interrupt(call, signature, function, arguments):
        result = function(*arguments)
        if call == "cuStreamQuery":
            raise KeyboardInterrupt
        return result

    block = scene.access()
    scene.guest.fill(block.__enter__(), pattern(1))
    with pytest.raises(KeyboardInterrupt), intercepted(interrupt):
        block.__exit__(None, None, None)
    same(scene.resource.read(), pattern(1))


@pytest.mark.parametrize("trouble", ["another context", "Ctrl-C"])
def test_a_stream_is_still_joined_after_an_exit_that_was_put_off(cuda_standin, stage, trouble):
    scene, (other,) = stage.scene(IMAGE), stage.parties("cuda-stream")

    def interrupt(frame, event, _):
        if frame.f_code.co_name == "end_block":
            raise KeyboardInterrupt

    with pytest.raises((crossbuf.ContextError, KeyboardInterrupt)), scene.access() as array:
        array.__dlpack__(stream=other.stream)
        other.fill(array, pattern(1))
        if trouble == "Ctrl-C":
            sys.settrace(interrupt)
        else:
            context = moderngl.create_standalone_context(backend="egl")
    if trouble == "another context":
        context.release()
        scene.home.context.__enter__()
    same(scene.resource.read(), pattern(1))


def test_a_later_groups_error_does_not_hide_ctrl_c(cuda_standin, stage):
    scene = stage.scene(IMAGE)
    on_host = stage.cleanup.enter_context(crossbuf.buffer(SHAPE, "uint8", home="cpu"))

    def interrupt(frame, event, _):
        if frame.f_code.co_name == "end_block":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), crossbuf.access([scene.resource, on_host], scene.guest.spec):
        cuda_standin.fail(UNMAP, 999)
        sys.settrace(interrupt)
    on_host.read()
    scene.resource.read()
    takes_turns(scene)


@pytest.mark.parametrize("call", ["write", "batch write", "block"])
def test_a_failed_call_keeps_nothing_alive(cuda_standin, stage, call):
    home, guest = stage.parties("opengl", "cuda")
    resource, array = crossbuf.share(home.context.buffer(reserve=4)), np.zeros((1, 4), np.uint8)
    alive = weakref.ref(resource), weakref.ref(array)
    gc.disable()
    stage.cleanup.callback(gc.enable)
    with suppress(ValueError, crossbuf.DriverError):
        if call == "write":
            resource.write(array[0], wait=(None, 1))
        elif call == "batch write":
            crossbuf.write([resource], array, wait=(None, 1))
        else:
            with resource.access(guest.spec):
                cuda_standin.fail(UNMAP, 999)
        pytest.fail("it did not fail")
    del resource, array
    assert [reference() for reference in alive] == [None, None]
    crossbuf.stats()


@pytest.mark.parametrize(("can_be_remade", "waits"), [(True, 1), (False, 2)])
@pytest.mark.parametrize("discarded", [False, True], ids=["unpaired", "half repaired"])
def test_opengl_is_told_its_layouts_after_a_repair(vulkan_standin, stage, discarded, can_be_remade, waits):
    """Without semaphores that both take, OpenGL signals and waits for one of its own each way."""
    scene = stage.scene(Case("vulkan-semaphores", "opengl", "image"))
    takes_turns(scene)
    state = scene.resource._state
    (mechanism,) = (link.mechanism for link in state.links if link.mechanism.name == "external")
    mechanism._unpaired = Access(None, None)
    if discarded:
        mechanism._discard_semaphores(mechanism._unpaired)
        state.forget_programs()
    refusal = mock.patch.object(Semaphores, "__init__", side_effect=crossbuf.Unsupported("none are left"))
    with nullcontext() if can_be_remade else refusal, scene.access():
        pass
    vulkan_standin.reset_counts()
    with scene.access():
        pass
    calls = vulkan_standin.calls()
    assert calls["glWaitSemaphoreEXT"] == calls["glSignalSemaphoreEXT"] == waits
    takes_turns(scene)

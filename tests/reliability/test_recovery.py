"""A program that stopped is resumed or undone from its position, and no driver call is made twice."""

import gc

import pytest

import crossbuf
from tests.conformance.checks import live_objects, same, takes_turns
from tests.support.party import pattern
from tests.support.stage import Case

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

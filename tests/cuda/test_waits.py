"""The waits that CUDA and HIP share, and that no hand-over shows. HIP's lane runs this too."""

import weakref

import numpy as np
import pytest

import crossbuf
from tests.conformance.checks import any_route, same
from tests.support.party import SHAPE, pattern
from tests.support.stage import Case

pytestmark = any_route


@pytest.fixture
def parties(stage, api):
    """On the default stream, and on one that does not synchronise with that."""
    return stage.parties(api, f"{api}-stream")


@pytest.fixture
def buffer(stage, parties):
    return stage.cleanup.enter_context(crossbuf.buffer(SHAPE, np.uint8, home=parties[0].spec))


def test_a_write_on_another_stream_follows_the_arrays_own(parties, buffer):
    usual, other = parties
    array = other.new(pattern(0))
    other.fill(array, pattern(1))
    buffer.write(array, stream=usual.stream)
    same(usual.read(buffer.native), pattern(1))


def test_a_write_from_a_blocks_array_follows_its_dlpack_consumers(stage, api, parties, buffer):
    usual, other = parties
    with stage.scene(Case("opengl", api)).access() as array:
        array.__dlpack__(stream=other.stream)
        other.fill(array, pattern(1))
        buffer.write(array)
        same(usual.read(buffer.native), pattern(1))


FREED = {
    "device memory": ("{}", "{}", "buffer", False),
    "pinned memory": ("{}-integrated", "cpu", "buffer", False),
    "registered host memory": ("cpu", "{}-integrated", "buffer", False),
    "an array": ("cpu", "{}", "image", True),
}


@pytest.mark.parametrize("what", FREED)
def test_freeing_waits_for_a_stream_that_crossbuf_was_never_told_of(stage, api, parties, what):
    home, guest, *rest = FREED[what]
    scene = stage.scene(Case(home.format(api), guest.format(api), *rest))
    scene.resource.write(pattern(1))
    with scene.resource.access(api, "read", raw=scene.raw) as native:
        seen = parties[1].start_reading(native)
    del native
    scene.resource.close()
    crossbuf.stats()
    same(seen(), pattern(1))


def test_new_memory_is_zero_for_every_stream(parties):
    usual, other = parties
    with crossbuf.buffer(SHAPE, np.uint8, home=other.spec) as buffer:
        assert not usual.read(buffer.native).any()


def test_cudas_exportable_memory_is_zero_for_every_stream(stage):
    usual, other = stage.parties("cuda", "cuda-stream")
    with crossbuf.buffer(SHAPE, np.uint8, home=other.spec, exportable=True) as buffer:
        assert not usual.read(buffer.native).any()


def test_a_surface_outlives_its_kernel_when_the_next_map_brings_another(stage, cuda_standin):
    scene = stage.scene(Case("opengl", "cuda-stream", "mutable-image"))
    array = scene.guest.new(pattern(1))
    with scene.guest.stalled():
        for _ in range(2):
            scene.resource.write(array, flip=True, stream=scene.guest.spec)
        crossbuf.stats()
        assert cuda_standin.live()["surface"] == 2
    # The stand-in's OpenGL does not wait for work that hung before an unmap.
    scene.guest.read(array)


def test_an_array_outlives_a_copy_that_is_queued(parties, buffer):
    other = parties[1]
    array = other.new(pattern(1))
    alive = weakref.ref(array)
    with other.stalled():
        buffer.write(array, stream=other.stream)
        del array
        crossbuf.stats()
        assert alive()
    same(buffer.read(), pattern(1))
    crossbuf.stats()
    assert not alive()


def test_a_copy_to_the_host_times_out_behind_a_stream_that_hangs(parties, buffer, monkeypatch):
    monkeypatch.setenv("CROSSBUF_TIMEOUT", "0.05")
    with parties[0].stalled(), pytest.raises(TimeoutError):
        buffer.read()


def test_no_surface_is_kept_from_one_map_to_the_next(stage, cuda_standin):
    """Every other map of the stand-in repeats the array's handle."""
    scene = stage.scene(Case("opengl", "cuda", "mutable-image"))
    cuda_standin.reset_counts()
    for seed in range(4):
        scene.resource.write(scene.guest.new(pattern(seed)), flip=True)
        same(scene.read_at_home(), pattern(seed)[::-1])
    crossbuf.stats()
    assert cuda_standin.calls()["cuSurfObjectCreate"] == 4 and "surface" not in cuda_standin.live()


def test_freeing_waits_even_when_memory_has_run_out(parties, api, standin):
    buffer = crossbuf.buffer(SHAPE, np.uint8, home=parties[0].spec)
    buffer.write(pattern(1))
    seen = parties[1].start_reading(buffer.native)
    standin.fail("cuMemAlloc" if api == "cuda" else "hipMalloc", 2, times=-1)
    buffer.close()
    assert f"{api} memory" not in {kind for kind, count in crossbuf.stats().items() if count}
    same(seen(), pattern(1))

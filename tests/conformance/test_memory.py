"""What resources take, and that they give it back."""

import sys

import pytest

import crossbuf
from tests.support.drivers import CUDA_STANDIN, OPENCL_STANDIN, VULKAN_STANDIN
from tests.support.processes import output_of
from tests.support.stage import CASES, Case, over

from .checks import any_route, live_objects

pytestmark = any_route


def _driver_objects():
    counts = [standin.live() for standin in (CUDA_STANDIN, OPENCL_STANDIN) if standin]
    return counts, VULKAN_STANDIN and _vulkan_objects()


def _vulkan_objects():
    """Copies are recorded when a mode first needs them, and fences made likewise."""
    return {kind: VULKAN_STANDIN.live()[kind] for kind in ("memory", "buffer", "image", "semaphore")}


@over(CASES)
def test_hand_overs_make_nothing_and_closing_frees_everything(stage, case):
    before = live_objects()
    scene = stage.scene(case)
    counts = []
    # The first block goes both ways: a BGRA image takes a kernel for each, compiled on first use.
    for mode in ("readwrite", "read", "overwrite"):
        with scene.access(mode):
            pass
        counts.append((live_objects(), _driver_objects()))
    assert counts[0] == counts[1] == counts[2]
    scene.resource.close()
    assert live_objects() == before


def test_stats_counts_by_kind(stage):
    before = crossbuf.stats()
    stage.scene(Case("opengl", "cuda"))
    grown = {kind.split()[0] for kind, count in crossbuf.stats().items() if count > before.get(kind, 0)}
    assert grown >= {"opengl", "cuda"}


@pytest.mark.slow
@over([Case("opengl", "cuda"), Case("opengl", "opencl", "mutable-buffer"), Case("opengl", "opencl-gpu")])
def test_ten_thousand_hand_overs_keep_nothing(scene):
    def after(hand_overs):
        for _ in range(hand_overs):
            with scene.access():
                pass
        return sys.getallocatedblocks(), live_objects(), _driver_objects()

    blocks_before, *objects_before = after(100)
    blocks, *objects = after(10_000)
    assert blocks - blocks_before < 1000 and objects == objects_before


@pytest.mark.slow
@pytest.mark.parametrize(("home", "guest"), [("opengl", "opencl"), ("opengl", "cpu"), ("opencl", "cpu")])
def test_a_zero_copy_resource_takes_its_size_once(home, guest):
    size = 64 << 20
    copies, taken, added = map(
        int,
        output_of(f"""
            import mmap, moderngl, crossbuf

            def resident():
                return int(open("/proc/self/statm").read().split()[1]) * mmap.PAGESIZE

            def filled(size):
                resource = crossbuf.buffer(size, "uint8", home="{home}", guests=["{guest}"])
                with resource.access("{guest}") as array:
                    array.fill(1)
                return resource

            context = moderngl.create_standalone_context(backend="egl")
            filled({size}).close()
            start = resident()
            resource = filled({size})
            full, copies = resident(), resource.route("{guest}").copies
            for _ in range(0 if copies else 10_000):
                with resource.access("{guest}"):
                    pass
            print(copies, full - start, resident() - full)
        """).split(),
    )
    assert taken < (copies + 1.1) * size
    assert added < 256 << 10

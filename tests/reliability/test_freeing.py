"""Freeing in numbers, from finalizers, and behind a guest that is still busy."""

import gc
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import moderngl
import pytest

import crossbuf
from crossbuf._core.cleanup import free_all, run_all
from tests.conformance.checks import any_route, live_objects, same
from tests.support.interception import hanging_fences, intercepted
from tests.support.party import SHAPE, pattern
from tests.support.stage import Case, over

pytestmark = any_route
# More than Python would nest calls for.
MANY = 1100
GL_GUESTS = [Case(home, "opengl") for home in ("cpu", "opencl", "vulkan")]


@over([Case("cpu", "cpu"), Case("opengl", "opencl"), Case("opencl", "cpu"), Case("cuda", "cuda")], quick=True)
def test_a_crowd_of_dropped_resources_is_freed_by_the_next_call(stage, case):
    home, guest = stage.parties(case.home, case.guest)
    with crossbuf.buffer(SHAPE, "u1", home=home.spec) as kept:
        kept.write(pattern(1))
        before = live_objects()
        dropped = [crossbuf.buffer(4, "u1", home=home.spec, guests=[guest.spec]) for _ in range(MANY)]
        dropped.clear()
        same(kept.read(), pattern(1))
        assert live_objects() == before


@pytest.mark.parametrize("run", [run_all, free_all])
def test_a_crowd_of_failing_steps_all_run_and_the_first_error_is_raised(run):
    tried = []

    def fail(number):
        tried.append(number)
        raise crossbuf.StateError(f"step {number}.")

    with pytest.raises(crossbuf.StateError, match=r"step 0\."):
        run([partial(fail, number) for number in range(MANY)])
    assert tried == list(range(MANY))


def test_a_finalizer_may_close_a_resource_that_is_collected_with_it():
    class Mesh:
        def __init__(self, buffer):
            self.buffer, self.cycle = buffer, self

        def __del__(self):
            self.buffer.close()
            closed.append(self.buffer.closed)

    before, closed = live_objects(), []
    context = moderngl.create_standalone_context(backend="egl")
    mesh = Mesh(crossbuf.buffer(4, "u1", home="opengl"))
    other = moderngl.create_standalone_context(backend="egl")
    context.release()
    del mesh
    gc.collect()
    other.release()
    assert closed == [True] and live_objects() == before


@over(GL_GUESTS, quick=True)
def test_a_close_that_times_out_behind_a_graphics_guest_loses_nothing(scene, monkeypatch):
    scene.fill_at_home(pattern(1))
    with scene.access("read"):
        pass
    with hanging_fences(), monkeypatch.context() as patch:
        patch.setenv("CROSSBUF_TIMEOUT", "0.01")
        with pytest.raises(crossbuf.WaitTimeout):
            scene.resource.close()
    assert not scene.resource.closed
    same(scene.resource.read(), pattern(1))


@over(GL_GUESTS, quick=True)
def test_a_graphics_guest_that_close_cannot_reach_is_waited_for_before_its_object_goes(scene):
    calls = []

    def follow(call, signature, function, arguments):
        calls.append(call)
        return function(*arguments)

    with scene.access("read"):
        pass
    with ThreadPoolExecutor(1) as other:
        other.submit(scene.resource.close).result()
    with intercepted(follow):
        crossbuf.stats()
    assert "glClientWaitSync" in calls[: calls.index("glDeleteBuffers")]

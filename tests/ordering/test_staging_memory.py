"""Batches, uploads and copies use memory of crossbuf's own, which no hand-over of the user's orders."""

import numpy as np
import pyopencl as cl
import pytest

import crossbuf
from crossbuf._core.observations import GLObservation, Projection
from tests.conformance.checks import any_route, same
from tests.support.interception import intercepted
from tests.support.opencl import CLParty
from tests.support.party import SHAPE, pattern

pytestmark = any_route
BATCH = (2, *SHAPE)


def buffers(stage, home, count):
    return [stage.cleanup.enter_context(crossbuf.buffer(SHAPE, "u1", home=home.spec)) for _ in range(count)]


def test_a_batch_read_through_the_host_leaves_its_guest_idle(watch, stage):
    home, guest = stage.parties("opengl", "opencl")
    out = guest.new(pattern(1, BATCH))
    crossbuf.read(buffers(stage, home, 2), out, flip=True)
    watch.free(guest)
    assert not guest.read(out, BATCH).any()


def test_a_batch_of_an_unknown_library_is_free_for_any_stream_after_write(stage):
    party, other = stage.parties("cuda", "cuda-stream")
    resources, source = buffers(stage, party, 2), party.new(pattern(1, BATCH))
    crossbuf.write(resources, source, flip=True)
    other.fill(source, pattern(2, BATCH))
    same(other.read(source, BATCH), pattern(2, BATCH))
    same(resources[1].read(), pattern(1, BATCH)[1, ::-1])


def test_an_upload_on_another_queue_follows_the_last_conversion(watch, stage):
    (party,) = stage.parties("opencl")
    other, (resource,) = (
        CLParty(stage.cleanup, cl.CommandQueue(party.queue.context)),
        buffers(stage, party, 1),
    )
    for seed, queue in enumerate((party.queue, other.queue)):
        resource.write(pattern(seed), flip=True, device=party.spec, stream=queue)
    same(resource.read(), pattern(1)[::-1])


def test_staging_memory_that_is_outgrown_is_idle_when_it_is_freed(watch, stage):
    (party,) = stage.parties("opencl")
    (resource,), closed = buffers(stage, party, 1), []
    resource.write(pattern(1)[:2], flip=True, region=np.s_[:2], device=party.spec)
    (small,) = resource._state._staging.values()
    small.close = lambda close=small.close: closed.append((watch.free(party), close()))
    resource.write(pattern(2), flip=True, device=party.spec)
    assert len(closed) == 1


@pytest.mark.parametrize("keeps", [False, True], ids=["copy", "resize"])
def test_a_copy_on_the_home_has_finished_before_its_source_is_freed(watch, stage, keeps):
    (party,) = stage.parties("vulkan-user")
    source, target = buffers(stage, party, 2)
    watch.use(party, source.native)
    if keeps:
        source.resize((9, *SHAPE[1:]), keep=True)
    else:
        target.write(source)
        source.close()
    watch.free(party)


def test_a_barrier_follows_the_shader_that_decodes_depth(gl):
    framebuffer, calls = gl.framebuffer(depth_attachment=gl.depth_texture((4, 4))), []
    framebuffer.clear(depth=1)
    depth = crossbuf.GLFramebuffer(framebuffer.glo, attachment="depth")
    with (
        intercepted(lambda call, _, function, arguments: calls.append(call) or function(*arguments)),
        crossbuf.share(GLObservation(depth, projection=lambda: Projection(1, 8))) as distances,
        distances.access("cpu", "read") as array,
    ):
        assert (array == 8).all()
    assert calls[calls.index("glDispatchCompute") + 1] == "glMemoryBarrier"

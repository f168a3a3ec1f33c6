"""Conversions of arrays whose work is slow, and is on another queue or on one that keeps no order."""

import pyopencl as cl
import pytest

import crossbuf
from tests.conformance.checks import any_route, same
from tests.support.opencl import CLParty
from tests.support.party import pattern

pytestmark = any_route
SLOW = 100


def test_an_out_of_order_queue_keeps_the_order_of_crossbufs_calls(stage):
    (party,) = stage.parties("opencl-unordered")
    party.slowness = SLOW
    with crossbuf.buffer(pattern(0).shape, "u1", home=party.spec) as resource:
        for seed, flip in enumerate((True, False) * 2):
            source, step = party.new(pattern(0)), -1 if flip else 1
            party.fill(source, pattern(seed + 1))
            resource.write(source, flip=flip)
            same(party.read(resource.native), pattern(seed + 1)[::step])
            party.fill(resource.native, pattern(9))
            same(party.read(resource.read(source, flip=flip)), pattern(9)[::step])


@pytest.mark.parametrize("known_by", ["its queue", "its events"])
@pytest.mark.parametrize("name", ["opencl", "opencl-gpu"])
def test_write_follows_the_work_that_makes_its_array(stage, name, known_by):
    (party,) = stage.parties(name)
    maker = CLParty(stage.cleanup, cl.CommandQueue(party.queue.context))
    maker.slowness = SLOW
    with crossbuf.buffer(pattern(0).shape, "u1", home=party.spec) as resource:
        for seed in (1, 2):
            source = maker.new(pattern(0))
            maker.fill(source, pattern(seed))
            if known_by == "its events":
                source = source.with_queue(party.queue)
                source.add_event(cl.enqueue_marker(maker.queue))
            resource.write(source, flip=True, stream=party.queue)
            same(resource.read(), pattern(seed)[::-1])


def test_an_array_of_an_unknown_library_is_free_for_any_stream_after_write(stage):
    party, other = stage.parties("cuda", "cuda-stream")
    with crossbuf.buffer(pattern(0).shape, "u1", home=party.spec) as resource:
        source = party.new(pattern(1))
        resource.write(source, flip=True)
        other.fill(source, pattern(2))
        same(other.read(source), pattern(2))
        same(resource.read(), pattern(1)[::-1])

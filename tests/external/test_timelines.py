"""`wait=` and `signal=`."""

import multiprocessing
import os
from unittest import mock

import pytest

import crossbuf
from tests.conformance.checks import any_route, same
from tests.standins import vulkan
from tests.support.party import SHAPE, pattern

from .helpers import ROOMY, as_array, handle_of

pytestmark = any_route


def _share(stage, application, home):
    (party,) = stage.parties(home)
    theirs, timeline = (
        application.buffer(ROOMY, kind="opaque-fd"),
        application.semaphore(timeline=True, exportable=True),
    )
    stage.cleanup.callback(os.close, descriptor := timeline.export())
    with handle_of(theirs) as handle:
        resource = stage.cleanup.enter_context(crossbuf.from_handle(handle, home=party.spec, shape=SHAPE))
    return party, resource, theirs, timeline, crossbuf.Handle("timeline-fd", descriptor)


@pytest.mark.parametrize("home", ["vulkan", "cuda"])
def test_a_batch_is_read_after_its_wait_and_written_before_its_signal(stage, peer_with_additions, home):
    _, first, _, timeline, counter = _share(stage, peer_with_additions, home)
    _, second, theirs, *_ = _share(stage, peer_with_additions, home)
    theirs.fill(pattern(1).tobytes(), signal=(timeline, 1))
    same(crossbuf.read([first, second], wait=(counter, 1))[1], pattern(1))
    crossbuf.write([first, second], pattern(2, (2, *SHAPE)), signal=(counter, 2))
    same(as_array(theirs.read(wait=(timeline, 2))), pattern(2, (2, *SHAPE))[1])


@pytest.mark.parametrize("home", ["vulkan", "cuda", "opengl", "opencl-external", "cpu"])
def test_a_timeline_orders_turns_with_a_slow_foreign_program(stage, peer_with_additions, home):
    party, resource, theirs, timeline, counter = _share(stage, peer_with_additions, home)
    for turn in (0, 10):
        theirs.fill(pattern(turn).tobytes(), signal=(timeline, turn + 1))
        with resource.access(party.spec, wait=(counter, turn + 1), signal=(counter, turn + 2)) as native:
            seen = party.start_reading(native)
            party.fill(native, pattern(turn + 1))
        same(as_array(theirs.read(wait=(timeline, turn + 2))), pattern(turn + 1))
        same(seen(), pattern(turn))

    theirs.fill(pattern(20).tobytes(), signal=(timeline, 21))
    same(resource.read(wait=(counter, 21), signal=(counter, 22)), pattern(20))
    resource.write(pattern(21), signal=(counter, 23))
    same(as_array(theirs.read(wait=(timeline, 23))), pattern(21))


@pytest.mark.parametrize("batch", [1, 2])
@pytest.mark.parametrize("home", ["vulkan", "cuda"])
def test_the_host_does_not_wait(stage, outsider, cuda_standin, vulkan_standin, home, batch):
    shared = [_share(stage, outsider, home) for _ in range(batch)]
    party, _, _, timeline, counter = shared[0]
    timeline.signal(1)
    cuda_standin.reset_counts()
    vulkan_standin.reset_counts()
    with crossbuf.access([each[1] for each in shared], party.spec, wait=(counter, 1), signal=(counter, 2)):
        pass
    assert vulkan_standin.calls()["host_waits"] == cuda_standin.host_waits() == 0
    assert timeline.wait(2)


@pytest.mark.parametrize("home", ["vulkan", "opengl", "cpu"])
def test_a_signal_that_never_comes_is_a_timeout(stage, outsider, monkeypatch, home):
    _, resource, theirs, timeline, counter = _share(stage, outsider, home)
    theirs.fill(pattern(1).tobytes()).wait()
    resource.read()
    monkeypatch.setenv("CROSSBUF_TIMEOUT", "0.02")
    try:
        with pytest.raises(crossbuf.WaitTimeout, match="CROSSBUF_TIMEOUT"):
            resource.read(wait=(counter, 1))
    finally:
        monkeypatch.delenv("CROSSBUF_TIMEOUT")
        timeline.signal(1)
    same(resource.read(wait=(counter, 1)), pattern(1))


def test_bad_timepoints_are_refused(stage, outsider):
    _, resource, _, timeline, counter = _share(stage, outsider, "vulkan")
    resource.read(signal=(counter, 5))
    with resource.export() as memory:
        for options, words in [
            ({"wait": counter}, "is a pair"),
            ({"wait": (memory, 1)}, "not opaque-fd"),
            ({"wait": (counter, -1)}, "-1"),
            ({"signal": (counter, 5)}, "above 5"),
            ({"wait": (counter, 9), "signal": (counter, 8)}, "above 9"),
        ]:
            with pytest.raises((TypeError, ValueError), match=words):
                resource.read(**options)
    assert timeline.wait(5) and timeline.value == 5
    with crossbuf.buffer(4, "uint8", home="vulkan") as private, pytest.raises(ValueError, match="exported"):
        private.read(wait=(counter, 1))


@pytest.mark.parametrize("home", ["vulkan", "cuda", "opengl", "cpu"])
def test_two_parties_take_turns_by_a_timeline_of_crossbufs_own(stage, home):
    stage.use_vulkan(additions=True)
    (party,) = stage.parties(home)
    with (
        crossbuf.timeline(party.spec) as counter,
        crossbuf.buffer(SHAPE, "uint8", home=party.spec, exportable=True) as ours,
        ours.export() as handle,
        crossbuf.from_handle(handle, home="cpu") as theirs,
    ):
        assert counter.kind == "timeline-fd"
        for turn in (1, 2):
            with ours.access(party.spec, "overwrite", signal=(counter, turn)) as native:
                party.fill(native, pattern(turn))
            same(theirs.read(wait=(counter, turn)), pattern(turn))


def test_a_timeline_goes_to_another_process(stage):
    stage.use_vulkan(additions=True)
    context = multiprocessing.get_context("spawn")
    with (
        crossbuf.timeline("vulkan") as counter,
        crossbuf.buffer(1, "int32", home="vulkan", exportable=True) as shared,
        shared.export() as handle,
        mock.patch.dict(os.environ, vulkan.environment(additions=True)),
    ):
        partner = context.Process(target=_add_one_each_turn, args=(handle, counter))
        partner.start()
        for turn in (0, 2, 4):
            with shared.access("cpu", wait=(counter, turn), signal=(counter, turn + 1)) as array:
                array *= 10
        assert shared.read(wait=(counter, 6)) == 111
        partner.join()
        assert partner.exitcode == 0


def _add_one_each_turn(handle, counter):
    with crossbuf.from_handle(handle, home="vulkan") as shared:
        for turn in (1, 3, 5):
            with shared.access("cpu", wait=(counter, turn), signal=(counter, turn + 1)) as array:
                array += 1


def test_a_driver_that_shares_no_timeline_names_the_way_out(stage):
    stage.use_vulkan(binary_only=True)
    with pytest.raises(crossbuf.Unsupported, match="Barrier"):
        crossbuf.timeline("vulkan")

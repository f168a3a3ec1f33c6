"""Direct3D 12's rarer waits. The stand-in runs nothing until it is waited for, and sees early releases."""

import _winapi

import pytest

import crossbuf
from crossbuf._apis.d3d12 import queues
from crossbuf._core.layout import image_layout
from tests.conformance.checks import any_route, same
from tests.support.party import SHAPE, pattern

from . import standin
from .d3d12 import app

pytestmark = any_route
over_kinds = pytest.mark.parametrize("make", [crossbuf.buffer, crossbuf.image])


@pytest.fixture
def party(stage):
    return stage.parties("d3d12")[0]


@over_kinds
def test_new_memory_is_zero_for_another_queue_too(stage, make):
    home, other = stage.parties("d3d12", "d3d12-user")
    with make(SHAPE, "uint8", home=home.spec) as resource:
        assert not other.read(resource.native).any()


@pytest.mark.parametrize(
    ("make", "guests"), [(crossbuf.buffer, ["cpu"]), (crossbuf.buffer, []), (crossbuf.image, [])]
)
def test_the_host_takes_its_turn_among_queued_work(party, make, guests):
    with make(SHAPE, "uint8", home=party.spec, guests=guests) as resource:
        resource.write(pattern(1))
        seen = party.start_reading(resource.native)
        resource.write(pattern(2))
        same(seen(), pattern(1))
        party.fill(resource.native, pattern(3))
        same(resource.read(), pattern(3))


def test_a_creation_that_times_out_frees_nothing_in_use(party, monkeypatch):
    with monkeypatch.context() as patch, party.stalled():
        patch.setenv("CROSSBUF_TIMEOUT", "0.05")
        with pytest.raises(crossbuf.WaitTimeout):
            crossbuf.buffer(SHAPE, "uint8", home=party.spec)
        assert not standin.violations()
    crossbuf.buffer(SHAPE, "uint8", home=party.spec).close()


def test_what_a_queued_copy_uses_outlives_an_earlier_wait(party):
    context, layout = party.spec._context, image_layout(SHAPE, "uint8")
    ends = [context.allocate(layout, None, image=image) for image in (False, True)]
    earlier = context.submitter.submit()
    context.copy(*ends, layout.whole, None)
    for end in ends:
        end.close()
    context.submitter.wait(earlier)
    assert not standin.violations()
    context.wait(None)


def test_the_lists_in_flight_are_few_and_never_submitted_twice(party):
    context, layout = party.spec._context, image_layout(SHAPE, "uint8")
    ends = [context.allocate(layout, None, image=False) for _ in range(2)]
    standin.calls()
    for _ in range(20):
        context.copy(*ends, layout.whole, None)
    assert (standin.calls().count("CreateCommandList"), standin.violations()) == (8, [])
    context.wait(None)
    for end in ends:
        end.close()


def test_direct3d_waits_and_signals_for_the_host_when_vulkan_cannot(party, monkeypatch):
    monkeypatch.setattr(crossbuf.device("vulkan")._context.external, "semaphore_imports", ())
    device, queue = party.spec.device, party.spec.queue
    native, fence = party.create([240], shared=True), party.own(app("fence", device, True))
    memory, counter = (app("export", device, shared) for shared in (native.handle, fence))
    for value in (memory, counter):
        party.cleanup.callback(_winapi.CloseHandle, value)
    handle, counter = (
        crossbuf.Handle("d3d12-resource", memory, 1 << 16),
        crossbuf.Handle("d3d12-fence", counter),
    )
    with crossbuf.from_handle(handle, home="vulkan", shape=SHAPE) as theirs:
        party.fill(native, pattern(1))
        app("signal", queue, fence, 5)
        with theirs.access("cpu", wait=(counter, 5), signal=(counter, 6)) as array:
            seen, array[...] = array.copy(), pattern(2)
    same(seen, pattern(1))
    app("wait", queue, fence, 6)
    same(party.read(native), pattern(2))


def test_the_host_sleeps_on_the_fences_event(party, monkeypatch):
    kernel32, slept = queues._kernel32(), []
    sleep = kernel32.WaitForSingleObject
    with crossbuf.buffer(SHAPE, "uint8", home=party.spec) as buffer:
        monkeypatch.setattr(kernel32, "WaitForSingleObject", lambda *given: slept.append(sleep(*given)))
        buffer.read()
    assert set(slept) == {_winapi.WAIT_OBJECT_0}

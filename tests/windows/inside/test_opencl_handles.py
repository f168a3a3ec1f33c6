"""OpenCL's Win32 handles."""

import pytest

import crossbuf
from tests.conformance.checks import any_route, same, takes_turns
from tests.support.opencl import CLParty
from tests.support.party import SHAPE, pattern
from tests.support.stage import Scene

from .opencl import MEMORY_KMT, MEMORY_NT, SEMAPHORE_KMT, SEMAPHORE_NT, SharingOpenCL

pytestmark = any_route


@pytest.mark.parametrize(
    ("memory_types", "semaphore_types"),
    [([MEMORY_KMT, MEMORY_NT], [SEMAPHORE_KMT, SEMAPHORE_NT]), ([MEMORY_KMT], [SEMAPHORE_KMT])],
    ids=["nt", "kmt"],
)
def test_vulkans_buffer_is_shared_by_the_best_handles_on_offer(
    stage, monkeypatch, memory_types, semaphore_types
):
    (home,) = stage.parties("vulkan")
    opencl = SharingOpenCL(monkeypatch, memory_types, semaphore_types)
    guest = CLParty(stage.cleanup, opencl.queue)
    with crossbuf.buffer(SHAPE, "uint8", home=home.spec, guests=[guest.spec]) as buffer:
        route = buffer.route(guest.spec)
        assert (route.name, route.copies, route.blocks) == ("external", 0, False), route
        takes_turns(Scene(buffer, home, guest, raw=False))
    assert opencl.imported == [memory_types[-1], *semaphore_types[-1:] * 2]


@pytest.mark.parametrize(
    ("kind", "handle_type"), [("opaque-win32", MEMORY_NT), ("opaque-win32-kmt", MEMORY_KMT)]
)
def test_a_handle_stays_its_callers(stage, monkeypatch, kind, handle_type):
    (home,) = stage.parties("vulkan")
    opencl = SharingOpenCL(monkeypatch, [MEMORY_NT, MEMORY_KMT])
    guest = CLParty(stage.cleanup, opencl.queue)
    with crossbuf.buffer(SHAPE, "uint8", home=home.spec, exportable=kind) as ours, ours.export() as handle:
        for seed in range(2):
            with crossbuf.from_handle(handle, home=guest.spec) as theirs, theirs.access(guest.spec) as array:
                guest.fill(array, pattern(seed))
            with ours.access(home.spec) as native:
                same(home.read(native), pattern(seed))
    assert opencl.imported == [handle_type] * 2

"""What must hold for every home, guest and route. Each check leaves its parties' work queued."""

import numpy as np
import pytest

import crossbuf
from tests.support.party import pattern

# For tests that hold on any route, whichever the drivers at hand give.
any_route = pytest.mark.filterwarnings("ignore::crossbuf.FallbackWarning")


def same(found, expected):
    assert found.shape == expected.shape and np.array_equal(found, expected), "wrong bytes"


def live_objects():
    return {kind: count for kind, count in crossbuf.stats().items() if count}


def on_a_gpu(stage, case):
    """Whether a party that is usually llvmpipe's or PoCL's is a GPU's here."""
    return any(
        name in ("opengl", "opencl", "opencl-second-queue") and not crossbuf.device(party.spec).software
        for name, party in zip(case[:2], stage.parties(*case[:2]), strict=True)
    )


def skip_on_a_gpu(stage, case):
    """For tests that count on the route that the software drivers give."""
    if on_a_gpu(stage, case):
        pytest.skip("expects the software drivers' routes; tests/hardware/cases_gpu.py has a GPU's")


def guest_sees_home_writes(scene):
    for seed, mode in enumerate(("read", "readwrite"), 10):
        scene.fill_at_home(pattern(seed))
        with scene.access(mode) as native:
            seen = scene.guest.read(native)
        same(seen, pattern(seed))
        same(scene.read_at_home(), pattern(seed))


def home_sees_guest_writes(scene):
    for seed, mode in enumerate(("overwrite", "readwrite"), 20):
        with scene.access(mode) as native:
            scene.guest.fill(native, pattern(seed))
        same(scene.read_at_home(), pattern(seed))


def writes_wait_for_reads(scene):
    scene.fill_at_home(pattern(30))
    seen_by_home = scene.home.start_reading(scene.resource.native)
    with scene.access("overwrite") as native:
        scene.guest.fill(native, pattern(31))
    with scene.access("read") as native:
        seen_by_guest = scene.guest.start_reading(native)
    scene.fill_at_home(pattern(32))
    same(scene.read_at_home(), pattern(32))
    same(seen_by_home(), pattern(30))
    same(seen_by_guest(), pattern(31))


def later_write_wins(scene):
    scene.fill_at_home(pattern(40))
    with scene.access("overwrite") as native:
        scene.guest.fill(native, pattern(41))
    same(scene.read_at_home(), pattern(41))
    with scene.access("overwrite") as native:
        scene.guest.fill(native, pattern(42))
    scene.fill_at_home(pattern(43))
    with scene.access("read") as native:
        seen = scene.guest.read(native)
    same(seen, pattern(43))


def takes_turns(scene):
    for check in (guest_sees_home_writes, home_sees_guest_writes, writes_wait_for_reads, later_write_wins):
        check(scene)

"""Sharing and ordering, for every home, guest, kind of resource and route."""

import numpy as np
import pytest

import crossbuf
from crossbuf._routes.planner import NAMES
from tests.support.party import SHAPE, pattern
from tests.support.stage import CASES, MAIN_CASES, MAIN_ROWS, over
from tests.support.table import ROWS

from .checks import any_route, home_sees_guest_writes, same, takes_turns

pytestmark = any_route
ALLOCATED = [case for case in CASES if case.kind in ("buffer", "image")]


@over(CASES, quick=True)
def test_parties_take_turns(scene):
    same(scene.read_at_home(), np.zeros(SHAPE, np.uint8))
    takes_turns(scene)


@over(case for case in ALLOCATED if not case.raw)
@pytest.mark.slow
def test_an_uninvited_guest_takes_turns(stage, case):
    scene = stage.scene(case, invited=False)
    scene.fill_at_home(pattern(1))
    with scene.access("read") as native:
        same(scene.guest.read(native), pattern(1))
    takes_turns(scene)


@over(case for case in CASES if case.home != case.guest and (case in MAIN_CASES or case.kind == "buffer"))
@pytest.mark.slow
def test_each_forced_route_takes_turns_or_is_refused(stage, case, monkeypatch):
    natural = stage.scene(case).route()
    for name in NAMES:
        monkeypatch.setenv("CROSSBUF_ROUTE", name)
        try:
            scene = stage.scene(case)
        except crossbuf.Unsupported as refusal:
            assert name not in ("staged", natural.name) and f"not {name}: " in str(refusal)
            continue
        assert scene.route().name == ("direct" if natural.name == "direct" else name)
        if scene.route().name != natural.name:
            takes_turns(scene)


@over(case for case in CASES if not case.raw and not ROWS[case.guest].graphics)
def test_write_and_read_are_ordered_with_both_parties(scene):
    resource, guest = scene.resource, scene.guest
    source, out = guest.new(pattern(0)), guest.new(pattern(0))
    seen_before = scene.home.start_reading(resource.native)
    guest.fill(source, pattern(1))
    resource.write(source)
    guest.fill(source, pattern(2))
    same(scene.read_at_home(), pattern(1))
    assert not seen_before().any()

    scene.fill_at_home(pattern(3))
    guest.fill(out, pattern(4))
    assert resource.read(out) is out
    scene.fill_at_home(pattern(5))
    same(guest.read(out), pattern(3))
    same(guest.read(resource.read(device=guest.spec)), pattern(5))


@over(ALLOCATED)
def test_a_batch_takes_turns(stage, case):
    last_kind = "image" if case.raw or case.kind == "buffer" else "buffer"
    scenes = [stage.scene(case), stage.scene(case, invited=False), stage.scene(case._replace(kind=last_kind))]
    guest = scenes[0].guest
    for seed, scene in enumerate(scenes):
        scene.fill_at_home(pattern(seed))
    with crossbuf.access([scene.resource for scene in scenes], guest.spec, raw=case.raw) as natives:
        seen = [guest.start_reading(native) for native in natives]
        for seed, native in enumerate(natives):
            guest.fill(native, pattern(10 + seed))
    for seed, scene in enumerate(scenes):
        same(scene.read_at_home(), pattern(10 + seed))
        same(seen[seed](), pattern(seed))


@over(case for case in CASES if case in MAIN_CASES or case in ALLOCATED)
def test_an_exception_still_hands_the_resource_home(scene):
    with pytest.raises(ZeroDivisionError), scene.access() as native:
        scene.guest.fill(native, pattern(1))
        raise ZeroDivisionError
    same(scene.read_at_home(), pattern(1))
    # Closing straight after a block waits for the work in it.
    with scene.access() as native:
        seen = scene.guest.start_reading(native)
        scene.guest.fill(native, pattern(2))
    scene.resource.close()
    same(seen(), pattern(1))


@over(ALLOCATED)
def test_resize_waits_and_zeroes(scene):
    with scene.access() as native:
        scene.guest.fill(native, pattern(1))
    seen = scene.home.start_reading(scene.resource.native)
    scene.resource.resize((9, 7, 4))
    same(seen(), pattern(1))
    same(scene.read_at_home(), np.zeros((9, 7, 4), np.uint8))
    assert (scene.resource.shape, scene.resource.nbytes) == ((9, 7, 4), 252)
    scene.resource.resize(SHAPE)
    home_sees_guest_writes(scene)


@pytest.mark.parametrize("kind", ["buffer", "image"])
@pytest.mark.parametrize("home", MAIN_ROWS)
def test_guests_are_ordered_with_each_other(stage, home, kind):
    owner, *guests = stage.parties(home, *MAIN_ROWS)
    specs = [guest.spec for guest in guests]
    with getattr(crossbuf, kind)(SHAPE, np.uint8, home=owner.spec, guests=specs) as resource:
        owner.fill(resource.native, pattern(0))
        seen = []
        for turn, guest in enumerate(guests + guests[::-1], 1):
            with resource.access(guest.spec) as native:
                seen.append(guest.start_reading(native))
                guest.fill(native, pattern(turn))
        same(owner.read(resource.native), pattern(len(seen)))
    for turn, result in enumerate(seen):
        same(result(), pattern(turn))

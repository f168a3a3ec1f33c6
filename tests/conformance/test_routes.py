"""What `route`, `require`, `FallbackWarning` and `CROSSBUF_ROUTE` promise, whatever the drivers."""

import warnings

import pytest

import crossbuf
from crossbuf._routes.planner import NAMES
from tests.support.party import SHAPE, pattern
from tests.support.stage import CASES, MAIN_CASES, Case, over

from .checks import any_route, home_sees_guest_writes, live_objects, same

NOT_RAW = [case for case in CASES if not case.raw]
# Two discrete devices of different APIs, which can only stage.
APART = Case("opencl-gpu", "cuda-second")


@any_route
@over(CASES)
def test_a_route_explains_itself(scene):
    route = scene.route()
    assert isinstance(route, crossbuf.Route) and type(route.copies) is int
    assert route.on_device == (route.name != "staged")
    assert route.on_device or (route.blocks and route.copies > 0)
    better = () if route.name == "direct" else NAMES[: NAMES.index(route.name)]
    assert set(better) <= set(route.rejected) and route.name not in route.rejected
    assert str(route).startswith(route.name)
    assert all(reason and reason in str(route) for reason in route.rejected.values())
    assert route.detail or not (route.copies and route.on_device)


@any_route
@over(case for case in CASES if case.guest == "cpu" and case.kind in ("buffer", "image"))
def test_zero_copy_means_that_the_home_has_the_very_bytes(scene):
    route = scene.route()
    with scene.access("read") as array:
        pass
    scene.fill_at_home(pattern(1))
    same(scene.read_at_home(), pattern(1))
    assert route.stable and (array == pattern(1)).all() == (route.copies == 0)


@any_route
@over(case for case in MAIN_CASES if not case.raw)
@pytest.mark.slow
def test_require_refuses_exactly_the_routes_that_fall_short(stage, case):
    best = stage.scene(case).route()
    for require, met in (("zero-copy", best.copies == 0), ("on-device", best.on_device)):
        if met:
            assert stage.scene(case, require=require).route() == best
            continue
        before = live_objects()
        with pytest.raises(crossbuf.Unsupported, match="require"):
            stage.scene(case, require=require)
        assert live_objects() == before


@pytest.mark.parametrize(
    ("case", "require"),
    [(APART, "on-device"), (APART, "zero-copy"), (Case("opengl", "cuda", "image"), "zero-copy")],
)
def test_require_refuses_an_uninvited_guest_at_every_use(stage, case, require):
    scene = stage.scene(case, invited=False, require=require)
    for _ in range(2):
        with pytest.raises(crossbuf.Unsupported):
            scene.route()
        with pytest.raises(crossbuf.Unsupported), scene.access():
            pass
    # Host arrays are exempt.
    scene.resource.write(pattern(1))
    same(scene.resource.read(), pattern(1))
    same(scene.read_at_home(), pattern(1))


def test_require_covers_device_arrays(stage):
    scene = stage.scene(APART, invited=False, require="on-device")
    with pytest.raises(crossbuf.Unsupported):
        scene.resource.write(scene.guest.new(pattern(1)))


def test_zero_copy_is_judged_for_the_form_that_a_block_asks_for(stage):
    scene = stage.scene(Case("opengl", "cuda", "mutable-image", raw=True), invited=False, require="zero-copy")
    home_sees_guest_writes(scene)
    with pytest.raises(crossbuf.Unsupported), scene._replace(raw=False).access():
        pass


def test_unknown_names_are_refused(stage, monkeypatch):
    with pytest.raises(ValueError, match="zero-copy"):
        crossbuf.buffer(1, "uint8", home="cpu", require="zerocopy")
    monkeypatch.setenv("CROSSBUF_ROUTE", "fastest")
    with pytest.raises(ValueError, match=r"CROSSBUF_ROUTE.*staged"):
        stage.scene(Case("cpu", "opencl"))


@pytest.mark.parametrize("require", ["zero-copy", "on-device"])
def test_a_forced_route_never_overrides_require(stage, monkeypatch, require):
    monkeypatch.setenv("CROSSBUF_ROUTE", "staged")
    with pytest.raises(crossbuf.Unsupported):
        stage.scene(Case("opengl", "cuda"), require=require)


@over(case for case in NOT_RAW if case.kind in ("buffer", "mutable-image"))
def test_one_warning_when_a_guest_other_than_the_cpu_is_staged(stage, case):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", crossbuf.FallbackWarning)
        scene = stage.scene(case, invited=False)
        home_sees_guest_writes(scene)
        staged = scene.route().name == "staged"
        if case.kind == "buffer":
            scene.resource.resize(SHAPE)
            home_sees_guest_writes(scene)
    fallbacks = [warning for warning in caught if warning.category is crossbuf.FallbackWarning]
    assert len(fallbacks) == (staged and case.guest != "cpu")
    for warning in fallbacks:
        assert scene.resource.home.name in str(warning.message)
        assert crossbuf.device(scene.guest.spec).name in str(warning.message)
        assert warning.filename == home_sees_guest_writes.__code__.co_filename


def test_staging_that_was_asked_for_gives_no_warning(stage, monkeypatch):
    monkeypatch.setenv("CROSSBUF_ROUTE", "staged")
    with warnings.catch_warnings(action="error"):
        assert stage.scene(Case("opengl", "cuda")).route().name == "staged"


@pytest.mark.parametrize(("mode", "up", "down"), [("read", 1, 0), ("overwrite", 0, 1), ("readwrite", 1, 1)])
def test_staging_moves_only_what_the_mode_needs(cuda_standin, stage, monkeypatch, mode, up, down):
    monkeypatch.setenv("CROSSBUF_ROUTE", "staged")
    scene = stage.scene(Case("opengl", "cuda"))
    cuda_standin.reset_counts()
    with scene.access(mode):
        pass
    calls = cuda_standin.calls()
    assert (calls["cuMemcpyHtoDAsync"], calls["cuMemcpyDtoHAsync"]) == (up, down)
    assert not any("Alloc" in call for call in calls)

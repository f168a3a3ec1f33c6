"""Win32 and Direct3D 12 handles, which only the stand-ins make."""

import _winapi
import gc
from dataclasses import replace

import numpy as np
import pytest

import crossbuf
from tests.conformance.checks import (
    any_route,
    guest_sees_home_writes,
    home_sees_guest_writes,
    same,
    takes_turns,
)
from tests.support.party import SHAPE, pattern
from tests.support.stage import Case, over

from . import compute, standin
from .d3d12 import RGBA8, app

pytestmark = any_route
GUESTS = ("cuda", "hip", "vulkan", "opengl", "d3d12-user")
ZERO_COPY = [
    *(Case("d3d12", guest) for guest in GUESTS),
    *(Case(home, "d3d12") for home in GUESTS),
    *(Case("d3d12", guest, "image", guest in ("cuda", "hip")) for guest in GUESTS),
    *(Case("vulkan", guest) for guest in ("cuda", "hip", "opengl")),
    Case("opengl", "cuda"),
    Case("opengl", "d3d12", "image"),
    Case("d3d12-user", "cuda", "shared-buffer"),
    Case("d3d12-user", "opengl", "shared-image"),
]


@over(ZERO_COPY)
def test_one_allocation_is_shared_with_no_host_wait(stage, case):
    # Unless asked for a stable array, CUDA registers OpenGL's objects.
    scene = stage.scene(case, stable=True) if case == Case("opengl", "cuda") else stage.scene(case)
    route = scene.route()
    assert (route.name, route.copies, route.blocks) == ("external", 0, False), route
    home_sees_guest_writes(scene)


@pytest.mark.parametrize(
    ("guest", "inward", "outward"),
    [
        ("vulkan", ["QueueSubmit"], ["QueueSubmit"]),
        ("d3d12-user", ["Wait"], ["Signal"]),
        ("opengl", *(["SemaphoreParameterui64vEXT", f"{verb}SemaphoreEXT"] for verb in ("Wait", "Signal"))),
    ],
)
def test_a_warm_hand_over_is_the_documented_sequence(stage, guest, inward, outward):
    scene = stage.scene(Case("d3d12", guest))
    for _ in range(2):
        standin.calls()
        with scene.access():
            pass
    assert standin.calls() == ["Signal", *inward, *outward, "Wait"]


@pytest.mark.parametrize(
    ("guest", "prefix", "driver"), [("cuda", "cu", compute.CUDA), ("hip", "hip", compute.HIP)]
)
def test_a_warm_hand_over_to_a_stream_is_one_wait_and_one_signal(stage, guest, prefix, driver):
    scene = stage.scene(Case("d3d12", guest))
    for _ in range(2):
        standin.calls(), driver.reset_counts()
        with scene.access():
            pass
    calls = driver.calls()
    assert [calls[f"{prefix}{verb}ExternalSemaphoresAsync"] for verb in ("Wait", "Signal")] == [1, 1]
    assert (standin.calls(), driver.host_waits()) == (["Signal", "Wait"], 0)


@pytest.mark.parametrize("guest", ["cuda", "hip", "opengl", "vulkan"])
@pytest.mark.parametrize("nt", [True, False])
def test_kmt_semaphores_are_the_last_choice(stage, monkeypatch, guest, nt):
    home = "opengl" if guest == "vulkan" else "vulkan"
    stage.parties(home, guest)
    vulkan = crossbuf.device("vulkan")._context.external
    if not nt:
        kinds = tuple(kind for kind in vulkan.semaphore_exports if kind.endswith("kmt"))
        monkeypatch.setattr(vulkan, "semaphore_exports", kinds)
    scene = stage.scene(Case(home, guest))
    assert not scene.route().blocks
    takes_turns(scene)
    assert standin.calls().count("ExportKmtSemaphore") == (0 if nt else 2)


def test_command_lists_are_recorded_once(stage):
    scene = stage.scene(Case("d3d12-user", "cuda", "private-image"))
    for _ in range(2):
        standin.calls()
        with scene.access():
            pass
        scene.home.finish()
    calls = standin.calls()
    assert (calls.count("ExecuteCommandLists"), calls.count("CreateCommandList")) == (2, 0)
    # More hand-overs than there are lists, with none of them waited for.
    for seed in range(20):
        with scene.access("overwrite") as array:
            scene.guest.fill(array, pattern(seed))
    same(scene.read_at_home(), pattern(19))


def _exports():
    for importer in GUESTS:
        for kind in ("d3d12-resource", "d3d12-heap"):
            yield from (("d3d12", kind, form, importer) for form in ("buffer", "image"))
        if importer != "d3d12-user":
            yield from (("vulkan", kind, "buffer", importer) for kind in ("opaque-win32", "opaque-win32-kmt"))


@pytest.mark.parametrize(("exporter", "kind", "form", "importer"), list(_exports()))
def test_later_writes_cross_an_exported_handle(stage, exporter, kind, form, importer):
    first, second = stage.parties(exporter, importer)
    ours = stage.cleanup.enter_context(
        getattr(crossbuf, form)(SHAPE, "uint8", home=first.spec, exportable=kind)
    )
    ours.export().close()
    with ours.export() as handle:
        assert (handle.kind, handle.dedicated) == (kind, kind == "d3d12-resource")
        assert handle.size > ours.nbytes and handle.device_luid == crossbuf.device("d3d12").luid
        theirs = stage.cleanup.enter_context(crossbuf.from_handle(handle, home=second.spec))
    assert theirs.route(second.spec).name == "direct"
    for seed, (writer, source), (reader, target) in [
        (1, (first, ours), (second, theirs)),
        (2, (second, theirs), (first, ours)),
    ]:
        with source.access(writer.spec) as native:
            writer.fill(native, pattern(seed))
        with target.access(reader.spec) as native:
            same(reader.read(native), pattern(seed))


@pytest.mark.parametrize("home", [*GUESTS, "cpu"])
def test_an_applications_resource_and_fence_order_the_turns(stage, home):
    owner, guest = stage.parties("d3d12", home)
    device, queue = owner.spec.device, owner.spec.queue
    native, fence = owner.create([240], shared=True), owner.own(app("fence", device, True))
    values = [app("export", device, shared) for shared in (native.handle, fence)]
    counter = crossbuf.Handle("d3d12-fence", values[1])
    with crossbuf.from_handle(
        crossbuf.Handle("d3d12-resource", values[0], 1 << 16), home=guest.spec, shape=SHAPE
    ) as theirs:
        owner.fill(native, pattern(1))
        app("signal", queue, fence, 5)
        with theirs.access(guest.spec, wait=(counter, 5), signal=(counter, 6)) as view:
            seen = guest.start_reading(view)
            guest.fill(view, pattern(2))
        app("wait", queue, fence, 6)
        same(owner.read(native), pattern(2))
        same(seen(), pattern(1))
    # They are still the application's.
    for value in values:
        _winapi.CloseHandle(value)


def test_a_handle_that_is_described_wrongly_is_refused(stage):
    (party,) = stage.parties("d3d12")
    value = app("export", party.spec.device, party.create((10, 6), RGBA8, shared=True).handle)
    stage.cleanup.callback(_winapi.CloseHandle, value)
    for details, shape, reason in [
        ({}, 240, "needs tiling"),
        ({"tiling": "optimal"}, (10, 6, 4), r"is \(6, 10, 4\) R8G8B8A8_UNORM"),
    ]:
        with pytest.raises(ValueError, match=reason):
            handle = crossbuf.Handle("d3d12-resource", value, 1 << 16, **details)
            crossbuf.from_handle(handle, home="d3d12", shape=shape, dtype="uint8")
    with pytest.raises(crossbuf.Unsupported, match="another device"):
        crossbuf.from_handle(
            crossbuf.Handle("d3d12-resource", value, 1 << 16, device_luid=bytes(8)), home="d3d12"
        )


def test_a_removed_device_says_so(stage):
    with crossbuf.buffer(16, "uint8", home="d3d12") as buffer:
        standin.library.standin_remove(0x887A0006 - (1 << 32))
        stage.cleanup.callback(standin.library.standin_remove, 0)
        for attempt in (buffer.read, lambda: crossbuf.buffer(16, "uint8", home="d3d12")):
            with pytest.raises(crossbuf.DriverError, match="device was removed") as caught:
                attempt()
            assert (caught.value.api, caught.value.code) == ("d3d12", 0x887A0005)


def test_a_failed_call_gives_its_hresult():
    with pytest.raises(crossbuf.DriverError, match=r"CreateCommittedResource.*0x8007000E E_OUTOFMEMORY"):
        crossbuf.buffer(1 << 32, "uint8", home="d3d12")


@over(ZERO_COPY)
def test_closing_gives_every_object_back(stage, case):
    scene = stage.scene(case)
    counts = []
    for _ in range(2):
        with getattr(crossbuf, "image" if "image" in case.kind else "buffer")(
            SHAPE, np.uint8, home=scene.home.spec, guests=[scene.guest.spec]
        ) as resource:
            resource.write(pattern(1))
            with resource.access(scene.guest.spec, raw=case.raw) as native:
                del native
        gc.collect()
        crossbuf.stats()
        counts.append((standin.library.standin_live(), compute.CUDA.live(), compute.HIP.live()))
    assert counts[0] == counts[1]


@pytest.mark.parametrize("guest", ["cuda", "hip"])
def test_an_array_in_a_reference_cycle_is_unmapped_before_its_import_goes(guest):
    buffer = crossbuf.buffer(16, "uint8", home="d3d12", guests=[guest])
    with buffer, buffer.access(guest) as array:
        cycle = [array]
    cycle.append(cycle)
    del buffer, array, cycle
    gc.collect()
    assert not crossbuf.stats().get(f"{guest} import")
    assert not standin.violations()


@pytest.mark.parametrize(
    ("api", "check"), [("cuda", guest_sees_home_writes), ("d3d12", home_sees_guest_writes)]
)
def test_a_missing_wait_is_caught(stage, monkeypatch, api, check):
    for method in ("acquire", "acquire_calls"):
        monkeypatch.setattr(type(crossbuf.device(api)._context.external), method, lambda *_: [])
    scene = stage.scene(Case("d3d12", "cuda"))
    with pytest.raises(AssertionError, match="wrong bytes"):
        check(scene)
    monkeypatch.undo()
    with scene.access():
        pass
    scene.resource.close()
    scene.home.finish()
    # Its fence's values came out of order too.
    standin.violations()


def test_two_objects_in_one_allocation_share_its_only_nt_handle(stage):
    home, guest = stage.parties("vulkan", "cuda")
    owner = crossbuf.buffer(SHAPE, "uint8", home=home.spec, exportable=True)
    stage.cleanup.enter_context(owner)
    first, second = (crossbuf.share(replace(owner.native, exportable=True), shape=SHAPE) for _ in range(2))
    with second:
        with first:
            assert first.route(guest.spec).copies == 0
            second.export().close()
        with second.access(guest.spec) as array:
            guest.fill(array, pattern(1))
        with second.access(home.spec) as native:
            same(home.read(native), pattern(1))


@pytest.mark.parametrize("pair", [("d3d12", "cuda"), ("cuda", "d3d12"), ("d3d12", "cpu"), ("cpu", "d3d12")])
def test_a_feed_follows_the_devices_work(stage, pair, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))
    writer, reader = stage.parties(*pair)
    with (
        crossbuf.publish("camera", SHAPE, "uint8", home=writer.spec, kind="buffer") as feed,
        crossbuf.subscribe("camera", home=reader.spec) as viewer,
    ):
        for seed in range(4):
            with feed.access(writer.spec, "overwrite") as native:
                writer.fill(native, pattern(seed))
            with viewer.next(20) as frame:
                result = reader.start_reading(frame.native)
            same(result(), pattern(seed))
        assert feed.route.blocks == (pair[0] == "cpu")
        assert (viewer.route.name == "external") == ("cpu" not in pair)

"""Common faults of layout and of waiting, on each route. tests/conformance/test_faults.py has the others."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import crossbuf
from crossbuf._routes.planner import NAMES
from tests.conformance.checks import any_route, live_objects, same, takes_turns
from tests.support.interception import hanging_fences
from tests.support.party import SHAPE, pattern
from tests.support.stage import MAIN_ROWS, Case, over
from tests.support.table import ROWS

pytestmark = any_route
ARRAY_ROWS = [name for name in MAIN_ROWS if not ROWS[name].graphics]


def view(party, array, shape, dtype=np.uint8, strides=None):
    pointer = array.ctypes.data if party.spec == "cpu" else getattr(array, "ptr", None) or array.data
    return crossbuf.from_pointer(pointer, shape, dtype, party.spec, strides=strides, owner=array)


def rows_of_three_bytes(home, guest, share):
    texture, values = home.context.texture((3, 2), 1), np.arange(6, dtype=np.uint8).reshape(2, 3)
    resource = share(texture)
    resource.write(guest.new(values))
    assert list(texture.read(alignment=1)) == [0, 1, 2, 3, 4, 5]
    same(guest.download(resource.read(guest.new(values * 0)), (2, 3)), values)


def planes_seen_channels_last(home, guest, share):
    texture, planes = home.context.texture((2, 2), 4), guest.new(np.arange(16, dtype=np.uint8))
    share(texture).write(view(guest, planes, (2, 2, 4), strides=(2, 1, 4)))
    assert list(texture.read()[:8]) == [0, 4, 8, 12, 1, 5, 9, 13]


def three_channels(home, guest, share):
    texture = home.context.texture((3, 2), 4)
    share(texture).write(guest.new(np.arange(18, dtype=np.uint8).reshape(2, 3, 3)), channels="last")
    assert list(texture.read()[4:8]) == [3, 4, 5, 255]


def multisampled_depth(home, guest, share):
    depth, out = home.context.depth_renderbuffer((3, 2), samples=4), guest.new(np.zeros((2, 3, 4), np.uint8))
    target = home.context.framebuffer(depth_attachment=depth)
    home.cleanup.callback(target.release)
    target.clear(depth=0.25)
    share(depth).read(view(guest, out, (2, 3), np.float32))
    assert np.allclose(guest.download(out, (2, 3, 4)).view(np.float32), 0.25, atol=1e-6)


def white_top_row(home, guest, share):
    texture = home.context.texture((3, 2), 4, bytes(24))
    target = home.context.framebuffer([texture])
    home.cleanup.callback(target.release)
    target.clear(1, 1, 1, 1, viewport=(0, 1, 3, 1))
    found = guest.download(share(texture).read(guest.new(pattern(0, (2, 3, 4))), flip=True), (2, 3, 4))
    assert (found[0] == 255).all() and not found[1].any()


@pytest.mark.parametrize(
    "check",
    [rows_of_three_bytes, planes_seen_channels_last, three_channels, multisampled_depth, white_top_row],
)
@pytest.mark.parametrize("guest", [*ARRAY_ROWS, "opencl-external"])
def test_layouts_arrive_on_every_route(stage, monkeypatch, guest, check):
    home, party = stage.parties("opengl", guest)
    taken = set()

    def share(owned):
        stage.cleanup.callback(owned.release)
        resource = stage.cleanup.enter_context(crossbuf.share(owned, guests=[party.spec]))
        taken.add(resource.route(party.spec).name)
        return resource

    for name in NAMES:
        monkeypatch.setenv("CROSSBUF_ROUTE", name)
        try:
            check(home, party, share)
        except crossbuf.Unsupported:
            assert name not in taken
    assert "staged" in taken and len(taken) > 1


GL_HOMES = [Case("opengl", guest, kind) for guest in MAIN_ROWS for kind in ("buffer", "mutable-image")]


@over(case for case in GL_HOMES if case.guest != "opengl")
def test_an_opengl_fence_that_hangs_times_out_and_loses_nothing(scene, monkeypatch):
    scene.fill_at_home(pattern(1))
    monkeypatch.setenv("CROSSBUF_TIMEOUT", "0.01")
    entering = [scene.access().__enter__] if scene.route().blocks else []
    with hanging_fences():
        for call in (*entering, scene.resource.read, scene.resource.close):
            with pytest.raises(crossbuf.WaitTimeout, match="CROSSBUF_TIMEOUT"):
                call()
    monkeypatch.delenv("CROSSBUF_TIMEOUT")
    same(scene.resource.read(), pattern(1))
    takes_turns(scene)


@over([Case("opengl", "cpu")])
def test_ctrl_c_interrupts_a_wait_for_opengl(stage, scene):
    stage.cleanup.callback(
        signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler)
    )
    ctrl_c = threading.Timer(0.02, signal.pthread_kill, (threading.get_ident(), signal.SIGINT))
    stage.cleanup.callback(ctrl_c.cancel)
    with hanging_fences(), pytest.raises(KeyboardInterrupt):
        ctrl_c.start()
        scene.resource.read()
    takes_turns(scene)


@pytest.mark.parametrize("home", ["opencl", "cuda", "vulkan"])
def test_a_dropped_resource_whose_work_hangs_keeps_its_memory_until_that_ends(stage, monkeypatch, home):
    (party,) = stage.parties(home)
    before, resource = live_objects(), crossbuf.buffer(SHAPE, np.uint8, home=party.spec)
    resource.write(pattern(1))
    held = live_objects()
    monkeypatch.setenv("CROSSBUF_TIMEOUT", "0.01")
    with party.stalled():
        seen = party.start_reading(resource.native) if home == "vulkan" else lambda: pattern(1)
        del resource
        with pytest.warns(ResourceWarning, match="did not finish"):
            assert live_objects() == held
    monkeypatch.delenv("CROSSBUF_TIMEOUT")
    same(seen(), pattern(1))
    assert live_objects() == before


@over(Case(home, "opengl", kind) for home in MAIN_ROWS if home != "opengl" for kind in ("buffer", "image"))
def test_opengl_as_a_guest_refuses_another_thread(scene):
    guest = crossbuf.device("opengl")
    scene.fill_at_home(pattern(1))
    with ThreadPoolExecutor(1) as other:
        assert isinstance(
            other.submit(scene.resource.access(guest).__enter__).exception(), crossbuf.ContextError
        )
        same(other.submit(scene.resource.read).result(), pattern(1))
        takes_turns(scene)
        other.submit(scene.resource.close).result()

"""OpenGL on real semaphores. `test_lane.py` runs these with the plugin `lane.py`."""

from unittest import mock

import numpy as np
import pytest

import crossbuf
from crossbuf._apis.opengl import faults
from tests.conformance.checks import any_route, same
from tests.opengl.raw import GL
from tests.support.interception import intercepted
from tests.support.party import SHAPE, pattern
from tests.support.stage import Case, over

pytestmark = any_route

EACH_WAY = [Case("opengl", "vulkan", "image"), Case("vulkan", "opengl", "image")]


def take_rounds(scene, rounds):
    """Each side in turn reads what the other is still writing. Counts host waits and stale reads."""
    home, guest, native = scene.home, scene.guest, scene.resource.native
    reads, calls = [], []
    with intercepted(lambda call, _, function, arguments: calls.append(call) or function(*arguments)):
        for seed in rounds:
            home.fill(native, pattern(2 * seed))
            with scene.access() as lent:
                with mock.patch.object(guest, "slowness", 0):
                    reads.append((guest.start_reading(lent), pattern(2 * seed)))
                guest.fill(lent, pattern(2 * seed + 1))
            with mock.patch.object(home, "slowness", 0):
                reads.append((home.start_reading(native), pattern(2 * seed + 1)))
    host_waits = sum(call.startswith(("glClientWait", "glFinish", "vkWait", "vkQueueWait")) for call in calls)
    return host_waits, sum(not np.array_equal(result(), expected) for result, expected in reads)


@over([*EACH_WAY, Case("vulkan-user", "opengl", "exportable-image")])
def test_images_are_shared_with_no_host_wait_and_no_stale_read(scene):
    route = scene.route()
    assert (route.name, route.copies, route.blocks) == ("external", 0, False), route
    for first in range(0, 100, 20):
        assert take_rounds(scene, range(first, first + 20)) == (0, 0)


@over(EACH_WAY)
def test_a_removed_semaphore_wait_is_caught(scene, case, vulkan_standin):
    gl, vulkan = (scene.home, scene.guest) if case.home == "opengl" else (scene.guest, scene.home)
    gl.read(gl.new(pattern(0), crossbuf.GLTexture(0)))
    calls = crossbuf.device("opengl")._context.external.calls
    wait, owed = calls.WaitSemaphoreEXT, []
    with (
        mock.patch.object(calls, "WaitSemaphoreEXT", lambda *arguments: owed.append(arguments)),
        mock.patch.object(vulkan, "slowness", 1500),
    ):
        with scene.resource.access(vulkan.spec, "overwrite") as native:
            vulkan.fill(native, pattern(1))
        with scene.resource.access(gl.spec, "read") as native:
            early = gl.read(native)
            wait(*owed.pop())
            same(gl.read(native), pattern(1))
    assert not np.array_equal(early, pattern(1))


@over(EACH_WAY[:1])
def test_write_does_not_overtake_a_guest(scene):
    scene.guest.slowness = 100
    with scene.access("overwrite") as native:
        scene.guest.fill(native, pattern(1))
    scene.resource.write(pattern(7))
    scene.guest.queue.finish()
    same(scene.read_at_home(), pattern(7))


@pytest.mark.parametrize(("home", "guest"), [case[:2] for case in EACH_WAY])
@pytest.mark.parametrize(
    ("kind", "shape", "call"),
    [("buffer", SHAPE, "glBufferStorageMemEXT"), ("image", (3, *SHAPE), "glTexStorageMem3DEXT")],
)
def test_an_import_that_made_nothing_rejects_the_route(stage, home, guest, kind, shape, call):
    stage.parties(home, guest)
    with getattr(crossbuf, kind)(shape, "u1", home=home, guests=[guest]) as resource:
        route = resource.route(guest)
        assert route.name == "staged" and route.rejected["external"].startswith(f"{call} made a")
        assert str(faults.ANGLE_IMPORTS_ONLY_2D_TEXTURES) in route.rejected["external"]
        resource.write(pattern(1, shape))
        with resource.access(guest):
            pass
        same(resource.read(), pattern(1, shape))


@over([Case("opengl", "cpu")])
@pytest.mark.parametrize("persistent", [False, True], ids=["as it is", "with a persistent mapping"])
def test_the_cpu_sees_a_buffer_that_was_overwritten_while_busy(stage, case, persistent, monkeypatch):
    """When the second case fails, ANGLE has been mended, and its row of the table needs a last version."""
    stage.parties(case.home)
    if persistent:
        monkeypatch.setattr(crossbuf.device("opengl")._context, "maps_persistently", True)
    scene = stage.scene(case)
    assert (scene.route().name, scene.route().copies, scene.route().stable) == ("mapped", 0, persistent)
    scene.home.slowness = 100
    scene.home.start_reading(scene.resource.native)
    GL.BindBuffer(GL.ARRAY_BUFFER, scene.resource.native.id)
    GL.BufferSubData(GL.ARRAY_BUFFER, 0, pattern(1).nbytes, pattern(1))
    with scene.access("read") as array:
        assert np.array_equal(array, pattern(1)) != persistent

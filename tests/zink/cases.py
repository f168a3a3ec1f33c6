"""What is particular to Zink. `test_lane.py` runs these with the plugin `lane.py`."""

from contextlib import closing
from unittest import mock

import moderngl
import numpy as np
import pytest

import crossbuf
from crossbuf._apis.opengl import faults
from crossbuf._apis.opengl.context import GLContext, current
from crossbuf._apis.opengl.external import GLExternalSharing
from crossbuf._apis.vulkan.external import VulkanExternalSharing
from crossbuf._apis.vulkan.queues import Submitter
from crossbuf._core.context import Context
from crossbuf._core.external import ExternalSharing
from tests.conformance.checks import any_route, guest_sees_home_writes, home_sees_guest_writes, same
from tests.external.helpers import NBYTES, handle_of
from tests.opengl.raw import GL
from tests.support.party import SHAPE, pattern
from tests.support.stage import Case, over

pytestmark = any_route

KINDS = ("buffer", "image")
EACH_WAY = [Case(*pair, kind) for pair in (("opengl", "vulkan"), ("vulkan", "opengl")) for kind in KINDS]
# The route's name and its copies. The host waits on each.
ROUTES = {
    **dict.fromkeys(EACH_WAY, ("external", 0)),
    Case("opengl", "vulkan-user", "mutable-buffer"): ("external", 1),
    Case("opengl", "vulkan-user", "mutable-image"): ("external", 1),
    Case("vulkan-user", "opengl", "exportable-buffer"): ("external", 0),
    Case("vulkan-user", "opengl", "exportable-image"): ("external", 0),
    Case("vulkan-user", "opengl", "private-image"): ("external", 1),
    Case("vulkan-bare", "opengl"): ("staged", 2),
    Case("opengl", "cpu"): ("mapped", 0),
}


def on_mesa_22():
    return faults.ZINK_WAITS_ONLY_ONCE in current().faults


@over(ROUTES)
def test_route(scene, case):
    route = scene.route()
    assert (route.name, route.copies, route.blocks) == (*ROUTES[case], True), route
    if route.name == "external":
        fault = faults.ZINK_WAITS_ONLY_ONCE if on_mesa_22() else faults.ZINK_HOST_ACCESS_IGNORES_SEMAPHORES
        assert route.wait_reason == str(fault)


@over(EACH_WAY[::2])
def test_the_applications_own_download_sees_a_slow_writer(scene, case):
    """It is `glGetBufferSubData`, which Zink would not order after a semaphore."""
    gl, vulkan = (scene.home, scene.guest) if case.home == "opengl" else (scene.guest, scene.home)
    vulkan.slowness = 10
    for seed in range(10):
        with scene.resource.access(vulkan.spec, "overwrite") as native:
            vulkan.fill(native, pattern(seed))
        with scene.resource.access(gl.spec, "read") as native:
            same(downloaded(native), pattern(seed))


def downloaded(buffer):
    found = np.zeros(SHAPE, np.uint8)
    GL.GetNamedBufferSubData(buffer.id, 0, found.nbytes, found)
    return found


def is_caught(scene, slow, check, plant):
    """Whether `check`, which passes as crossbuf is, finds stale bytes once `plant` has changed it."""
    check(scene)
    # On a busy machine the slow work may finish before the other side runs, so it is tried slower still.
    for slowness in (100, 300, 1000):
        scene.resource.write(np.zeros(SHAPE, np.uint8))
        with mock.patch.object(slow, "slowness", slowness), plant:
            # Programs hold the methods that they call.
            scene.resource._state.forget_programs()
            try:
                check(scene)
            except AssertionError as error:
                assert "wrong bytes" in str(error)
                return True
            finally:
                scene.resource._state.forget_programs()
    return False


def submit_without_waiting(*arguments, submit=Submitter.submit, **options):
    submit(*arguments, **options | {"host_waits": False})


@over(EACH_WAY)
@pytest.mark.parametrize("api", ["opengl", "vulkan"])
def test_a_removed_wait_is_caught(scene, case, api):
    at_home = case.home == api
    slow, check = (scene.home, guest_sees_home_writes) if at_home else (scene.guest, home_sees_guest_writes)
    plants = {
        # With the flush, without which Zink would not even start the work.
        "opengl": mock.patch.multiple(GLContext, wait=lambda *_: GL.Flush(), emit_wait=Context.emit_wait),
        "vulkan": mock.patch.object(Submitter, "submit", submit_without_waiting),
    }
    assert is_caught(scene, slow, check, plants[api])


def guest_sees_flushed_writes(scene):
    # The fault needs a batch that Zink has used before.
    for seed in range(4):
        scene.fill_at_home(pattern(seed))
        GL.Flush()
        with scene.access("read") as native:
            same(scene.guest.read(native), pattern(seed))


@over([Case("opengl", "cpu"), Case("opengl", "vulkan", "image")])
def test_work_that_the_application_flushed_is_waited_for(scene):
    scene.home.slowness = 30
    without_the_copy = mock.patch.object(current(), "_fences_need_work", False)
    assert is_caught(scene, scene.home, guest_sees_flushed_writes, without_the_copy) == on_mesa_22()


def test_an_offset_costs_a_copy(stage):
    gl, vulkan = stage.parties("opengl", "vulkan-user")
    theirs = stage.cleanup.enter_context(
        closing(vulkan.application.buffer(NBYTES, kind="opaque-fd", offset=4096))
    )
    theirs.fill(pattern(1).tobytes()).wait()
    with handle_of(theirs) as handle:
        with (
            crossbuf.from_handle(handle, home="opengl", shape=SHAPE) as imported,
            imported.access("opengl") as native,
        ):
            assert str(faults.IMPORT_OFFSET_IGNORED) in imported.route("opengl").detail
            same(gl.read(native), pattern(1))
        # The fault itself.
        with (
            mock.patch.object(current(), "faults", ()),
            crossbuf.from_handle(handle, home="opengl", shape=SHAPE, require="zero-copy") as imported,
            imported.access("opengl") as native,
        ):
            assert not np.array_equal(gl.read(native), pattern(1))


@pytest.fixture
def trusting(stage, monkeypatch):
    """A slow Vulkan party, and a new context in which crossbuf uses Zink's semaphores in spite of its faults.

    Mesa 22 honours one wait for each semaphore, so planning's trials must not use that up.
    """
    (vulkan,) = stage.parties("vulkan")
    vulkan.slowness = 100
    monkeypatch.setattr(faults, "BROKEN_SEMAPHORES", ())
    context = moderngl.create_standalone_context(backend="egl")
    stage.cleanup.callback(context.release)
    stage.cleanup.callback(crossbuf.stats)

    def filled_by_vulkan(kind):
        idle = {"release": mock.DEFAULT, "acquire": mock.DEFAULT}
        idle |= {name: getattr(ExternalSharing, name) for name in ("release_calls", "acquire_calls")}
        with (
            mock.patch.multiple(GLExternalSharing, **idle),
            mock.patch.multiple(VulkanExternalSharing, **idle),
        ):
            made = getattr(crossbuf, kind)(SHAPE, "u1", home="opengl", guests=[vulkan.spec])
        stage.cleanup.enter_context(made)
        assert not made.route(vulkan.spec).blocks
        with made.access(vulkan.spec, "overwrite") as native:
            vulkan.fill(native, pattern(1))
        return made

    return filled_by_vulkan


@pytest.mark.parametrize("kind", KINDS)
def test_write_does_not_overtake_a_guest_behind_a_real_semaphore(stage, trusting, kind):
    resource = trusting(kind)
    resource.write(pattern(7))
    stage.parties("vulkan")[0].queue.finish()
    same(resource.read(), pattern(7))


@pytest.mark.parametrize("kind", KINDS)
def test_read_does_not_either(trusting, kind):
    same(trusting(kind).read(), pattern(1))


def test_the_applications_own_download_would(stage, trusting):
    """When this fails, Zink has been mended, and its row of the table needs a last version."""
    resource, (vulkan,) = trusting("buffer"), stage.parties("vulkan")
    # On Mesa 22 it takes a second wait.
    resource.read()
    # The download has to come first even on a busy machine.
    vulkan.slowness = 2000
    with resource.access(vulkan.spec, "overwrite") as native:
        vulkan.fill(native, pattern(2))
    assert not np.array_equal(downloaded(resource.native), pattern(2))

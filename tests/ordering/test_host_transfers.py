"""Transfers between OpenGL and host memory come after a guest's work, which only a semaphore stands for."""

import numpy as np
import pytest

import crossbuf
from tests.conformance.checks import any_route, same
from tests.support.interception import hanging_fences, intercepted
from tests.support.party import SHAPE, pattern
from tests.support.stage import Case, over

pytestmark = any_route
on_semaphores = over([Case("opengl-semaphores", "vulkan", kind) for kind in ("buffer", "image")], quick=True)


def after_a_guest(scene):
    assert (scene.route().name, scene.route().blocks) == ("external", False)
    with scene.access("overwrite") as native:
        scene.guest.fill(native, pattern(1))


@on_semaphores
@pytest.mark.parametrize("options", [{}, {"flip": True}, {"region": np.s_[1:3, 2:5]}], ids=str)
def test_write_and_read(watch, scene, options):
    after_a_guest(scene)
    data = scene.resource.read(**options) // 2
    after_a_guest(scene)
    scene.resource.write(data, **options)
    same(scene.resource.read(**options), data)


@on_semaphores
def test_through_a_second_resource_on_the_same_object(watch, scene, case):
    forms = [{"shape": SHAPE}] if case.kind == "buffer" else [{}, {"region": np.s_[1:3]}]
    for form in forms:
        with crossbuf.share(scene.resource.native, **form) as second:
            after_a_guest(scene)
            second.write(pattern(2, second.shape))
            same(second.read(), pattern(2, second.shape))


@on_semaphores
def test_a_wait_that_timed_out_does_not_count(watch, scene, monkeypatch):
    after_a_guest(scene)
    with monkeypatch.context() as patch, hanging_fences(), pytest.raises(crossbuf.WaitTimeout):
        patch.setenv("CROSSBUF_TIMEOUT", "0.01")
        scene.resource.read()
    scene.resource.write(pattern(2))
    same(scene.resource.read(), pattern(2))


@on_semaphores
def test_an_upload_to_another_object_waits_for_no_guest(stage, scene, case):
    other = stage.scene(case._replace(guest=case.home)).resource
    after_a_guest(scene)
    calls = []
    with intercepted(lambda call, _, function, arguments: calls.append(call) or function(*arguments)):
        other.write(pattern(2))
    assert any("SubData" in call or "SubImage" in call for call in calls) and "glClientWaitSync" not in calls


@on_semaphores
def test_the_watcher_sees_an_upload_that_does_not_wait(watch, scene, case):
    after_a_guest(scene)
    context = crossbuf.device("opengl")._context
    context.awaited_buffers.clear()
    context.awaited_textures.clear()
    scene.resource.write(pattern(2))
    with pytest.raises(pytest.fail.Exception, match="follows a semaphore's wait"):
        watch.check()

"""Precautions against drivers that are not here. These check crossbuf's calls, not their effect."""

from contextlib import contextmanager

import numpy as np
import pyopencl as cl
import pytest

import crossbuf
from crossbuf._apis.opencl.host import CLHostSharing
from tests.conformance.checks import any_route, same
from tests.support.interception import intercepted
from tests.support.party import SHAPE, pattern
from tests.support.stage import Case, over

pytestmark = any_route


@contextmanager
def recorded():
    calls = []

    def record(call, signature, function, arguments):
        calls.append((call, arguments))
        return function(*arguments)

    with intercepted(record):
        yield calls


@over([Case("opengl", "opencl")])
def test_the_aliasing_probe_is_as_oddly_sized_as_the_memory(stage, case, monkeypatch):
    _, guest = stage.parties(case.home, case.guest)
    sharing = crossbuf.device(guest.spec)._context.host_sharing
    over_host = CLHostSharing._over
    monkeypatch.setattr(sharing, "_probed", {})
    monkeypatch.setattr(
        sharing, "_over", lambda host: over_host(sharing, host.copy() if host.size % 64 else host)
    )
    for size, name in ((256, "mapped"), (240, "staged")):
        with crossbuf.buffer(size, "u1", home="opengl", guests=[guest.spec]) as resource:
            assert resource.route(guest.spec).name == name


@over([Case("vulkan-semaphores", "opencl-semaphores")])
def test_an_import_names_its_device_in_a_context_of_several(stage, case, monkeypatch):
    _, guest = stage.parties(case.home, case.guest)
    monkeypatch.setattr(cl.Context, "num_devices", 2)
    with recorded() as calls:
        assert not stage.scene(case).route().blocks
    for call, key in (
        ("clCreateBufferWithProperties", 0x2051),
        ("clCreateSemaphoreWithPropertiesKHR", 0x2053),
    ):
        assert dict(calls)[call][1][-4:] == [key, guest.queue.device.int_ptr, 0, 0]


@over([Case("opengl", "vulkan")])
def test_a_gpus_imported_buffer_is_filled_by_a_copy(stage, case, monkeypatch):
    stage.parties(case.home, case.guest)
    monkeypatch.setattr(crossbuf.device("opengl")._context, "software", False)
    scene = stage.scene(case)
    with recorded() as calls:
        scene.resource.write(pattern(1))
    assert scene.route().name == "external"
    assert [call for call, _ in calls if "SubData" in call] == ["glCopyBufferSubData"]
    with scene.access("read") as native:
        same(scene.guest.read(native), pattern(1))


@pytest.mark.parametrize("kind", ["buffer", "image"])
def test_work_follows_a_semaphore_before_the_host_relies_on_it(stage, kind):
    home, guest = stage.parties("opengl-semaphores", "vulkan-semaphores")
    resource = getattr(crossbuf, kind)(SHAPE, np.uint8, home=home.spec, guests=[guest.spec])
    stage.cleanup.enter_context(resource)
    with recorded() as calls:
        with resource.access(guest.spec) as native:
            guest.fill(native, pattern(1))
        resource.write(pattern(2)) if kind == "image" else resource.read()
        resource.read()
    order = ["glWaitSemaphoreEXT", "glCopyBufferSubData", "glFenceSync"]
    order += ["glTextureSubImage2D", "glFenceSync"] if kind == "image" else ["glFenceSync"]
    assert [call for call, _ in calls if call in order] == order

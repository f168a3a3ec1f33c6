"""Every operation keeps each API's rules of ordering, cold and warm."""

from types import SimpleNamespace

import numpy as np
import pyopencl as cl
import pytest

import crossbuf
from tests.conformance.checks import any_route, on_a_gpu
from tests.opengl.raw import egl_context
from tests.opengl.test_state import subjects
from tests.support.drivers import CUDA_STANDIN
from tests.support.opencl import CLParty, unordered_queue
from tests.support.party import SHAPE, pattern
from tests.support.stage import Case, over
from tests.support.table import ROWS

pytestmark = any_route

UNORDERED, VULKAN = "opencl-unordered", "vulkan-user"
# With the route that each is here for, which is forced.
ROUTES = {
    Case("opengl", "opengl"): "direct",
    Case("opengl", "cpu"): "mapped",
    Case("opengl", "cpu", "mutable-buffer"): "mapped",
    Case("opengl-semaphores", "cpu"): "mapped",
    Case("opengl", "cpu", "immutable-buffer"): "staged",
    Case("opengl", "cpu", "mutable-image"): "staged",
    Case("opengl", UNORDERED): "mapped",
    Case("opengl", UNORDERED, "mutable-buffer"): "mapped",
    Case("opengl", UNORDERED, "mutable-image"): "mapped",
    Case("opengl", UNORDERED, "image", raw=True): "mapped",
    Case("opengl", "opencl-gpu", "mutable-buffer"): "registered",
    Case("opengl", "opencl-gl-event", "mutable-buffer"): "registered",
    Case("opengl", "opencl-gl-event", "mutable-image", raw=True): "registered",
    Case("opengl", "cuda", "mutable-buffer"): "registered",
    Case("opengl", "cuda", "mutable-image"): "registered",
    Case("opengl", "cuda"): "external",
    Case("opengl-semaphores", "cuda"): "external",
    Case("opengl-semaphores", "opencl-semaphores"): "external",
    Case("opengl", VULKAN, "image"): "external",
    Case("cpu", "opengl"): "staged",
    Case("cpu", "opengl", "image"): "staged",
    Case("cpu", UNORDERED): "mapped",
    Case("cpu", UNORDERED, "image", raw=True): "staged",
    Case("cpu", UNORDERED, "image"): "staged",
    Case(UNORDERED, "cpu"): "mapped",
    Case(UNORDERED, "cpu", "image"): "staged",
    Case(UNORDERED, UNORDERED): "direct",
    Case(UNORDERED, UNORDERED, "image", raw=True): "direct",
    Case("opencl", "cpu"): "mapped",
    Case("opengl", "opencl"): "mapped",
    Case("cpu", "opencl"): "mapped",
    Case("cpu", "opencl-gpu"): "staged",
    Case("opencl-gpu", "opencl-gpu"): "direct",
    Case(VULKAN, "cpu"): "mapped",
    Case(VULKAN, "cpu", "private-buffer"): "staged",
    Case(VULKAN, "cpu", "private-image"): "mapped",
    Case(VULKAN, "opengl"): "external",
    Case(VULKAN, "opengl", "private-image"): "external",
    Case(VULKAN, "opencl-external"): "external",
    Case("vulkan-user-semaphores", "cuda-lazy"): "external",
    Case("cpu", VULKAN): "mapped",
    Case("cpu", VULKAN, "image"): "staged",
}
every_route = over(ROUTES, quick=True)
ON_OPENCL = [case for case in ROUTES if ROWS[case.guest].api == "opencl"]
# Enough for OpenCL to hold a batch's commands back.
BATCH = 5


@pytest.fixture
def make_scene(watch, stage, case, monkeypatch):
    every_route_exists = not on_a_gpu(stage, case) and CUDA_STANDIN
    monkeypatch.setenv("CROSSBUF_ROUTE", "" if ROUTES[case] == "direct" else ROUTES[case])

    def make():
        try:
            scene = stage.scene(case)
        except crossbuf.Unsupported:
            if every_route_exists:
                raise
            pytest.skip(f"these drivers have no {ROUTES[case]} route for {case}")
        assert scene.route().name == ROUTES[case]
        return scene

    return make


def with_another_queue(stage, guest):
    """The guest and, on OpenCL, a party on another queue, each with its `stream=`."""
    if not isinstance(guest, CLParty):
        return [(guest, None)]
    context = guest.queue.context
    queue = unordered_queue(context) if guest.queue.properties else cl.CommandQueue(context)
    return [(guest, None), (CLParty(stage.cleanup, queue), queue)]


def take_turns(watch, stage, scenes):
    resources, (_, home, first_guest, raw) = [scene.resource for scene in scenes], scenes[0]
    route, guests = scenes[0].route(), with_another_queue(stage, first_guest)
    for mode in ("readwrite", "read", "overwrite"):
        for guest, stream in guests * 2:
            for resource in resources:
                watch.use(home, resource.native)
            request, options = (first_guest.spec, mode), {"stream": stream, "raw": raw}
            if len(resources) > 1:
                block = crossbuf.access(resources, *request, **options)
            else:
                block = resources[0].access(*request, **options)
            with block as lent:
                natives = lent if len(resources) > 1 else [lent]
                for resource in resources * (not route.copies):
                    watch.give_away(home, resource.native, route)
                for native in natives:
                    watch.use(guest, native)
            for native in natives * (not route.copies and route.name != "direct"):
                watch.give_away(guest, native, route)
    for resource in resources:
        watch.use(home, resource.native)
    for resource in resources:
        resource.close()
    watch.free(home)
    if route.blocks:
        watch.free(first_guest)


@every_route
def test_blocks(watch, stage, make_scene):
    take_turns(watch, stage, [make_scene()])


@every_route
def test_batches(watch, stage, make_scene):
    take_turns(watch, stage, [make_scene() for _ in range(BATCH)])


@every_route
def test_host_arrays(watch, make_scene):
    resource, home, *_ = make_scene()
    for options in ({}, {"flip": True}, {"region": np.s_[1:3]}) * 2:
        watch.use(home, resource.native)
        data = resource.read(**options)
        watch.read_on_host(home)
        watch.use(home, resource.native)
        resource.write(data, **options)
    watch.use(home, resource.native)


@over([case for case in ON_OPENCL if case.home != case.guest], quick=True)
def test_blocks_on_two_queues_with_no_work_at_home_in_between(watch, stage, make_scene):
    resource, home, first_guest, raw = make_scene()
    watch.use(home, resource.native)
    for guest, stream in with_another_queue(stage, first_guest) * 2:
        with resource.access(first_guest.spec, stream=stream, raw=raw) as native:
            watch.use(guest, native)


@over([case for case in ON_OPENCL if not case.raw], quick=True)
@pytest.mark.parametrize("elsewhere", [False, True], ids=["its queue", "stream"])
def test_opencl_arrays(watch, stage, make_scene, elsewhere):
    resource, home, owner, _ = make_scene()
    guest, stream = with_another_queue(stage, owner)[elsewhere]
    array = owner.new(pattern(0))
    watch.use(owner, array)
    for flip in (False, True) * 2:
        for transfer in (resource.write, resource.read):
            watch.use(home, resource.native)
            transfer(array, flip=flip, stream=stream)
            watch.use(guest, array)
    watch.use(home, resource.native)
    assert any("kernel" in command.name.lower() and not command.memory for command in watch.opencl.commands)


@over([Case(UNORDERED, UNORDERED), Case("opengl", "opencl-gl-event", "mutable-buffer")], quick=True)
def test_a_raw_pointer_is_waited_for_on_the_host(watch, make_scene):
    resource, _, guest, _ = make_scene()
    array = guest.new(pattern(0))
    pointed = crossbuf.from_pointer(array.data.int_ptr, SHAPE, np.uint8, guest.spec, owner=array)
    for transfer in (resource.write, resource.read):
        watch.use(guest, array)
        transfer(pointed)
        watch.free(guest)


@pytest.mark.parametrize("home", ["opengl", "opengl-semaphores", "opencl-external", VULKAN])
@pytest.mark.parametrize("kind", ["buffer", "image"])
def test_an_exported_resource_is_finished_with_when_its_block_ends(watch, stage, home, kind):
    (party,) = stage.parties(home)
    with getattr(crossbuf, kind)(SHAPE, np.uint8, home=party.spec, exportable="opaque-fd") as resource:
        resource.export().close()
        for _ in range(2):
            with resource.access(party.spec) as native:
                watch.use(party, native)
            watch.give_away(party, native, SimpleNamespace(name="external", blocks=True))


@pytest.mark.parametrize("profile", ["core", "compatibility", "es"])
def test_every_kind_of_opengl_object(watch, profile):
    with egl_context(profile) as current:
        for native, _ in subjects(current):
            with crossbuf.share(native) as resource:
                for options in ({}, {"flip": True}, {"region": np.s_[1:3]}):
                    watch.opengl.use(None, native)
                    data = resource.read(**options)
                    watch.opengl.use(None, native)
                    resource.write(data, **options)
        crossbuf.stats()


@pytest.mark.parametrize("home", ["opencl", UNORDERED, "opencl-gpu", VULKAN])
@pytest.mark.parametrize("kind", ["buffer", "image"])
def test_new_memory_is_ready_for_any_queue_and_old_memory_is_done_with(watch, stage, home, kind):
    (party,) = stage.parties(home)
    with getattr(crossbuf, kind)(SHAPE, np.uint8, home=party.spec) as resource:
        for _ in range(2):
            watch.free(party)
            watch.use(party, resource.native)
            resource.resize(SHAPE)
        watch.use(party, resource.native)
    watch.free(party)

"""The rules of `access` blocks, and what their arrays are like."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyopencl as cl
import pyopencl.array
import pytest
import torch
from cuda.bindings import driver as cu

import crossbuf
from tests.support.party import SHAPE, pattern
from tests.support.stage import CASES, MAIN_ROWS, Case, over
from tests.support.table import ROWS

from .checks import any_route, home_sees_guest_writes, same, takes_turns

pytestmark = any_route
WITH_ARRAYS = [case for case in CASES if not case.raw and not ROWS[case.guest].graphics]
EACH_HOME = [Case(home, "cpu") for home in MAIN_ROWS]
RAW_TYPES = {"cuda": cu.CUarray, "hip": int, "opencl": cl.Image}
CALLS = {
    "access": lambda resource: resource.access("cpu").__enter__(),
    "batch": lambda resource: crossbuf.access([resource], "cpu").__enter__(),
    "write": lambda resource: resource.write(pattern(9)),
    "read": lambda resource: resource.read(),
    "resize": lambda resource: resource.resize(3),
}


@over(WITH_ARRAYS)
def test_a_block_yields_the_guests_own_kind_of_array(scene, case):
    allocated = case.kind in ("buffer", "image")
    for mode in ("read", "readwrite", "overwrite"):
        with scene.access(mode) as array:
            assert (array.shape, array.dtype) == (SHAPE, np.uint8)
            if isinstance(array, np.ndarray):
                assert case.guest == "cpu" and array.flags.c_contiguous and array.flags.writeable
                assert not allocated or array.ctypes.data % 64 == 0
            elif isinstance(array, pyopencl.array.Array):
                assert array.queue == scene.guest.queue and array.flags.c_contiguous and array.offset == 0
            else:
                interface = array.__cuda_array_interface__
                assert (interface["data"], interface["strides"]) == ((array.ptr, False), None)
                assert array.stream == scene.guest.stream
                # HIP's default stream is 0, which this protocol forbids.
                assert interface["stream"] == (array.stream or 1)
                assert not allocated or array.ptr % 64 == 0


@over(case for case in CASES if case.raw and ROWS[case.guest].api in RAW_TYPES)
def test_raw_and_linear_blocks_alternate(scene, case):
    with scene.access("overwrite") as image:
        assert isinstance(image, RAW_TYPES[ROWS[case.guest].api])
        scene.guest.fill(image, pattern(1))
    with scene._replace(raw=False).access() as array:
        seen_as_array = scene.guest.start_reading(array)
        scene.guest.fill(array, pattern(2))
    with scene.access("read") as image:
        same(scene.guest.read(image), pattern(2))
    same(seen_as_array(), pattern(1))


@over([Case("opengl", "cuda", raw=True), Case("opengl", "cpu", "image", raw=True)])
def test_raw_needs_an_image_and_a_device_that_has_images(stage, case):
    scene = stage.scene(case)
    with pytest.raises(ValueError, match="raw=True"), scene.access():
        pass
    with pytest.raises(ValueError, match="raw=True"):
        scene.route()
    home_sees_guest_writes(scene._replace(raw=False))


@over(EACH_HOME)
def test_nothing_else_runs_inside_a_block(scene):
    with scene.access() as array:
        for call in (*CALLS.values(), crossbuf.Buffer.close):
            with pytest.raises(crossbuf.StateError, match="access"):
                call(scene.resource)
        assert scene.route() == scene.resource.route("cpu")
        scene.guest.fill(array, pattern(1))
    same(scene.read_at_home(), pattern(1))


@over(EACH_HOME)
def test_a_closed_resource_refuses_everything_but_closing(scene):
    with scene.resource as resource:
        assert not resource.closed
    resource.close()
    assert (resource.closed, resource.shape, resource.dtype) == (True, SHAPE, np.uint8)
    for call in (*CALLS.values(), lambda resource: resource.native, lambda resource: resource.route("cpu")):
        with pytest.raises(crossbuf.StateError, match="closed"):
            call(resource)


@over([Case("cpu", "cuda"), Case("opencl", "cpu"), Case("cuda", "opencl")])
def test_threads_take_turns(scene):
    with ThreadPoolExecutor(1) as other:
        other.submit(takes_turns, scene).result()
        with scene.access(), pytest.raises(crossbuf.StateError):
            other.submit(scene.resource.read).result()
    home_sees_guest_writes(scene)


@over([Case("opengl", "cuda")])
@pytest.mark.parametrize(
    ("arguments", "options", "error"),
    [
        (("cuda", "write"), {}, ValueError),
        (("cuda", None), {}, ValueError),
        (("gpu",), {}, ValueError),
        ((0,), {}, TypeError),
        (("cuda:99",), {}, crossbuf.Unsupported),
        (("cuda",), {"stream": "default"}, TypeError),
        (("opencl",), {"stream": 1}, TypeError),
        (("cpu",), {"stream": 1}, ValueError),
    ],
)
def test_a_bad_request_loses_nothing(scene, arguments, options, error):
    scene.fill_at_home(pattern(1))
    with pytest.raises(error), scene.resource.access(*arguments, **options):
        pass
    with pytest.raises(error), crossbuf.access([scene.resource], *arguments, **options):
        pass
    same(scene.resource.read(), pattern(1))


@pytest.mark.parametrize("guest", MAIN_ROWS)
def test_a_batch_mixes_homes(stage, guest):
    stage.parties(*MAIN_ROWS)
    scenes = [stage.scene(Case(home, guest)) for home in MAIN_ROWS]
    with crossbuf.access((scene.resource for scene in scenes), scenes[0].guest.spec, "overwrite") as natives:
        for seed, native in enumerate(natives):
            scenes[0].guest.fill(native, pattern(seed))
    for seed, scene in enumerate(scenes):
        same(scene.read_at_home(), pattern(seed))


def test_a_batch_that_cannot_begin_leaves_every_resource_free(stage):
    free, closed = stage.scene(Case("opengl", "cuda")), stage.scene(Case("opengl", "cuda"))
    closed.resource.close()
    for others, error in (
        ([closed.resource], crossbuf.StateError),
        ([free.resource], ValueError),
        ([1], TypeError),
    ):
        with pytest.raises(error), crossbuf.access([free.resource, *others], "cuda"):
            pass
    with crossbuf.access([], "cuda") as nothing:
        assert nothing == []
    home_sees_guest_writes(free)


@over(WITH_ARRAYS)
def test_a_stable_array_outlives_its_block_and_its_resource(scene, case):
    route = scene.route()
    if case.kind in ("buffer", "image") and route.name in ("mapped", "external"):
        # OpenCL's imports can be used only while they are acquired.
        assert route.stable or (route.name, ROWS[case.guest].api) == ("external", "opencl")
    with scene.access() as array:
        pass
    scene.resource.close()
    crossbuf.stats()
    if route.stable:
        scene.guest.fill(array, pattern(1))
        same(scene.guest.read(array), pattern(1))
    elif hasattr(type(array), "__cuda_array_interface__"):
        with pytest.raises(crossbuf.StateError):
            array.__dlpack__()


@over(EACH_HOME)
def test_a_tensor_keeps_the_memory_of_a_dropped_resource(stage, case):
    (home,) = stage.parties(case.home)
    with crossbuf.buffer(1 << 20, np.uint8, home=home.spec, guests=["cpu"]).access("cpu") as array:
        tensor = torch.from_dlpack(array)
    del array
    gc.collect(1)
    crossbuf.stats()
    assert tensor.fill_(1).sum() == 1 << 20


@over(case for case in CASES if case.kind == "buffer")
def test_empty_buffers(stage, case):
    home, guest = stage.parties(case.home, case.guest)
    with crossbuf.buffer((0, 3), np.float32, home=home.spec, guests=[guest.spec]) as empty:
        with empty.access(guest.spec) as array:
            assert ROWS[case.guest].graphics or array.shape == (0, 3)
        empty.write(np.empty((0, 3)))
        assert (empty.nbytes, empty.read().shape) == (0, (0, 3))
        if not ROWS[case.guest].graphics:
            empty.write(empty.read(device=guest.spec))
        empty.resize(2)
        assert empty.read().tolist() == [0, 0]
        empty.resize(0)
        assert empty.read().shape == (0,)


@over(Case("opengl", guest) for guest in ("cpu", "opencl", "cuda"))
def test_structured_buffers(stage, case):
    home, guest = stage.parties(case.home, case.guest)
    vertex = np.dtype([("position", np.float32, 3), ("colour", np.uint8, 4)])
    with crossbuf.buffer(15, vertex, home="opengl", guests=[guest.spec]) as vertices:
        with vertices.access(guest.spec) as array:
            assert (array.shape, array.dtype) == ((15,), vertex)
            guest.fill(array.view(np.uint8).reshape(SHAPE) if case.guest == "cpu" else array, pattern(1))
        same(home.read(vertices.native), pattern(1))


@over(case for case in WITH_ARRAYS if case.kind in ("buffer", "image"))
def test_debug_mode_poisons_overwritten_and_expired_arrays(stage, case, monkeypatch):
    monkeypatch.setenv("CROSSBUF_DEBUG", "1")
    scene = stage.scene(case)
    scene.fill_at_home(pattern(1))
    with scene.access("overwrite") as array:
        assert np.isnan(scene.guest.read(array).view(np.float32)).all()
        scene.guest.fill(array, pattern(2))
    assert np.isnan(scene.guest.read(array).view(np.float32)).all()
    same(scene.read_at_home(), pattern(2))
    takes_turns(scene)


def test_resize_replaces_the_native_object_and_survives_bad_shapes(stage):
    scene = stage.scene(Case("opengl", "cuda", "image"))
    before = scene.resource.native
    scene.fill_at_home(pattern(1))
    for shape in ((-1, 2, 4), (2, 2, 5), (1 << 20, 1 << 20, 4)):
        with pytest.raises((ValueError, crossbuf.Unsupported)):
            scene.resource.resize(shape)
    same(scene.read_at_home(), pattern(1))
    scene.resource.resize(SHAPE)
    assert scene.resource.native != before


@over(Case(home, "cpu", kind) for home, row in ROWS.items() for kind in row.adopts)
def test_an_adopted_object_is_not_resized_or_deleted(scene):
    native = scene.resource.native
    scene.fill_at_home(pattern(1))
    with pytest.raises(crossbuf.StateError, match="resize"):
        scene.resource.resize(SHAPE)
    scene.resource.close()
    same(scene.home.read(native), pattern(1))

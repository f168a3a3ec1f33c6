"""CUDA streams and OpenCL queues, and raw pointers."""

import weakref

import numpy as np
import pyopencl as cl
import pyopencl.array
import pytest

import crossbuf
from tests.support.cuda import CudaArray, CudaParty
from tests.support.opencl import CLParty, own_context
from tests.support.party import SHAPE, pattern
from tests.support.stage import CASES, Case, over
from tests.support.table import ROWS

from .checks import any_route, same

pytestmark = any_route
ON_CUDA = [case for case in CASES if case.guest == "cuda" and not case.raw]
ON_OPENCL = [case for case in CASES if case.guest in ("opencl", "opencl-gpu") and not case.raw]


@pytest.fixture
def other(stage, scene):
    """A party on another queue of the guest's context."""
    if isinstance(scene.guest, CudaParty):
        return CudaParty(stage.cleanup, own_stream=True)
    return CLParty(stage.cleanup, cl.CommandQueue(scene.guest.queue.context))


@over(ON_CUDA + ON_OPENCL)
def test_a_block_orders_the_stream_that_it_is_given(scene, other):
    scene.fill_at_home(pattern(0))
    seen = []
    for turn, party in enumerate((other, scene.guest, other), 1):
        stream = other.spec if party is other else None
        with scene.resource.access(scene.guest.spec, stream=stream) as array:
            seen.append(party.start_reading(array))
            party.fill(array, pattern(turn))
    same(scene.read_at_home(), pattern(3))
    for turn, result in enumerate(seen):
        same(result(), pattern(turn))


@over([Case("opengl", "cuda")])
@pytest.mark.parametrize("attribute", [None, "cuda_stream", "ptr"])
def test_every_librarys_stream_is_understood(scene, other, attribute):
    stream = other.stream if attribute is None else type("Stream", (), {attribute: other.stream})()
    with scene.resource.access("cuda", stream=stream) as array:
        assert array.stream == array.__cuda_array_interface__["stream"] == other.stream
    with scene.resource.access("cuda", stream=0) as array:
        assert array.stream == 1


@over(ON_CUDA)
def test_a_dlpack_consumers_stream_is_joined_both_ways(scene, other):
    scene.fill_at_home(pattern(1))
    with scene.access() as array:
        assert array.__dlpack_device__() == (2, 0)
        array.__dlpack__(stream=other.stream)
        seen = other.start_reading(array)
        other.fill(array, pattern(2))
    same(scene.read_at_home(), pattern(2))
    same(seen(), pattern(1))


@over(ON_OPENCL)
def test_pyopencl_events_on_the_array_are_joined(scene, other):
    with scene.access("overwrite") as array:
        scene.guest.queue.finish()
        other.fill(array, pattern(1))
        array.add_event(cl.enqueue_marker(other.queue))
    same(scene.read_at_home(), pattern(1))


@over(ON_CUDA + ON_OPENCL)
def test_write_and_read_run_on_the_stream_that_they_are_given(scene, other):
    array = scene.guest.new(pattern(0))
    other.fill(array, pattern(1))
    scene.resource.write(array, stream=other.spec)
    other.fill(array, pattern(2))
    same(scene.read_at_home(), pattern(1))
    scene.fill_at_home(pattern(3))
    scene.resource.read(array, stream=other.spec)
    same(other.read(array), pattern(3))


@over(ON_CUDA + ON_OPENCL)
def test_write_waits_for_the_stream_that_made_the_array(scene, other):
    array = other.new(pattern(0))
    other.fill(array, pattern(1))
    scene.resource.write(array)
    same(scene.read_at_home(), pattern(1))


class _DLPackOnly:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@over([Case("opengl", "cuda"), Case("cuda", "cuda")])
def test_a_dlpack_producer_is_told_the_stream(scene, other):
    with crossbuf.buffer(SHAPE, np.uint8, home=other.spec) as source:
        other.fill(source.native, pattern(1))
        scene.resource.write(_DLPackOnly(source.native))
        same(scene.read_at_home(), pattern(1))


@over([Case("cuda", "cuda")])
@pytest.mark.parametrize("call", ["write", "read"])
def test_an_array_lives_until_its_copy_is_done(scene, other, call):
    pointer = other.new(pattern(1)).ptr
    array = CudaArray(pointer, SHAPE, other.stream)
    alive = weakref.ref(array)
    with other.stalled():
        getattr(scene.resource, call)(array, stream=other.spec)
        del array
        crossbuf.stats()
        assert alive()
    scene.resource.read()
    crossbuf.stats()
    assert not alive()


WARM = [
    Case("opengl", "cuda-stream", kind) for kind in ("buffer", "mutable-buffer", "image", "mutable-image")
]
WARM += [Case("opengl", "cuda-stream", "image", raw=True), Case("cuda", "cuda-stream")]


@over(WARM)
def test_a_warm_cuda_hand_over_waits_for_and_makes_nothing(cuda_standin, scene):
    array = scene.guest.new(pattern(1))

    def frame():
        with scene.access():
            pass
        scene.resource.write(array, stream=scene.guest.spec)
        scene.resource.read(array, stream=scene.guest.spec)

    # The pool of events grows until the stream has caught up once.
    for _ in range(2):
        frame()
        scene.guest.read(array)
    cuda_standin.reset_counts()
    frame()
    assert scene.route().blocks == bool(cuda_standin.host_waits())
    making = ("Alloc", "Register", "Create", "Import", "Module", "nvrtc")
    assert [call for call in cuda_standin.calls() if any(word in call for word in making)] == []


@over([Case("opengl", "cuda-stream"), Case("cuda", "cuda-stream")])
def test_a_conversion_is_compiled_once(cuda_standin, scene):
    array = scene.guest.new(pattern(1))
    for _ in range(2):
        cuda_standin.reset_counts()
        scene.resource.write(array, flip=True, stream=scene.guest.spec)
    calls = cuda_standin.calls()
    assert calls["cuLaunchKernel"] == 1
    assert [call for call in calls if call.startswith(("nvrtc", "cuModule", "cuMemAlloc", "cuMemcpy"))] == []
    same(scene.read_at_home(), pattern(1)[::-1])


def test_a_batch_is_one_map_and_one_unmap(cuda_standin, stage):
    resources = [stage.scene(Case("opengl", "cuda", kind)).resource for kind in ROWS["opengl"].adopts]
    cuda_standin.reset_counts()
    with crossbuf.access(resources, "cuda"):
        pass
    calls = cuda_standin.calls()
    assert calls["cuGraphicsMapResources"] == calls["cuGraphicsUnmapResources"] == 1


@over([Case("opengl", "opencl")])
def test_a_queue_of_another_context_is_not_a_stream(scene):
    foreign = cl.CommandQueue(own_context(scene.guest.queue.device))
    with pytest.raises(ValueError, match="context"), scene.resource.access("opencl", stream=foreign):
        pass


def _pointer(array):
    if isinstance(array, np.ndarray):
        return array.ctypes.data
    return array.data.int_ptr if isinstance(array, pyopencl.array.Array) else array.ptr


POINTED_AT = [
    Case("opengl", guest) for guest in ("cpu", "opencl", "opencl-gpu", "cuda-stream", "cuda-second")
]


@over(POINTED_AT)
def test_from_pointer_writes_and_reads(scene):
    guest, array = scene.guest, scene.guest.new(pattern(0))
    pointed = crossbuf.from_pointer(_pointer(array), SHAPE, np.uint8, guest.spec, owner=array)
    guest.fill(array, pattern(1))
    scene.resource.write(pointed)
    same(scene.read_at_home(), pattern(1))
    scene.fill_at_home(pattern(2))
    assert scene.resource.read(pointed) is pointed
    same(guest.download(array, SHAPE), pattern(2))


@over(POINTED_AT[:2])
def test_from_pointer_takes_strides_and_keeps_its_owner(scene):
    planes = scene.guest.new(np.ascontiguousarray(pattern(1).transpose(2, 0, 1)))
    alive = weakref.ref(planes)
    pointed = crossbuf.from_pointer(
        _pointer(planes), SHAPE, np.uint8, scene.guest.spec, strides=(10, 1, 60), owner=planes
    )
    del planes
    assert alive() is not None
    scene.resource.write(pointed)
    same(scene.read_at_home(), pattern(1))


@over([Case("opengl", "cuda"), Case("opengl", "opencl")])
def test_from_pointer_refuses_what_cannot_be_an_array(scene):
    array, spec = scene.guest.new(pattern(0)), scene.guest.spec
    for pointer, shape, device, options, error in (
        (0, SHAPE, spec, {}, ValueError),
        (1.5, SHAPE, spec, {}, TypeError),
        (_pointer(array), SHAPE, "opengl", {}, ValueError),
        (_pointer(array), SHAPE, spec, {"strides": (1,)}, ValueError),
        (_pointer(array), 1 << 40, spec, {}, ValueError),
    ):
        with pytest.raises(error):
            crossbuf.from_pointer(pointer, shape, np.uint8, device, **options)

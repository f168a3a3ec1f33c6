"""What is HIP's own. `test_lanes.py` runs these for each version, under the plugin in `lane.py`."""

import ctypes
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

import crossbuf
from crossbuf._apis.hip import faults
from crossbuf._arrays import dlpack
from crossbuf._core import handles
from tests.conformance.checks import any_route, live_objects, same, takes_turns
from tests.standins.cuda.testing import gl
from tests.support.party import SHAPE, pattern
from tests.support.stage import Case, over

from .lane import RUNTIME, standalone_context

pytestmark = any_route

HAS_ARRAYS = RUNTIME.major > 5


def possible(cases):
    return [case for case in cases if HAS_ARRAYS or not case.raw]


# The route's name, its copies, and whether the host waits.
EXPECTED = {
    Case("opengl", "hip", "mutable-buffer"): ("registered", 0, True),
    Case("opengl", "hip", "mutable-image"): ("registered" if HAS_ARRAYS else "external", 1, True),
    Case("opengl", "hip-stream", "immutable-image", raw=True): ("registered", 0, True),
    Case("opengl", "hip"): ("external", 0, True),
    Case("opengl", "hip-second"): ("staged", 2, True),
    Case("vulkan", "hip"): ("external", 0, True),
    Case("hip", "hip-stream"): ("direct", 0, False),
    Case("cpu", "hip"): ("staged", 1, True),
    Case("cpu", "hip-integrated"): ("mapped", 0, True),
}


@over(possible(EXPECTED))
def test_route(scene, case, hip_standin):
    route = scene.route()
    assert (route.name, route.copies, route.blocks) == EXPECTED[case], route
    takes_turns(scene)
    hip_standin.reset_counts()
    with scene.access():
        pass
    assert route.blocks == bool(hip_standin.host_waits()) or route.name in ("external", "mapped")


def calls_of(standin, action):
    """hipGetDevice only reads a variable of the thread."""
    action()
    standin.reset_counts()
    action()
    return {call: count for call, count in standin.calls().items() if call != "hipGetDevice"}


# A block asks about a graph capture at each end. Its wait relaxes the capture mode, and may ask too.
FOR_CAPTURE = {"hipStreamIsCapturing": 3, "hipThreadExchangeStreamCaptureMode": 2}


def empty_block(scene):
    with scene.access():
        pass


@over(possible([Case("opengl", "hip", "mutable-buffer"), Case("opengl", "hip", "mutable-image", raw=True)]))
def test_a_warm_registered_hand_over_is_a_map_a_wait_and_an_unmap(scene, hip_standin):
    calls = calls_of(hip_standin, lambda: empty_block(scene))
    # The stand-in answers the second poll of a wait.
    assert calls.pop("hipStreamQuery") <= 2
    query = {} if scene.raw else {"hipGraphicsResourceGetMappedPointer": 1}
    assert calls == {"hipGraphicsMapResources": 1, "hipGraphicsUnmapResources": 1, **query, **FOR_CAPTURE}


@over([Case("vulkan", "hip")])
def test_a_warm_external_hand_over_is_one_wait(scene, hip_standin):
    assert calls_of(hip_standin, lambda: empty_block(scene)) == {
        "hipStreamQuery": 1,
        **FOR_CAPTURE,
        "hipStreamIsCapturing": 2,
    }


@pytest.mark.parametrize(("backend", "reason"), [({"backend": "egl"}, "EGL"), ({}, "another OpenGL context")])
def test_a_context_that_hip_cannot_serve_takes_the_next_route(stage, hip_standin, backend, reason):
    (guest,) = stage.parties("hip")
    hip_standin.reset_counts()

    def in_a_new_context():
        context = standalone_context(**backend)
        theirs = context.buffer(pattern(1))
        with crossbuf.share(theirs, shape=SHAPE) as buffer:
            route = buffer.route("hip")
            with buffer.access("hip") as array:
                same(guest.read(array), pattern(1))
                guest.fill(array, pattern(2))
        assert theirs.read() == pattern(2).tobytes()
        context.release()
        return route

    # A thread cannot have an EGL context current beside a GLX one.
    with ThreadPoolExecutor(1) as thread:
        route = thread.submit(in_a_new_context).result()
    assert (route.name, route.copies) == ("external", 1) and reason in route.rejected["registered"]
    assert not [call for call in hip_standin.calls() if "GL" in call]


def test_opengl_has_finished_before_hip_looks_at_an_object(stage, hip_standin, monkeypatch):
    home, _ = stage.parties("opengl", "hip")
    with crossbuf.share(home.adoptable("mutable-buffer")) as buffer:
        context, registered_before = buffer.home._context, []

        def finish(queue, real=context.emit_finish):
            registered_before.append(hip_standin.calls()["hipGraphicsGLRegisterBuffer"])
            return real(queue)

        monkeypatch.setattr(context, "emit_finish", finish)
        hip_standin.reset_counts()
        assert buffer.route("hip").name == "registered"
    assert 0 in registered_before


def test_a_renderbuffer_is_not_offered_to_hip(stage, hip_standin):
    home, guest = stage.parties("opengl", "hip")
    target = home.context.framebuffer([home.context.renderbuffer(SHAPE[1::-1])])
    target.clear(1.0, 0.0, 0.0, 1.0)
    hip_standin.reset_counts()
    with crossbuf.share(target) as image, image.access("hip", "read") as array:
        assert (guest.read(array) == (255, 0, 0, 255)).all()
    assert "hipGraphicsGLRegisterImage" not in hip_standin.calls()


def test_a_bare_name_is_the_gpu_with_the_same_pci_address(stage, runtime):
    stage.parties("opengl")
    with runtime.on(1):
        assert crossbuf.device("hip") == crossbuf.device("hip:1")
        for near in ("opengl", "vulkan"):
            assert crossbuf.device("hip", near=near) == crossbuf.device("hip:0")
            assert crossbuf.device("hip:0").uuid != crossbuf.device(near).uuid
        with crossbuf.buffer(4, "uint8", home="hip:0") as buffer:
            buffer.write(np.arange(4, dtype=np.uint8))
        assert runtime.make("GetDevice") == 1


@over([Case("vulkan", "hip", "image", raw=True)])
def test_images_are_imported_only_where_the_function_is_exported(scene, runtime, hip_standin):
    if not HAS_ARRAYS:
        with pytest.raises(crossbuf.Unsupported, match="only from HIP 6"), scene.access():
            pass
        scene = scene._replace(raw=False)
    takes_turns(scene)
    assert scene.route().name == "external"
    assert ("mipmapped_array" in hip_standin.live()) == (runtime.major == 7)
    assert (scene.route().copies == 0) == (runtime.major == 7)


def descriptors():
    return len(os.listdir("/proc/self/fd"))


def test_an_imported_descriptor_stays_the_callers_and_none_leaks(stage):
    home, guest = stage.parties("vulkan", "hip")
    with crossbuf.buffer(SHAPE, "uint8", home=home.spec, exportable=True) as original:
        with closing(original.export()) as handle:
            before = descriptors()
            with crossbuf.from_handle(handle, home="hip") as imported, imported.access("hip") as array:
                guest.fill(array, pattern(3))
            del array
            crossbuf.stats()
            assert descriptors() == before
            os.fstat(handle.value)
        same(original.read(), pattern(3))


def test_an_import_at_an_offset_reaches_its_own_bytes(stage):
    home, guest = stage.parties("vulkan", "hip")
    with crossbuf.buffer((2, *SHAPE), "uint8", home=home.spec, exportable=True) as original:
        with original.export() as whole:
            half = handles.duplicate(whole, offset=pattern(0).nbytes, shape=SHAPE)
        with half, crossbuf.from_handle(half, home="hip") as imported:
            imported.write(guest.new(pattern(3)))
        same(original.read(), np.stack([np.zeros(SHAPE, np.uint8), pattern(3)]))


@over([Case("opengl", "hip", "mutable-image")])
def test_an_array_in_the_middle_of_an_allocation_reaches_an_image(scene):
    both = scene.guest.new(np.stack([pattern(1), pattern(2)]))
    scene.resource.write(crossbuf.from_pointer(both.ptr + pattern(1).nbytes, SHAPE, "uint8", "hip"))
    same(scene.read_at_home(), pattern(2))


def test_a_region_reaches_pinned_memory(runtime):
    expected, pinned = pattern(1)[1:3, 2:5], runtime.make("HostMalloc", 24, 0)
    out = np.ctypeslib.as_array((ctypes.c_uint8 * 24).from_address(pinned)).reshape(expected.shape)
    with crossbuf.image(SHAPE, "uint8", home="hip") as image:
        image.write(pattern(1))
        same(image.read(out, region=np.s_[1:3, 2:5]), expected)
    runtime.HostFree(pinned)


def test_no_semaphore_reaches_hip_on_linux(stage):
    home, _ = stage.parties("vulkan-semaphores", "hip")
    with crossbuf.buffer(SHAPE, "uint8", home=home.spec, guests=["hip"]) as buffer:
        assert (buffer.route("hip").name, buffer.route("hip").blocks) == ("external", True)


@over(
    [
        Case("opengl", "hip", "mutable-image"),
        Case("vulkan", "hip", "image"),
        Case("hip", "hip-stream", "image"),
    ]
)
def test_the_kernel_converts_and_is_compiled_once(scene, hip_standin):
    planes = pattern(4, (3, *SHAPE[:2]))
    floats = scene.guest.new(planes.astype(np.float32) / 255)
    calls = calls_of(hip_standin, lambda: scene.resource.write(floats, flip=True))
    assert calls["hipModuleLaunchKernel"] == 1
    assert not [call for call in calls if call.startswith(("hiprtc", "hipModuleLoad", "hipMalloc"))]
    seen = scene.read_at_home()
    same(seen[..., :3], planes.transpose(1, 2, 0)[::-1])
    assert (seen[..., 3] == 255).all()

    part = scene.guest.new(np.zeros((2, 3, 4), np.float32))
    scene.resource.read(part, region=np.s_[1:3, 2:5])
    np.testing.assert_allclose(scene.guest.download(part, (2, 3, 4), np.float32), seen[1:3, 2:5] / 255, 1e-6)


@pytest.mark.parametrize("stream", [None, 0])
def test_a_dlpack_consumer_on_the_null_stream_is_ordered_both_ways(stage, stream):
    _, guest, consumer = stage.parties("opengl", "hip-stream", "hip")
    scene = stage.scene(Case("opengl", "hip-stream", "mutable-buffer"))
    with scene.access() as array:
        guest.fill(array, pattern(5))
        assert array.__dlpack_device__() == (dlpack.ROCM, 0)
        array.__dlpack__(stream=stream)
        seen = consumer.start_reading(array)
        consumer.fill(array, pattern(6))
    same(scene.read_at_home(), pattern(6))
    same(seen(), pattern(5))


@pytest.mark.parametrize("stream", [None, 0, 1, 2, "own"])
def test_a_dlpack_producer_is_never_told_1_or_2(stage, stream):
    guest, own = stage.parties("hip", "hip-stream")
    stream, theirs, told = own.stream if stream == "own" else stream, guest.new(pattern(7)), []

    def export(*, stream, max_version):
        told.append(stream)
        return dlpack.export(theirs.ptr, SHAPE, np.dtype("u1"), (dlpack.ROCM, 0), theirs, max_version)

    producer = SimpleNamespace(__dlpack__=export, __dlpack_device__=lambda: (dlpack.ROCM, 0))
    with crossbuf.buffer(SHAPE, "uint8", home="hip") as buffer:
        buffer.write(producer, stream=stream)
        same(buffer.read(), pattern(7))
    assert told == [stream if stream == own.stream else 0]


def test_rocm_torch_calls_its_devices_cuda(stage, monkeypatch):
    """This torch is a CPU build, so only what it says of itself is ROCm's."""
    import torch

    (party,) = stage.parties("hip-stream")
    monkeypatch.setattr(torch.version, "hip", "6.2")
    assert crossbuf.device(torch.device("cuda:1")) == crossbuf.device("hip:1")
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda _: SimpleNamespace(cuda_stream=party.stream))
    assert crossbuf.device(torch.device("cuda")) == party.spec


@over([Case("opengl", "hip", "mutable-buffer")])
def test_a_stream_that_hangs_times_out_before_the_unmap(scene, monkeypatch, hip_standin):
    monkeypatch.setenv("CROSSBUF_TIMEOUT", "0.05")
    with pytest.raises(TimeoutError), scene.access() as array:
        scene.guest.fill(array, pattern(8))
        hip_standin.hang()
    hip_standin.hang(False)
    same(scene.resource.read(), pattern(8))


def test_an_unknown_pointer_is_a_value_error_and_a_broken_driver_is_not(stage, hip_standin):
    (party,) = stage.parties("hip")
    known = party.new(pattern(9))
    with pytest.raises(ValueError, match="not memory of hip"):
        crossbuf.from_pointer(0x1000, SHAPE, "uint8", "hip")
    hip_standin.fail("hipPointerGetAttribute", 700)
    with pytest.raises(crossbuf.DriverError, match="hip error 700"):
        crossbuf.from_pointer(known.ptr, SHAPE, "uint8", "hip")


FAILING = [
    (Case("opengl", "hip", "mutable-buffer"), "hipGLGetDevices"),
    (Case("opengl", "hip", "mutable-buffer"), "hipGraphicsGLRegisterBuffer"),
    (Case("opengl", "hip", "mutable-buffer"), "hipGraphicsMapResources"),
    *[(Case("opengl", "hip", "mutable-image"), "hipGraphicsSubResourceGetMappedArray")] * HAS_ARRAYS,
    (Case("vulkan", "hip"), "hipImportExternalMemory"),
    (Case("vulkan", "hip"), "hipExternalMemoryGetMappedBuffer"),
]


@pytest.mark.parametrize(("case", "call"), FAILING, ids=[call for _, call in FAILING])
def test_a_failed_call_is_the_reason_for_another_route_and_leaves_nothing(stage, runtime, case, call):
    stage.parties(case.home, case.guest)
    runtime.standin.fail(call, 2, times=-1)
    scene = stage.scene(case)
    assert runtime.code_of("PeekAtLastError") == 0
    assert call in str(scene.route().rejected)
    takes_turns(scene)
    scene.resource.close()
    assert live_objects() == {}
    assert not {"graphics_resource", "array_view", "external_memory"} & set(runtime.standin.live())


def test_a_batch_of_more_objects_than_one_unmap_can_count(stage):
    home, guest = stage.parties("opengl", "hip")
    theirs = [home.context.buffer(pattern(0)) for _ in range(257)]
    shared = [stage.cleanup.enter_context(crossbuf.share(buffer, shape=SHAPE)) for buffer in theirs]
    with crossbuf.access(shared, "hip") as arrays:
        for index in (0, 254, 255, 256):
            guest.fill(arrays[index], pattern(index))
    assert {resource.route("hip").name for resource in shared} == {"registered"}
    for index in (0, 254, 255, 256):
        assert theirs[index].read() == pattern(index).tobytes()


def test_the_table_of_faults_follows_the_release(stage):
    home, guest = stage.parties("vulkan-semaphores", "hip")
    found = crossbuf.device("hip")._context.faults
    assert (faults.IMAGE_COPY_IGNORES_OFFSET in found) == (RUNTIME.major == 5)
    assert (faults.UNMAP_COUNTS_IN_8_BITS in found) == (RUNTIME.major == 7)
    with crossbuf.buffer(SHAPE, "uint8", home=home.spec, guests=[guest.spec]) as buffer:
        assert str(faults.NO_SEMAPHORES) in str(buffer.route(guest.spec))


def test_a_buffer_that_its_owner_keeps_mapped_is_not_registered(stage):
    home, guest = stage.parties("opengl", "hip")
    theirs, size = home.context.buffer(reserve=1), ctypes.c_ssize_t(pattern(0).nbytes)
    persistent = 0xC3
    gl("NamedBufferStorage", theirs.glo, size, None, persistent)
    address = gl(
        "MapNamedBufferRange", theirs.glo, ctypes.c_ssize_t(0), size, persistent, result=ctypes.c_void_p
    )
    with crossbuf.share(crossbuf.GLBuffer(theirs.glo), shape=SHAPE) as buffer:
        with buffer.access("hip") as array:
            guest.fill(array, pattern(1))
        route = buffer.route("hip")
    home.context.finish()
    assert ctypes.string_at(address, size.value) == pattern(1).tobytes()
    assert route.copies == 1 and str(faults.MESA_MOVES_BUFFER) in str(route)

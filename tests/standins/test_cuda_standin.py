"""The CUDA stand-in's queues, memory, kernels and harness, driven through raw cuda-bindings."""

import ctypes
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
from cuda.bindings import driver as cu
from cuda.bindings import nvrtc

from .cuda.testing import (
    build,
    copy_box,
    create_surface,
    describe_array,
    download,
    ok,
    open_gpu,
    read_array,
    run_python,
)

NOT_READY = 600
PER_THREAD = 2
START = "cu.cuInit(0); cu.cuCtxSetCurrent(cu.cuDevicePrimaryCtxRetain(0)[1])\n"


@pytest.fixture
def gpu():
    with open_gpu() as gpu:
        yield gpu


def test_two_named_discrete_devices(gpu):
    integrated = cu.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_INTEGRATED
    assert ok(cu.cuDeviceGetCount()) == 2
    for device in (0, 1):
        assert b"stand-in" in ok(cu.cuDeviceGetName(64, device))
        assert ok(cu.cuDeviceGetAttribute(integrated, device)) == 0
    assert ok(cu.cuDeviceGetUuid(0)).bytes != ok(cu.cuDeviceGetUuid(1)).bytes
    assert ok(cu.cuDeviceGetPCIBusId(16, 0)) != ok(cu.cuDeviceGetPCIBusId(16, 1))
    gpu.standin.set("integrated", True)
    gpu.standin.set("uuid", bytes(range(16)))
    assert ok(cu.cuDeviceGetAttribute(integrated, 0)) == 1
    assert ok(cu.cuDeviceGetUuid(0)).bytes == bytes(range(16))


def test_contexts_are_per_thread(gpu):
    results = []
    thread = threading.Thread(target=lambda: results.append(cu.cuMemAlloc(1)))
    thread.start()
    thread.join()
    gpu.refused(results[0], 201, "no context is current")


def test_streams_and_memory_belong_to_a_device(gpu):
    stream = gpu.stream()
    with gpu.other_device():
        assert int(ok(cu.cuCtxGetDevice())) == 1
        foreign = gpu.memory(4)
        gpu.refused(cu.cuMemsetD8Async(foreign, 0, 4, stream), 400, "context of device 0")
    assert int(ok(cu.cuStreamGetCtx(stream))) == int(ok(cu.cuCtxGetCurrent()))
    gpu.refused(gpu.fill(foreign, 4, 0), 700, "memory of device 1")


def test_pointer_attributes(gpu):
    kind = cu.CUpointer_attribute
    names = [
        kind.CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
        kind.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
        kind.CU_POINTER_ATTRIBUTE_RANGE_SIZE,
    ]
    with gpu.other_device():
        pointer = gpu.memory(100)
    pageable = np.zeros(4)
    assert ok(cu.cuPointerGetAttributes(3, names, pointer + 7)) == [2, 1, 100]
    assert ok(cu.cuPointerGetAttributes(3, names, gpu.pinned(8)[0])) == [1, 0, 8]
    assert ok(cu.cuPointerGetAttributes(3, names, pageable.ctypes.data))[0] == 0
    assert cu.cuPointerGetAttribute(names[0], pageable.ctypes.data)[0] == 1
    assert [int(value) for value in ok(cu.cuMemGetAddressRange(pointer + 99))] == [pointer, 100]


def test_new_memory_is_garbage(gpu):
    assert download(gpu.memory(16), 16).all()


def test_pinned_memory_is_stale_until_the_host_waits(gpu):
    stream, memory, (address, host) = gpu.stream(), gpu.memory(8), gpu.pinned(8)
    ok(gpu.fill(memory, 8, 7, stream))
    ok(cu.cuMemcpyDtoHAsync(address, memory, 8, stream))
    assert not host.any()
    assert gpu.standin.host_waits() == 0
    ok(cu.cuStreamSynchronize(stream))
    assert (host == 7).all()
    assert gpu.standin.host_waits() == 1


def test_uploads_read_pinned_memory_late_and_pageable_memory_at_once(gpu):
    memory, (address, pinned), pageable = gpu.memory(2), gpu.pinned(1), np.zeros(1, np.uint8)
    ok(cu.cuMemcpyHtoDAsync(memory, address, 1, 0))
    ok(cu.cuMemcpyHtoDAsync(memory + 1, pageable, 1, 0))
    pinned[0] = pageable[0] = 9
    assert download(memory, 2).tolist() == [9, 0]


def test_a_synchronous_pageable_upload_may_not_have_landed(gpu):
    memory, seen = gpu.memory(1), np.zeros(1, np.uint8)
    ok(cu.cuMemcpyHtoD(memory, b"\x01", 1))
    ok(cu.cuMemcpyDtoHAsync(seen, memory, 1, gpu.stream()))
    assert seen[0] != 1
    assert download(memory, 1)[0] == 1


def test_an_event_orders_only_the_work_before_it(gpu):
    first, second, (address, host) = gpu.stream(), gpu.stream(), gpu.pinned(1)
    ok(gpu.fill(address, 1, 1, first))
    event = gpu.event(first)
    ok(gpu.fill(address, 1, 2, first))
    ok(cu.cuStreamSynchronize(second))
    assert host[0] == 0
    ok(cu.cuStreamWaitEvent(second, event, 0))
    ok(cu.cuStreamSynchronize(second))
    assert host[0] == 1


@pytest.mark.parametrize(
    ("kind", "ordered"), [("blocking", True), ("per-thread", True), ("non-blocking", False)]
)
@pytest.mark.parametrize("legacy_first", [True, False])
def test_implicit_ordering_with_the_legacy_stream(gpu, kind, ordered, legacy_first):
    other = PER_THREAD if kind == "per-thread" else gpu.stream(blocking=kind == "blocking")
    first, second = (1, other) if legacy_first else (other, 0)
    address, host = gpu.pinned(1)
    ok(gpu.fill(address, 1, 1, first))
    ok(cu.cuEventSynchronize(gpu.event(second)))
    assert host[0] == ordered


def test_a_destroyed_stream_still_owes_its_work(gpu):
    stream, (address, host) = ok(cu.cuStreamCreate(1)), gpu.pinned(1)
    ok(gpu.fill(address, 1, 1, stream))
    ok(cu.cuStreamDestroy(stream))
    gpu.refused(cu.cuStreamQuery(stream), 400, "not a live stream")
    assert host[0] == 0
    ok(cu.cuCtxSynchronize())
    assert host[0] == 1


def test_only_repeated_polling_runs_work(gpu):
    address, host = gpu.pinned(1)
    ok(gpu.fill(address, 1, 1))
    event = gpu.event(0)
    for _ in range(3):
        ok(cu.cuCtxGetCurrent())
        assert cu.cuEventQuery(event)[0] == NOT_READY
    assert (host[0], gpu.standin.host_waits()) == (0, 0)
    ok(cu.cuEventQuery(event))
    assert (host[0], gpu.standin.host_waits()) == (1, 1)


def test_hung_work_never_finishes(gpu):
    gpu.standin.hang(True)
    gpu.standin.set("patience_ms", 10)
    ok(gpu.fill(gpu.memory(1), 1, 1))
    assert {cu.cuStreamQuery(0)[0] for _ in range(5)} == {NOT_READY}
    gpu.refused(cu.cuStreamSynchronize(0), 702, "would never return")
    gpu.standin.hang(False)
    ok(cu.cuStreamSynchronize(0))


def test_a_long_queue_spills(gpu):
    address, host = gpu.pinned(1)
    for _ in range(3000):
        ok(cu.cuMemsetD8Async(address, 1, 1, 0))
    assert (host[0], gpu.standin.host_waits()) == (1, 0)


@pytest.mark.parametrize(
    ("allocate", "free"), [("cuMemAlloc", "cuMemFree"), ("cuMemAllocHost", "cuMemFreeHost")]
)
def test_freeing_too_early_or_twice(gpu, allocate, free):
    pointer = ok(getattr(cu, allocate)(4))
    ok(gpu.fill(pointer, 4, 1))
    gpu.refused(getattr(cu, free)(pointer), 401, "queued work still uses")
    gpu.refused(getattr(cu, free)(pointer), 1, "not the start of a live")


def test_registered_host_memory(gpu):
    host = np.zeros(8, np.uint8)
    ok(cu.cuMemHostRegister(host.ctypes.data, 8, 2))
    assert cu.cuMemHostRegister(host.ctypes.data + 4, 4, 0)[0] == 712
    ok(gpu.fill(ok(cu.cuMemHostGetDevicePointer(host.ctypes.data, 0)), 8, 3))
    ok(cu.cuCtxSynchronize())
    assert (host == 3).all()
    ok(cu.cuMemHostUnregister(host.ctypes.data))
    gpu.refused(cu.cuMemHostUnregister(host.ctypes.data), 713, "registered")


def test_bad_copies(gpu):
    memory, host = gpu.memory(4), np.zeros((1, 3, 2, 4), np.uint8)
    array = gpu.own(cu.cuArray3DCreate(describe_array(2, 2)), cu.cuArrayDestroy)
    gpu.refused(cu.cuMemcpyHtoD(memory + 1, host, 4), 1, "out of bounds")
    gpu.refused(cu.cuMemcpyDtoD(memory, host.ctypes.data, 4), 1, "not device memory")
    gpu.refused(cu.cuMemcpyDtoH(memory, memory, 4), 1, "not host memory")
    gpu.refused(copy_box(array, host), 1, "out of bounds")


def test_pitched_copy(gpu):
    memory, host = gpu.memory(12), np.arange(4, dtype=np.uint8)
    ok(cu.cuMemsetD8(memory, 9, 12))
    job = cu.CUDA_MEMCPY2D()
    job.srcMemoryType, job.srcHost, job.srcPitch = cu.CUmemorytype.CU_MEMORYTYPE_HOST, host.ctypes.data, 2
    job.dstMemoryType, job.dstDevice, job.dstPitch = cu.CUmemorytype.CU_MEMORYTYPE_DEVICE, memory, 4
    job.dstXInBytes, job.dstY, job.WidthInBytes, job.Height = 1, 1, 2, 2
    ok(cu.cuMemcpy2DAsync(job, 0))
    assert download(memory, 12).tolist() == [9, 9, 9, 9, 9, 0, 1, 9, 9, 2, 3, 9]
    job.dstXInBytes = 3
    gpu.refused(cu.cuMemcpy2D(job), 1, "pitch")


class Job(ctypes.Structure):
    _fields_ = (
        ("tag", ctypes.c_int8),
        ("to", ctypes.c_uint64),
        ("source", ctypes.c_uint64),
        ("scale", ctypes.c_double),
        ("count", ctypes.c_int * 3),
    )


def test_struct_parameters_are_taken_at_the_launch(gpu):
    to, source = gpu.memory(20), gpu.memory(20)
    ok(cu.cuMemcpyHtoD(source, np.arange(5, dtype=np.float32), 20))
    job = Job(1, to, source, 1.5, (0, 5, 0))
    ok(gpu.launch("scale", [4], job, grid=(2, 1, 1)))
    job.scale = 0
    assert download(to, 20).view(np.float32).tolist() == [0, 102, 3, 104, 6]


def test_kernel_faults_arrive_at_the_next_wait(gpu):
    memory, pageable = gpu.memory(32), np.zeros(1, np.uint8)
    ok(gpu.fill(memory, 33, 0))
    gpu.refused(cu.cuCtxSynchronize(), 700, "fill wrote 1 bytes at offset 32, out of bounds")
    ok(gpu.fill(pageable.ctypes.data, 1, 1))
    gpu.refused(cu.cuCtxSynchronize(), 700, "pageable")
    ok(gpu.launch("fill_vectors", [1], memory + 4))
    gpu.refused(cu.cuCtxSynchronize(), 716, "misaligned")


@pytest.mark.parametrize(("grid", "block"), [((1, 65536, 1), [1]), ((0, 1, 1), [1]), ((1, 1, 1), [33, 32])])
def test_launch_limits(gpu, grid, block):
    gpu.refused(gpu.launch("fill_vectors", block, 0, grid=grid), 1, "outside the limits")


@pytest.mark.parametrize(("kernel", "flags"), [("count_3d", 2), ("count_layers", 3)])
def test_surfaces_with_depth(gpu, kernel, flags):
    array = gpu.own(cu.cuArray3DCreate(describe_array(2, 1, 3, flags=flags)), cu.cuArrayDestroy)
    ok(gpu.launch(kernel, [2, 1, 3], gpu.surface(array)))
    assert read_array(array, (3, 1, 2, 1), np.uint32).ravel().tolist() == [0, 0, 1, 1, 2, 2]


@pytest.mark.parametrize(
    ("kernel", "block", "channels", "words"),
    [
        ("invert", [3], 4, "out of bounds"),
        ("invert", [1], 2, "2-byte elements"),
        ("count_3d", [1], 4, "as 3D"),
    ],
)
def test_surface_misuse(gpu, kernel, block, channels, words):
    array = gpu.own(cu.cuArray3DCreate(describe_array(2, 2, channels=channels)), cu.cuArrayDestroy)
    ok(gpu.launch(kernel, block, gpu.surface(array)))
    gpu.refused(cu.cuCtxSynchronize(), 700, words)


def test_surfaces_need_their_flag(gpu):
    array = gpu.own(cu.cuArray3DCreate(describe_array(2, 2, flags=0)), cu.cuArrayDestroy)
    gpu.refused(create_surface(array), 1, "load/store flag")


def test_compiler_options(gpu):
    source = 'extern "C" __global__ void f(T *out, T a, T b) { *out = a * a - b; }'
    module, out = gpu.load(source, "-DT=float", "--fmad=false"), gpu.memory(4)
    a = np.float32(1 + 2**-12)
    ok(gpu.launch("f", [1], out, ctypes.c_float(a), ctypes.c_float(a * a), module=module))
    assert download(out, 4).view(np.float32)[0] == 0


def test_compiler_refusals(gpu):
    code, log, _ = build("\n__global__ void f() { missing(); }")
    assert code == nvrtc.nvrtcResult.NVRTC_ERROR_COMPILATION
    assert "kernels.cu:2" in log
    assert build("", "--nonsense")[0] == nvrtc.nvrtcResult.NVRTC_ERROR_INVALID_OPTION
    assert build("", "-arch=compute_86")[2] == b""
    assert cu.cuModuleLoadData(build("", "-arch=sm_90")[2])[0] == 209
    assert cu.cuModuleGetFunction(gpu.load("__global__ void mangled() {}"), b"mangled")[0] == 500


def test_injected_failures(gpu):
    before = gpu.standin.live().get("device_memory", 0)
    gpu.standin.fail("cuMemAlloc", 2, after=1, times=2)
    gpu.memory(1)
    assert [cu.cuMemAlloc(1)[0] for _ in range(2)] == [2, 2]
    gpu.memory(1)
    assert gpu.standin.calls() == {"cuMemAlloc": 4}
    assert gpu.standin.live()["device_memory"] == before + 2
    assert ok(cu.cuGetErrorName(cu.CUresult(2))) == b"CUDA_ERROR_OUT_OF_MEMORY"

    gpu.standin.null_handle("cuStreamCreate")
    gpu.standin.fail("nvrtcVersion", 11, times=-1)
    assert int(ok(cu.cuStreamCreate(0))) == 0
    assert nvrtc.nvrtcVersion()[0] == 11
    gpu.standin.reset()
    assert int(gpu.stream()) != 0
    assert nvrtc.nvrtcVersion()[0] == 0


def test_misspelt_faults_are_refused(gpu):
    with pytest.raises(ValueError, match="cuMemAloc"):
        gpu.standin.fail("cuMemAloc", 2)
    with pytest.raises(ValueError, match="integral"):
        gpu.standin.set("integral", True)


def test_the_host_faults_on_a_device_pointer():
    result = run_python(START + "import ctypes; ctypes.string_at(int(cu.cuMemAlloc(4)[1]), 4)")
    assert result.returncode == -signal.SIGSEGV


def test_a_subprocess_prints_violations():
    assert "stand-in violation: cuMemFree:" in run_python(START + "cu.cuMemFree(64)").stderr


def test_options_reach_a_subprocess():
    source = "print(*(int(cu.cuInit(0)[0]) for _ in range(2)))"
    assert run_python(source, no_device=True, fail="cuInit:999").stdout == "999 100\n"


def test_the_last_release_destroys_the_context():
    source = "cu.cuDevicePrimaryCtxRelease(0); print(int(cu.cuMemAlloc(1)[0]))"
    assert run_python(START + source).stdout == "709\n"


def test_a_forked_child_has_no_driver():
    source = "import os\nif os.fork(): os.wait()\nelse: print(int(cu.cuMemAlloc(1)[0]))"
    assert run_python(START + source).stdout == "3\n"


def test_the_real_compiler_is_replaced_only_on_request(gpu):
    source = "from cuda.bindings import nvrtc; nvrtc.nvrtcVersion(); print(open('/proc/self/maps').read())"
    real = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True, check=True)
    assert "standins/libnvrtc" not in real.stdout
    replaced = run_python(source).stdout
    assert "standins/libnvrtc" in replaced
    assert "/lib/libnvrtc" not in replaced

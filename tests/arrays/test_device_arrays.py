"""Device arrays: how they come and go, and what the driver is asked to do for them."""

import numpy as np
import pytest
from cuda.bindings import driver as cu

import crossbuf
from crossbuf._arrays import dlpack
from tests.standins.cuda.testing import ok

from .producers import DLPack, OldDLPack, cuda_dlpack, cuda_interface
from .rigs import on

TEXELS = np.arange(2 * 8 * 4, dtype=np.uint8).reshape(2, 8, 4)
PLANES = np.ascontiguousarray(np.moveaxis(TEXELS, -1, 0) / np.float32(255))
PRODUCERS = {
    "interface": cuda_interface,
    "dense interface": lambda view, address: cuda_interface(view, address, strides=None, version=2),
    "dlpack": cuda_dlpack,
    "old dlpack": lambda view, address: cuda_dlpack(view, address, OldDLPack),
    "pointer": lambda view, address: crossbuf.from_pointer(address, view.shape, view.dtype, "cuda:0"),
}


@pytest.fixture
def stream(rig):
    made = ok(cu.cuStreamCreate(1))
    yield int(made)
    ok(cu.cuStreamSynchronize(made))
    ok(cu.cuStreamDestroy(made))


@on("cuda-gl")
@pytest.mark.parametrize("producer", PRODUCERS)
def test_cuda_arrays_go_both_ways(rig, producer):
    image, source, out = rig.image(0 * TEXELS), rig.allocate(PLANES), rig.allocate(0 * PLANES)
    image.it.write(PRODUCERS[producer](PLANES, source.it))
    assert (image.fetch() == TEXELS).all()
    image.it.read(PRODUCERS[producer](PLANES, out.it))
    assert out.fetch().tobytes() == PLANES.tobytes()


@on("cuda-gl")
def test_a_new_cuda_array_offers_both_protocols(rig):
    made = rig.image(TEXELS).it.read(device="cuda:0", channels="first", dtype="float32")
    interface, imported = made.__cuda_array_interface__, dlpack.consume(made, None)
    assert made.__dlpack_device__() == (2, 0)
    assert (interface["shape"], interface["typestr"]) == (PLANES.shape, "<f4")
    assert imported[:4] == (interface["data"][0], PLANES.shape, PLANES.strides, PLANES.dtype)
    result = np.empty_like(PLANES)
    ok(cu.cuMemcpyDtoH(result, imported.address, result.nbytes))
    assert (result == PLANES).all()


@on("cuda-gl")
def test_a_dlpack_producer_is_told_the_stream(rig, stream):
    array = cuda_dlpack(PLANES, rig.allocate(PLANES).it, DLPack)
    image = rig.image(0 * TEXELS).it
    image.write(array)
    image.write(array, stream=stream)
    assert array.streams == [1, stream]


@on("cuda-gl")
def test_work_on_an_interfaces_stream_comes_first(rig, stream):
    address, image = rig.allocate(TEXELS).it, rig.image(0 * TEXELS)
    ok(cu.cuMemsetD8Async(address, 9, TEXELS.nbytes, stream))
    image.it.write(cuda_interface(TEXELS, address, stream=stream), flip=True, stream=1)
    assert (image.fetch() == 9).all()


@on("cuda")
@pytest.mark.parametrize(
    "entries, error, cause",
    [
        (lambda address: {"mask": object()}, TypeError, "masked"),
        (lambda address: {"strides": (4,)}, ValueError, "do not match"),
        (lambda address: {"data": (address, True)}, ValueError, "read-only"),
        (lambda address: {"strides": (1 << 40, 4, 1)}, ValueError, "not memory of"),
        (lambda address: {"data": (TEXELS.ctypes.data, False)}, ValueError, "0x"),
    ],
)
def test_unusable_cuda_interfaces_are_refused(rig, entries, error, cause):
    address = rig.allocate(TEXELS).it
    with pytest.raises(error, match=cause):
        rig.image(TEXELS).it.read(cuda_interface(TEXELS, address, **entries(address)))


def warm_calls(rig, standin, kind, call, values, **options):
    """The driver calls of a second `write` or `read`."""
    transfer, array = getattr(getattr(rig, kind)(TEXELS).it, call), rig.array(values).it
    transfer(array, **options)
    standin.reset_counts()
    transfer(array, **options)
    return standin.calls()


def named(calls, *parts):
    return {name: count for name, count in calls.items() if count and any(part in name for part in parts)}


CASES = pytest.mark.parametrize(
    "kind, values, kernels",
    [("image", TEXELS, 0), ("buffer", TEXELS, 0), ("image", PLANES, 1), ("buffer", TEXELS.astype("i4"), 1)],
    ids=["plain image", "plain buffer", "converted image", "converted buffer"],
)


@on("cuda", "cuda-gl")
@CASES
@pytest.mark.parametrize("call", ["write", "read"])
def test_cuda_makes_one_copy_or_one_kernel_and_leaves_the_host_out(
    rig, cuda_standin, stream, call, kind, values, kernels
):
    calls = warm_calls(rig, cuda_standin, kind, call, values, stream=stream)
    assert calls["cuLaunchKernel"] == kernels
    assert sum(named(calls, "Memcpy").values()) == 1 - kernels
    assert not named(calls, "HtoD", "DtoH", "Alloc", "Register", "nvrtc", "Module")
    assert cuda_standin.host_waits() == 0


@on("opencl", "opencl-gl")
@CASES
@pytest.mark.parametrize("call", ["write", "read"])
def test_opencl_makes_one_copy_or_one_kernel_and_leaves_the_host_out(
    rig, opencl_standin, call, kind, values, kernels
):
    calls = warm_calls(rig, opencl_standin, kind, call, values)
    assert calls["clEnqueueNDRangeKernel"] == kernels
    assert sum(named(calls, "EnqueueCopy").values()) == 1 - kernels
    assert not named(calls, "EnqueueRead", "EnqueueWrite", "EnqueueMap", "Create", "Build")

"""The adapters' GPU paths, over the CUDA stand-in, against FAKES of CuPy, Warp and JAX.

The real ones need a real driver. Each fake has only the attributes that its adapter reads, so these
cases show the stream logic and no more. `test_on_a_gpu` is the evidence for the libraries themselves.
"""

import sys
from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import crossbuf
from tests.arrays.producers import cuda_dlpack
from tests.support.cuda import CudaParty

from .ordering import DATA, check_stream_order


def fake_class(module, name):
    return type(name, (SimpleNamespace,), {"__module__": module})


cupy = sys.modules["cupy"] = SimpleNamespace(
    ndarray=fake_class("cupy", "ndarray"),
    cuda=SimpleNamespace(
        runtime=SimpleNamespace(is_hip=False),
        **{name: fake_class("cupy.cuda", name) for name in ("Device", "Stream", "ExternalStream")},
    ),
)
warp = sys.modules["warp"] = SimpleNamespace(
    **{name: fake_class("warp", name) for name in ("array", "Device", "Stream")}
)
jax = sys.modules["jax"] = SimpleNamespace(
    Array=fake_class("jax", "Array"),
    Device=fake_class("jaxlib._jax", "Device"),
    core=SimpleNamespace(Tracer=fake_class("jax.core", "Tracer")),
    dtypes=SimpleNamespace(issubdtype=np.issubdtype, extended=np.void),
)


@pytest.fixture
def party(cuda_standin):
    with ExitStack() as cleanup:
        yield CudaParty(cleanup, own_stream=True)


def test_fake_cupy_copies_run_on_the_current_stream(cuda_standin, party, vertices):
    stream, device = cupy.cuda.Stream(ptr=party.stream, device_id=0), cupy.cuda.Device(id=0)
    cupy.cuda.get_current_stream = {0: stream}.get
    own = party.new(DATA)
    array = cupy.ndarray(data=own, device=device, shape=DATA.shape, strides=(1,), dtype=DATA.dtype)
    check_stream_order(cuda_standin, party, vertices(DATA.shape, DATA.dtype), array, own.ptr)
    assert crossbuf.device(device) == crossbuf.device(stream) == crossbuf.device(party.spec)


def test_fake_warp_copies_run_on_the_devices_stream(cuda_standin, party, vertices):
    stream = SimpleNamespace(cuda_stream=party.stream)
    device = warp.Device(is_cpu=False, is_primary=True, ordinal=0, stream=stream)
    own = party.new(DATA)
    interface = {"shape": DATA.shape, "strides": (1,), "typestr": "|u1", "version": 2}
    array = warp.array(
        device=device, ptr=own.ptr, size=240, dtype=np.uint8, __cuda_array_interface__=interface
    )
    check_stream_order(cuda_standin, party, vertices(DATA.shape, DATA.dtype), array, own.ptr)
    assert crossbuf.device(device) == crossbuf.device(party.spec)
    device.is_primary = False
    with pytest.raises(crossbuf.Unsupported, match="primary"):
        crossbuf.device(device)


def test_fake_default_streams_are_those_of_their_own_gpu(party):
    cupy.cuda.Device.id = 0
    second = warp.Device(is_cpu=False, is_primary=True, ordinal=1)
    for stream in (
        warp.Stream(device=second, cuda_stream=None),
        cupy.cuda.ExternalStream(ptr=0, device_id=1),
    ):
        assert crossbuf.device(stream) == crossbuf.device("cuda:1")


def test_fake_cupy_asks_the_driver_about_an_external_stream(party):
    cupy.cuda.Device.id = 1
    assert crossbuf.device(cupy.cuda.ExternalStream(ptr=party.stream, device_id=-1)) == crossbuf.device(
        party.spec
    )


def test_fake_jax_is_told_the_stream_and_the_host_does_not_wait(cuda_standin, party, vertices):
    client = SimpleNamespace(platform_version="PJRT C API\ncuda 13000")
    device = jax.Device(platform="gpu", local_hardware_id=1, client=client)
    assert crossbuf.device(device) == crossbuf.device("cuda:1")
    exporter, target = cuda_dlpack(DATA, party.new(DATA).ptr), vertices(DATA.shape, DATA.dtype)
    array = jax.Array(dtype=DATA.dtype, is_deleted=bool, devices=lambda: [device])
    array.__dlpack__, array.__dlpack_device__ = exporter.__dlpack__, exporter.__dlpack_device__
    target.shared.write(array, stream=party.stream)
    cuda_standin.reset_counts()
    target.shared.write(array)
    assert (exporter.streams, cuda_standin.host_waits()) == ([party.stream, 1], 0)
    assert_array_equal(target.values(), DATA)

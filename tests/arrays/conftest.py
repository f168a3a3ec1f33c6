import pytest
from cuda.bindings import driver as cu

import crossbuf
from tests.standins.cuda.testing import ok
from tests.support.opencl import cpu_device

from .rigs import CudaRig, HostRig, OpenCLRig

# "pocl" runs the kernel's form for CPUs, and "opencl" its form for GPUs. With "-gl" the resource is
# OpenGL's, so that "opencl-gl" reaches images and "cuda-gl" surfaces.
RIGS = ("numpy", "numpy-gl", "pocl", "opencl", "opencl-gl", "cuda", "cuda-gl")


@pytest.fixture(params=RIGS)
def rig(request):
    api, _, in_gl = request.param.partition("-")
    gl = request.getfixturevalue("gl") if in_gl else None
    if api == "numpy":
        made = HostRig("cpu", gl)
    elif api == "pocl":
        made = OpenCLRig(cpu_device(), gl)
    elif api == "opencl":
        standin = request.getfixturevalue("opencl_standin")
        made = OpenCLRig("opencl" if gl else standin.device, gl)
        assert made.device.native.device == standin.device
    else:
        crossbuf.device("cuda")
        ok(cu.cuCtxPushCurrent(ok(cu.cuDevicePrimaryCtxRetain(0))))
        request.addfinalizer(lambda: (ok(cu.cuCtxPopCurrent()), ok(cu.cuDevicePrimaryCtxRelease(0))))
        made = CudaRig("cuda:0", gl)
    made.name = request.param
    with made.cleanup:
        yield made

"""Every way to OpenCL's memory refuses what the device or the process cannot hold."""

import numpy as np
import pyopencl as cl
import pytest

import crossbuf
from tests.support.opencl import cpu_device
from tests.support.processes import output_of

UNDER_A_CAP = """
import mmap, resource, warnings, pytest, crossbuf
warnings.simplefilter("ignore", crossbuf.FallbackWarning)
image = crossbuf.image((4096, 4096, 4), "uint8", home="cpu")
small = crossbuf.image((1, 1, 4), "uint8", home="cpu")
small.write(small.read(device="opencl", dtype="float32"))
image.route("opencl")

size = int(open("/proc/self/statm").read().split()[0]) * mmap.PAGESIZE
resource.setrlimit(resource.RLIMIT_AS, (size + (32 << 20),) * 2)
for dtype in ("uint8", "float32"):
    with pytest.raises(crossbuf.Unsupported, match="host cannot allocate"):
        image.read(device="opencl", dtype=dtype)
with pytest.raises(crossbuf.Unsupported, match="host cannot allocate"), image.access("opencl", raw=True):
    pass
print(small.read(device="opencl").get().ravel())
"""


def test_arrays_and_images_past_a_cap_on_address_space_are_refused():
    assert output_of(UNDER_A_CAP) == "[0 0 0 0]"


def test_an_array_past_the_devices_limit_is_refused(monkeypatch):
    with crossbuf.buffer(1000, "uint8", home=cpu_device()) as buffer:
        monkeypatch.setattr(cl.Device, "max_mem_alloc_size", 3999)
        assert buffer.read(device=cpu_device(), dtype=np.int16).shape == (1000,)
        with pytest.raises(crossbuf.Unsupported, match="4,000 bytes are past the limit"):
            buffer.read(device=cpu_device(), dtype=np.float32)

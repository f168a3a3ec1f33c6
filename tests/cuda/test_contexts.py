"""A context takes much of a GPU's memory, so finding a device makes none."""

import pytest

from tests.support.processes import output_of

PROGRAM = """
import moderngl, crossbuf
from cuda.bindings import driver as cu
from tests.standins.cuda.testing import ok
from tests.support.cuda import Stream

ok(cu.cuInit(0))
ok(cu.cuCtxPushCurrent(ok(cu.cuDevicePrimaryCtxRetain(1))))
stream = Stream(int(ok(cu.cuStreamCreate(0))))
ok(cu.cuCtxPopCurrent())
gl = moderngl.create_standalone_context(backend="egl")
print(crossbuf.device(%s).name, bool(cu.cuDevicePrimaryCtxGetState(0)[2]))
"""


@pytest.mark.parametrize(("arguments", "ordinal"), [("stream", 1), ("'cuda', near='opengl'", 0)])
def test_finding_a_device_makes_no_context(cuda_standin, arguments, ordinal):
    assert output_of(PROGRAM % arguments) == f"CUDA stand-in {ordinal} False"

"""The first use of CUDA or HIP: from several threads at once, and where it is the wrong API."""

import pytest

from tests.standins import hip
from tests.support.processes import output_of

# Each slow step sleeps, so that every thread reaches it before any has finished it.
RACE = """
import threading, time, crossbuf
from concurrent.futures import ThreadPoolExecutor
from crossbuf._apis.%(api)s import context, driver
made = []

def slowed(owner, name):
    real = getattr(owner, name)
    def slow(*arguments):
        made.append(name)
        time.sleep(0.1)
        return real(*arguments)
    setattr(owner, name, slow)

kind = getattr(context, "%(api)s".title() + "Context")
slowed(kind, "__init__"), slowed(kind, "load_kernel")
slowed(*((context, "create") if "%(api)s" == "cuda" else (driver, "open_runtime")))
start = threading.Barrier(4)

def work(value):
    start.wait()
    home = "%(api)s"
    with crossbuf.buffer(4, "u1", home=home) as source, crossbuf.buffer(4, "f4", home=home) as target:
        source.write(bytearray([value] * 4))
        start.wait()
        target.write(source.native)
        assert (target.read() == value).all()
        return target.home

with ThreadPoolExecutor(4) as threads:
    print(len(set(threads.map(work, range(4)))), len(made), len(set(made)))
"""


@pytest.mark.parametrize("name", ["cuda", "rocm"])
def test_threads_share_one_driver_context_and_kernel(cuda_standin, name):
    api, variables = ("cuda", {}) if name == "cuda" else ("hip", hip.environment())
    assert output_of(RACE % {"api": api}, **variables) == "1 3 3"


ROCM_TORCH = """
import sys, types, crossbuf
sys.modules["torch"] = types.SimpleNamespace(version=types.SimpleNamespace(hip=%r))
if %r:
    sys.modules["cuda.bindings"] = None
try:
    crossbuf.device("cuda:0")
except crossbuf.Unsupported as error:
    print(error)
"""


@pytest.mark.parametrize("no_binding", [True, False])
@pytest.mark.parametrize("rocm", ["6.4", None])
def test_cuda_with_an_amd_build_of_torch_gets_advice_that_helps(cuda_standin, rocm, no_binding):
    message = output_of(ROCM_TORCH % (rocm, no_binding), CUDA_STANDIN="no_device=1")
    assert ('say "hip"' in message) == bool(rocm)
    assert ("crossbuf[cuda]" in message or ".[cuda]" in message or "nvidia-smi" in message) == (not rocm)

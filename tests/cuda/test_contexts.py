"""A context takes much of a GPU's memory, so finding a device makes none."""

import pytest

import crossbuf
from tests.support.interception import intercepted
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


@pytest.mark.parametrize("ordinal", [0, 1])
def test_torchs_default_stream_is_its_own_gpus_whichever_is_current(api, standin, monkeypatch, ordinal):
    """This torch is a CPU build, so its stream is a fake."""
    import torch

    stream = type("Stream", (), {"__module__": "torch.cuda", "cuda_stream": 0})()
    stream.device = torch.device("cuda", ordinal)
    monkeypatch.setattr(torch.cuda, "Stream", type(stream))
    monkeypatch.setattr(torch.version, "hip", "6.2" if api == "hip" else None)
    with crossbuf.device(f"{api}:{1 - ordinal}")._context.current():
        assert crossbuf.device(stream) == crossbuf.device(f"{api}:{ordinal}") != crossbuf.device(api)


@pytest.mark.parametrize("switched", [False, True], ids=["before the switch", "after it"])
def test_ctrl_c_leaves_the_thread_on_its_own_gpu(api, standin, switched):
    failures = [KeyboardInterrupt]

    def interrupt_once(call, signature, function, arguments):
        if call in ("cuCtxPushCurrent", "hipSetDevice") and failures:
            if switched:
                function(*arguments)
            raise failures.pop()
        return function(*arguments)

    users = crossbuf.device(f"{api}:1")
    with crossbuf.buffer(4, "u1", home=f"{api}:0") as resource, users._context.current():
        with intercepted(interrupt_once), pytest.raises(KeyboardInterrupt):
            resource.read()
        assert crossbuf.device(api) == users

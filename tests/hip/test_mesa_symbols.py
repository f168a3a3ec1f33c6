"""HIP finds Mesa's interop functions among the process's global symbols, and crashes without them."""

import pytest

from tests import newest_mesa
from tests.fixtures import left_out_unless
from tests.standins import hip

from .test_lanes import with_display

pytestmark = pytest.mark.slow

PROGRAM = """
import ctypes, moderngl, crossbuf
from crossbuf._apis.hip import registration
from tests.standins import hip
%s
context = moderngl.create_standalone_context()
assert "Mesa 2" in context.info["GL_VERSION"]
print(hasattr(ctypes.CDLL(None), "MesaGLInteropGLXQueryDeviceInfo"))
buffer = context.buffer(b"pong")
with crossbuf.share(buffer) as shared, crossbuf.buffer(4, "uint8", home="hip") as source:
    source.write(bytearray(b"ping"))
    shared.write(source.native)
    route = shared.route("hip")
standin = hip.load()
print(buffer.read(), route.name == "registered", "hipGLGetDevices" in standin.calls(), standin.violations())
print(route.rejected.get("registered"))
"""


def on_the_newest_mesa(preamble=""):
    left_out_unless(newest_mesa.available(), "needs micromamba, to install the newest Mesa")
    return with_display(
        "-c", PROGRAM % preamble, **newest_mesa.environment(), **hip.environment()
    ).splitlines()


def test_crossbuf_exposes_what_the_newest_mesa_keeps_to_itself():
    assert on_the_newest_mesa()[:2] == ["False", "b'ping' True True []"]


def test_hip_is_not_called_if_the_symbols_stay_missing():
    _, outcome, reason = on_the_newest_mesa("registration._MESA_LIBRARIES = ['libGLX_absent.so.0']")
    assert outcome == "b'ping' False False []"
    assert "null pointer" in reason and "MesaGLInteropGLXQueryDeviceInfo" in reason

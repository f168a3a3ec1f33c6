"""The table of faults, on the stand-in as it poses as each runtime.

Symbols that are once global stay so, which is why each case has a process of its own.
"""

import json
import os
import subprocess
import sys

import pytest

from crossbuf._apis.opencl import faults
from tests.standins import opencl
from tests.support.processes import output_of

PROGRAM = """
import json, sys, warnings
import moderngl, numpy as np, pyopencl as cl
import crossbuf
from tests.standins import opencl

warnings.simplefilter("ignore", crossbuf.FallbackWarning)
system, claimed_driver = sys.argv[1:]
standin = opencl.load()
gl = moderngl.create_standalone_context(**{"backend": "egl"} if system == "egl" else {})
if claimed_driver:
    crossbuf.device("opengl")._context.driver = claimed_driver
# Beside a software renderer, the bare name means the stand-in only if that can share.
queue = crossbuf.device("opencl").native
if queue.device != standin.device:
    queue = cl.CommandQueue(cl.Context([standin.device]))

texture = gl.texture((1, 1), 4)
with crossbuf.share(texture) as image:
    texture.write(b"ping")
    with image.access(queue) as array:
        assert array.get().tobytes() == b"ping"
        array.set(np.frombuffer(b"pong", "u1").reshape(array.shape))
    assert texture.read() == b"pong"
    route = image.route(queue)
print(json.dumps({
    "route": route.name,
    "blocks": route.blocks,
    "reason": route.rejected.get("registered"),
    "gl_calls": [call for call in standin.calls() if "GL" in call],
    "faults": [fault.who for fault in crossbuf.device(queue)._context.faults],
}))
"""


def outcome(runtime, system="egl", claimed_driver="", **options):
    display = ["xvfb-run", "--auto-servernum"] if system == "glx" else []
    done = subprocess.run(
        [*display, sys.executable, "-c", PROGRAM, system, claimed_driver],
        env=os.environ | opencl.environment(runtime=runtime, **options),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


NEW_MESA = "Mesa 4.6 (Core Profile) Mesa 24.0.1"


@pytest.mark.parametrize(
    ("runtime", "system", "blocks"),
    [("rusticl", "egl", False), ("rusticl", "glx", False), ("intel", "egl", True), ("rocm", "glx", False)],
)
def test_a_runtime_finds_opengl_among_the_global_symbols(runtime, system, blocks):
    found = outcome(runtime, system, NEW_MESA, gl_event=True)
    assert (found["route"], found["blocks"]) == ("registered", blocks)
    # rusticl has Intel's vendor id here, and none of Intel's faults.
    assert {who.lower().split("'")[0] for who in found["faults"]} == {runtime, "mesa"}


@pytest.mark.parametrize(
    ("runtime", "claimed_driver", "reason"),
    [
        ("early-intel", NEW_MESA, "23.13 to 24.09 on Linux calls a null pointer"),
        ("intel", "Intel 4.6 Mesa 23.3.6", "shares only with Mesa 24 or newer"),
        ("rusticl", "NVIDIA Corporation 4.6.0", "shares only with Mesa 24 or newer"),
        ("rocm", "NVIDIA Corporation 4.6.0", "shares only with Mesa,"),
        ("rocm", "", "no MesaGLInteropEGLQueryDeviceInfo or MesaGLInteropEGLExportObject; use a GLX context"),
    ],
)
def test_a_runtime_that_cannot_share_is_asked_nothing_about_opengl(runtime, claimed_driver, reason):
    found = outcome(runtime, claimed_driver=claimed_driver)
    assert (found["route"], found["gl_calls"]) == ("staged", [])
    assert reason in found["reason"]


OBJECTS = """
import ctypes, json, warnings
import moderngl, numpy as np
import crossbuf
from tests.standins.opencl.client import gl as call

warnings.simplefilter("ignore", crossbuf.FallbackWarning)
gl = moderngl.create_standalone_context(backend="egl")
crossbuf.device("opengl")._context.driver = "Mesa 26.2"
mapped = gl.buffer(reserve=8)
call("glNamedBufferStorage", mapped.glo, 8, None, 0xC3)
assert call("glMapNamedBufferRange", mapped.glo, 0, 8, 0xC3, result=ctypes.c_void_p)
objects = {
    "buffer": gl.buffer(reserve=8),
    "mapped": mapped,
    "2D": gl.texture((2, 1), 4),
    "3D": gl.texture3d((1, 1, 2), 4),
    "array": gl.texture_array((1, 1, 2), 4),
}
routes = {}
for name, native in objects.items():
    with crossbuf.share(native) as resource:
        resource.write(np.full(resource.shape, 1, "u1"))
        with resource.access("opencl") as array:
            array.set(array.get() + 1)
        assert (resource.read() == 2).all(), name
        route = resource.route("opencl")
        routes[name] = route.name, route.copies, str(route)
print(json.dumps(routes))
"""
EXPECTED = {
    "rusticl": {
        "buffer": ("registered", 0, ""),
        "mapped": ("registered", 1, str(faults.MESA_MOVES_BUFFER)),
        "2D": ("registered", 1, ""),
        "3D": ("registered", 1, ""),
        "array": ("registered", 1, ""),
    },
    "rusticl-on-zink": {
        "buffer": ("registered", 1, str(faults.ZINK_LOSES_BUFFER)),
        "mapped": ("registered", 1, str(faults.MESA_MOVES_BUFFER)),
        "2D": ("registered", 1, ""),
        "3D": ("staged", 2, str(faults.ZINK_FIRST_LAYER)),
        "array": ("staged", 2, str(faults.ZINK_FIRST_LAYER)),
    },
}


@pytest.mark.parametrize("runtime", EXPECTED)
def test_an_object_that_a_runtime_gets_wrong_goes_another_way(runtime):
    routes = json.loads(output_of(OBJECTS, **opencl.environment(runtime=runtime)))
    for kind, (name, copies, reason) in EXPECTED[runtime].items():
        assert routes[kind][:2] == [name, copies] and reason in routes[kind][2], routes[kind]

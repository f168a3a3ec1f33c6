"""A pytest plugin that adds HIP's parties to the conformance suite, and gives OpenGL's party a GLX context.

HIP serves one version and one GL context per process, so `test_lanes.py` starts one for each version.
"""

import os

import moderngl
import pytest

from tests.support.hip import HipParty, Runtime
from tests.support.table import ROWS, Row

RUNTIME = Runtime(int(os.environ["TEST_HIP_MAJOR"]))
standalone_context = moderngl.create_standalone_context
moderngl.create_standalone_context = lambda backend, **options: standalone_context(**options)


def _row(only_with=(), options=None, **party):
    def make(stage):
        return HipParty(stage.cleanup, RUNTIME, **party)

    return Row("hip", make, "hip_standin", options or {}, only_with)


ROWS["hip"] = _row()
ROWS["hip-stream"] = _row(("cpu", "opengl", "vulkan", "hip"), own_stream=True)
ROWS["hip-integrated"] = _row(("cpu",), {"integrated": True})
ROWS["hip-second"] = _row(("opengl", "hip"), ordinal=1)


@pytest.fixture(scope="session", autouse=True)
def _first_gl_context():
    """Whichever tests are chosen, the context that OpenGL's party usually has is the one that HIP serves."""
    from contextlib import ExitStack
    from types import SimpleNamespace

    import crossbuf

    with ExitStack() as cleanup:
        stage = SimpleNamespace(cleanup=cleanup, names=("opengl",), vulkan_options={})
        with crossbuf.share(ROWS["opengl"].make(stage).adoptable("mutable-buffer")) as buffer:
            assert buffer.route("hip").name == "registered"


@pytest.fixture
def runtime():
    return RUNTIME


@pytest.fixture(autouse=True)
def hip_standin():
    yield RUNTIME.standin
    violations, pending = RUNTIME.standin.violations(), RUNTIME.code_of("GetLastError")
    RUNTIME.standin.reset()
    assert (violations, pending) == ([], 0)

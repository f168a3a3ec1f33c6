"""Runs each test in every kind of context, and with every kind of guest."""

import os
import warnings

import pytest

import crossbuf

from . import raw

# test_other_contexts.py sets this, for the contexts that need a process of their own.
PROFILES = os.environ.get("TEST_GL_PROFILES", "core compatibility es").split()


def pytest_generate_tests(metafunc):
    """`@pytest.mark.profiles(...)` keeps a test to those named.

    Others meet the compatibility profile only through GLX, to save time.
    """
    if "profile" in metafunc.fixturenames:
        only = metafunc.definition.get_closest_marker("profiles")
        names = [name for name in PROFILES if (name in only.args if only else name != "compatibility")]
        metafunc.parametrize("profile", names, indirect=True)


@pytest.fixture
def window_samples():
    return 0


@pytest.fixture
def profile(request, window_samples):
    name = request.param
    context = raw.glx_context(window_samples) if name == "glx" else raw.egl_context(name, window_samples)
    with context as current, warnings.catch_warnings():
        if current.es:
            # ES reads many formats only widened, on the host, and CUDA registers nothing of it.
            warnings.simplefilter("ignore", crossbuf.FallbackWarning)
        if version := os.environ.get("TEST_GL_VERSION"):
            assert current.version == tuple(map(int, version.split(".")))
        yield current
        assert not raw.GL.GetError()
        crossbuf.stats()


@pytest.fixture(params=["cpu", "pocl", "opencl_standin", "cuda"])
def guest(request):
    """Name it after the fixture that makes the context, which OpenCL has to share with."""
    if request.param == "opencl_standin":
        request.getfixturevalue("opencl_standin")
    device = crossbuf.device(request.param if request.param in ("cpu", "cuda") else "opencl")
    if request.param == "opencl_standin":
        assert not device.software
    return device

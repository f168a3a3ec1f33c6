"""What tests/conftest.py is on Linux: `pytest --noconftest -p tests.windows.inside.plugin`.

The conformance suite runs unchanged, once the modules that only Linux can import are replaced.
"""

import ctypes
import functools
import importlib
import sys
from types import SimpleNamespace

import moderngl
import pytest

from tests.fixtures import no_leaks, scene, stage  # noqa: F401

from . import libraries


def _gl_address(name):
    library = ctypes.WinDLL("opengl32.dll")
    library.wglGetProcAddress.restype = ctypes.c_void_p
    return library.wglGetProcAddress(f"gl{name}".encode()) or (f"gl{name}", library)


pytest.register_assert_rewrite("tests.conformance.checks")
_create = moderngl.create_standalone_context
moderngl.create_standalone_context = functools.wraps(_create)(
    lambda backend=None, **options: _create(**options)
)
sys.modules["tests.standins.building"] = libraries
importlib.import_module("tests.standins.cuda.testing")._gl_address = _gl_address
sys.modules["tests.support.drivers"] = _drivers = SimpleNamespace(
    VULKAN_STANDIN=None, OPENCL_STANDIN=None, CUDA_STANDIN=None
)
if libraries.STANDINS:
    from . import compute, standin

    _drivers.CUDA_STANDIN = compute.CUDA
    sys.modules["tests.standins.hip"] = compute.hip_package
    compute.answer_to_linux_names()
    compute.reset()
sys.modules["tests.support.table"] = importlib.import_module(".table", __package__)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Some files import torch, for tests that are not run here."""
    sys.modules["torch"] = SimpleNamespace()
    try:
        return (yield)
    finally:
        del sys.modules["torch"]


def pytest_collection_modifyitems(items):
    """Leave out the conformance suite's cases for parties that only Linux has."""
    from tests.support.stage import Case

    from .table import ROWS

    def applies(item):
        given = item.callspec.params if hasattr(item, "callspec") else {}
        case = given.get("case")
        names = case[:2] if isinstance(case, Case) else [given.get("guest", "cpu")]
        return item.path.parent.name != "conformance" or set(names) <= set(ROWS)

    items[:] = filter(applies, items)


@pytest.fixture(autouse=True)
def nothing_leaks():
    with no_leaks():
        yield
    if libraries.STANDINS:
        standin.calls()
        compute.reset()
        assert (standin.violations(), standin.library.standin_handles()) == ([], 0)


@pytest.fixture
def cuda_standin():
    return compute.CUDA

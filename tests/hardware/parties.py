"""A pytest plugin that fits the suite's parties to a machine's own drivers, with no compiler and no headers.

`TEST_DEVICES` lists the machine's devices as `doctor` names them, such as "opengl:0 cuda:0".
"""

import functools
import inspect
import os
import re
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec

import moderngl
import pyopencl as cl
import pytest

import crossbuf
from tests.foreign import user_vulkan
from tests.support import opencl, table
from tests.support.table import ROWS
from tests.support.vulkan import USUAL_EXTENSIONS, VulkanParty, lasting_application

from .vulkan_calls import PythonCalls, supported

DEVICES = os.environ["TEST_DEVICES"].split()
# How a test's name or source shows that it uses an API.
_MENTIONS = {
    "opengl": r"opengl|moderngl|\bgl\b|-gl\b",
    "vulkan": r"vulkan",
    "opencl": r"opencl|pocl|\bcl\.",
    "cuda": r"cuda|\bcu\.",
}
ABSENT = [api for api in _MENTIONS if f"{api}:0" not in DEVICES]
_OPTIONAL = {"cases_cuda.py": ("numba_cuda", "cuda.core")}
# As `only_with`, this keeps a row out of the lists of cases. A test can still ask for it by name.
_NOBODY = ("nobody",)
# The variants of stand-ins that model a feature of real drivers, with the row that has the real driver.
_MODELS = {
    "opengl-semaphores": "opengl",
    "vulkan-semaphores": "vulkan",
    "opencl-gpu": "opencl",
    "opencl-gl-event": "opencl",
    "opencl-external": "opencl",
    "opencl-semaphores": "opencl",
    "cuda-lazy": "cuda-stream",
}


def _first_opencl_device():
    return crossbuf.device("opencl:0").native.device


def _unordered_opencl(make, stage):
    if (
        not _first_opencl_device().queue_properties
        & cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
    ):
        pytest.skip("the OpenCL driver has no out-of-order queues")
    return make(stage)


@functools.cache
def _constants_of_pyopengl():
    modules = map(import_module, ("OpenGL.GL", "OpenGL.GL.MESA.pack_invert", "OpenGL.EGL"))
    found = {name: getattr(module, name) for module in modules for name in dir(module) if name.isupper()}
    constants = {name: int(value) for name, value in found.items() if isinstance(value, int)}
    return constants | {"EGL_PLATFORM_SURFACELESS_MESA": 0x31DD}


def _slow_vulkan_party(cleanup, device, *application):
    party = VulkanParty(cleanup, device, *application, slow=True)
    # A GPU needs many more fills than a CPU to stay behind the host.
    party.slowness = 1 if device.software else 100
    return party


def _left_out(reason, stage):
    pytest.skip(reason)


def _standing_in(real, stage):
    """Only these tests suit any driver. Those of the ordering rules skip if their route is refused."""
    if stage.request.path.name not in ("test_rules.py", "test_capture.py"):
        pytest.skip("needs a stand-in")
    return ROWS[real].make(stage)


def _fitted(name, row):
    if row.api in ABSENT:
        make = functools.partial(_left_out, f"this machine has no {row.api}")
    elif name == "cuda-second" and "cuda:1" in DEVICES:
        return replace(row, standin=None)
    elif name == "vulkan-user-semaphores":
        extensions = (*USUAL_EXTENSIONS, user_vulkan.SEMAPHORE_FD)
        return table._vulkan(("opengl", "vulkan", "cuda"), extensions, ROWS["vulkan-user"].adopts)
    elif name == "opencl-unordered":
        return replace(row, make=functools.partial(_unordered_opencl, row.make))
    elif name in _MODELS:
        make = functools.partial(_standing_in, _MODELS[name])
    elif row.standin:
        make = functools.partial(_left_out, "needs a stand-in")
    else:
        return row
    return replace(row, make=make, standin=None, options={}, only_with=_NOBODY)


ROWS.update({name: _fitted(name, row) for name, row in ROWS.items()})
user_vulkan.LocalCalls = user_vulkan.Application._calls_type = PythonCalls
table.lasting_application = lambda extensions, key: lasting_application(supported(extensions), key)
table.VulkanParty = _slow_vulkan_party
opencl.cpu_device = table.cpu_device = _first_opencl_device
if "opengl" not in ABSENT:
    from tests.opengl import raw

    raw.constants = _constants_of_pyopengl
else:
    moderngl.create_standalone_context = lambda **_: pytest.skip("this machine has no opengl")


def pytest_configure(config):
    config.addinivalue_line("markers", "timeout: ignored, since the process is watched from outside")


@pytest.hookimpl(tryfirst=True)
def pytest_make_collect_report(collector):
    """Leaves out a file that imports an array library which a machine need not have."""
    needs = _OPTIONAL.get(collector.path.name, ())
    if missing := [module for module in needs if not find_spec(module)]:
        reason = str(collector.path), 0, f"needs {' and '.join(missing)}"
        return pytest.CollectReport(collector.nodeid, "skipped", reason, [])
    return None


@functools.cache
def _source(function):
    return inspect.getsource(function)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """Leaves out a test that reaches an absent API by name, or that would be too far in to skip cleanly."""
    # The decorators list other cases than this one.
    body = _source(item.function).partition("def test_")[2]
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    # A test of a `case` may tell one API from another without needing either.
    uses = f"{item.path.name} {item.fixturenames} {parameters} {body * ('case' not in parameters)}"
    for api in ABSENT:
        if re.search(_MENTIONS[api], uses, re.IGNORECASE):
            pytest.skip(f"this machine has no {api}")
    if "stalled()" in body and "cuda" in item.nodeid:
        pytest.skip("only the CUDA stand-in can stall")
    if item.name.startswith("test_a_guest_that_hangs") and "opengl>" in item.name:
        pytest.skip("expects the host to wait for OpenGL's guest, which a GPU's semaphores make needless")

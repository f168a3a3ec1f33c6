"""Device specs, `context=`, and what importing crossbuf costs."""

import moderngl
import pyopencl as cl
import pytest
import torch
from cuda.bindings import driver as cu

import crossbuf
from tests.support.opencl import cpu_device, own_context
from tests.support.processes import output_of
from tests.support.stage import MAIN_ROWS, Case, over
from tests.support.table import ROWS

from .checks import any_route, home_sees_guest_writes


@pytest.mark.parametrize("name", ROWS)
def test_a_spec_names_one_device(stage, name):
    (party,) = stage.parties(name)
    device = crossbuf.device(party.spec)
    assert isinstance(device, crossbuf.Device) and device.api == ROWS[name].api
    assert {device} == {crossbuf.device(party.spec), crossbuf.device(device)}
    assert device.name and type(device.software) is bool
    assert device.uuid is None or len(device.uuid) == 16
    with crossbuf.buffer(1, "uint8", home=party.spec) as resource:
        assert resource.home == device


def test_devices_lists_what_numbered_names_reach(stage):
    stage.parties(*MAIN_ROWS)
    listed = crossbuf.devices()
    assert len(set(listed)) == len(listed)
    for api in {ROWS[name].api for name in MAIN_ROWS}:
        found = [device for device in listed if device.api == api]
        assert found and found == [crossbuf.device(f"{api}:{index}") for index in range(len(found))]
        assert crossbuf.device(api) is crossbuf.device(api)
        with pytest.raises(crossbuf.Unsupported):
            crossbuf.device(f"{api}:{len(found)}")


def test_opengl_is_a_device_only_while_a_context_is_current():
    assert "opengl" not in [device.api for device in crossbuf.devices()]
    with pytest.raises(crossbuf.ContextError, match="current"):
        crossbuf.device("opengl")


def test_libraries_own_objects_are_specs():
    queue = cl.CommandQueue(own_context(cpu_device()))
    assert crossbuf.device(queue).native == queue
    assert crossbuf.device(queue) != crossbuf.device(cl.CommandQueue(queue.context))
    assert crossbuf.device(queue.context).native.context == queue.context
    assert crossbuf.device(torch.device("cpu")) == crossbuf.device("cpu")
    assert crossbuf.device(torch.device("cuda", 0)) == crossbuf.device("cuda:0")
    with pytest.raises(crossbuf.Unsupported):
        crossbuf.device(torch.device("meta"))


@pytest.mark.parametrize(
    "spec", ["", "gpu", "CUDA", "cuda:", "cuda:-1", "cuda:x", "cuda:0:0", None, 0, b"cpu"]
)
def test_bad_specs(spec):
    with pytest.raises(ValueError if isinstance(spec, str) else TypeError, match="device"):
        crossbuf.device(spec)


def test_a_bare_name_prefers_the_gpu_of_near_or_the_home(stage):
    _, second = stage.parties("opengl", "cuda-second")
    assert crossbuf.device("cuda", near="cuda:1") == crossbuf.device("cuda:1")
    with second.current():
        assert crossbuf.device("cuda") == crossbuf.device("cuda:1")
        assert crossbuf.device("cuda", near="opengl") == crossbuf.device("cuda:0")
        with crossbuf.buffer(4, "uint8", home="opengl") as resource, resource.access("cuda") as array:
            assert array.__dlpack_device__() == (2, 0)


@any_route
@over([Case("opengl", "cuda"), Case("cuda", "cuda-second")])
def test_the_threads_cuda_context_is_left_as_it_was(scene):
    home_sees_guest_writes(scene)
    assert int(cu.cuCtxGetCurrent()[1]) == 0
    with scene.guest.current():
        before = int(cu.cuCtxGetCurrent()[1])
        home_sees_guest_writes(scene)
        scene.resource.close()
        assert int(cu.cuCtxGetCurrent()[1]) == before


@any_route
@pytest.mark.parametrize("method", [None, "makeCurrent", "make_current", "switch_to"])
@pytest.mark.parametrize("guest", ["cpu", "opencl", "cuda"])
def test_context_is_made_current_around_each_call(gl, method, guest):
    buffer = gl.buffer(b"mine")
    toolkit = gl if method is None else type("Widget", (), {method: lambda _: gl.__enter__()})()
    other = moderngl.create_standalone_context(backend="egl")
    namesake, current = other.buffer(b"othr"), crossbuf.device("opengl")
    with crossbuf.share(buffer, context=toolkit, guests=[guest]) as resource:
        assert resource.home != current and resource.read().tobytes() == b"mine"
        resource.write(b"ours")
        with resource.access(guest):
            pass
        assert crossbuf.device("opengl") == current
    assert crossbuf.device("opengl") == current and namesake.read() == b"othr"
    other.release()
    with gl:
        assert buffer.read() == b"ours"


def test_context_must_be_able_to_become_current(gl):
    with pytest.raises(TypeError, match="context="):
        crossbuf.share(gl.buffer(b"mine"), context=object())


def test_importing_loads_no_driver_and_no_array_library_but_numpy():
    assert not output_of("""
        import os, re, sys
        before = dict(os.environ)
        import crossbuf
        crossbuf.buffer(4, "uint8", home="cpu").read()
        heavy = {"torch", "jax", "cupy", "pyopencl", "cuda", "moderngl", "glfw", "rich"}
        print(*heavy & set(sys.modules))
        loaded = open("/proc/self/maps").read()
        print(*set(re.findall(r"lib(?:cuda|OpenCL|E?GL|vulkan|amdhip64)\\.so", loaded)))
        crossbuf.devices()
        print(*dict(os.environ).items() ^ before.items())
    """)


@pytest.mark.parametrize(("api", "module"), [("cuda", "cuda"), ("opencl", "pyopencl")])
def test_a_missing_extra_is_named(api, module):
    message = output_of(f"""
        import sys
        sys.modules["{module}"] = None
        import crossbuf
        assert "{api}" not in [device.api for device in crossbuf.devices()]
        try:
            crossbuf.buffer(4, "uint8", home="cpu", guests=["{api}"])
        except crossbuf.Unsupported as error:
            print(error)
    """)
    assert f"crossbuf[{api}]" in message


def test_an_api_without_devices_is_unsupported(tmp_path):
    messages = output_of(
        """
        import crossbuf
        for api in ("cuda", "opencl"):
            try:
                crossbuf.device(api)
            except crossbuf.Unsupported as error:
                print(error)
        """,
        CUDA_STANDIN="no_device=1",
        CUDA_VISIBLE_DEVICES="",
        OCL_ICD_VENDORS=str(tmp_path),
    )
    assert "CUDA has no usable device" in messages and "OpenCL has no device" in messages


def test_errors_share_a_base():
    for error in (crossbuf.Unsupported, crossbuf.ContextError, crossbuf.StateError, crossbuf.DriverError):
        assert issubclass(error, crossbuf.Error)

"""Runs what needs HIP's stand-in, in processes of their own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.reliability.apart import passes_apart
from tests.standins import hip
from tests.standins.hip.releases import MAJORS
from tests.support.processes import output_of

ROOT = Path(__file__).parents[2]


def with_display(*arguments, **variables):
    command = ["xvfb-run", "-a", sys.executable, *arguments]
    done = subprocess.run(command, env=os.environ | variables, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-8000:] + done.stderr
    return done.stdout


@pytest.mark.slow
@pytest.mark.parametrize("major", MAJORS)
def test_version(major):
    """The versions differ in their structures, which `cases.py` reaches, so one runs the whole suite."""
    suite = ["tests/conformance", "tests/cuda", "-k", "hip"]
    chosen = suite if major == max(MAJORS) else ["tests/cuda/test_capture.py", "-k", "hip and not torch"]
    passes_apart(
        "-p", "tests.hip.lane", "tests/hip/cases.py", *chosen, display=True, TEST_HIP_MAJOR=str(major)
    )


def test_registration_fails_until_gl_devices_are_listed_and_users_never_know():
    script = """
import ctypes, moderngl, crossbuf
buffer = moderngl.create_standalone_context().buffer(b"pong")
register = ctypes.CDLL("libamdhip64.so.5").hipGraphicsGLRegisterBuffer
print(register(ctypes.byref(ctypes.c_void_p()), buffer.glo, 0))
with crossbuf.share(buffer) as shared, crossbuf.buffer(4, "uint8", home="hip") as source:
    source.write(bytearray(b"ping"))
    shared.write(source.native)
    print(shared.route("hip").name, buffer.read())
"""
    assert with_display("-c", script, **hip.environment()).split() == ["1", "registered", "b'ping'"]


def test_the_example():
    output = with_display("examples/hip_fills_gl_buffer.py", **hip.environment())
    assert "registered" in output and output.endswith("OpenGL reads [0.0, 1.0, 4.0, 9.0, 16.0]\n")


REFUSAL = """
import crossbuf
try:
    crossbuf.device("hip")
except crossbuf.Unsupported as error:
    print(error)
assert "hip" not in [device.api for device in crossbuf.devices()]
"""


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"version": 5_06_00000}, "HIP 5.6 is installed"),
        ({"version": 8_00_00000}, "HIP 8.0 is installed"),
        ({"no_device": True}, "HIP has no usable device"),
    ],
)
def test_an_unusable_runtime_is_refused(options, message):
    assert message in output_of(REFUSAL, **hip.environment(**options))


@pytest.mark.slow
def test_a_newer_runtime_under_rocm_path_comes_before_the_systems(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "libamdhip64.so.7").symlink_to(hip.build(7)[0])
    script = "from crossbuf._apis.hip.driver import load; print(load().major)"
    assert output_of(script, ROCM_PATH=str(tmp_path)) == "7"


def test_a_stream_object_is_hips_where_cuda_has_no_device():
    script = """
import ctypes, types, crossbuf
stream = ctypes.c_void_p()
ctypes.CDLL("libamdhip64.so.5").hipStreamCreateWithFlags(ctypes.byref(stream), 1)
device = crossbuf.device(types.SimpleNamespace(cuda_stream=stream.value))
print(device.api, device.native == stream.value)
"""
    assert output_of(script, **hip.environment(), CUDA_STANDIN="no_device=1") == "hip True"


def test_the_demo_draws_with_hip(tmp_path):
    arguments = ["--device", "hip", "--particles", "1000", "--size", "64x64", "--seconds", "0"]
    output = with_display(
        "-m", "crossbuf", "demo", "--out", tmp_path / "a.png", *arguments, **hip.environment()
    )
    assert "HIP stand-in 0" in output and (tmp_path / "a.png").exists()


@pytest.mark.slow
def test_selftest_covers_hip():
    cases = ["--home", "opengl", "--guest", "hip:0", "--route", "registered"]
    cases += [f"--check={name}" for name in ("aliasing", "home-first", "guest-first", "conversion")]
    assert "passed (2 passed)" in with_display("-m", "crossbuf", "selftest", *cases, **hip.environment())

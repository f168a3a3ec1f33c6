"""AMD's own runtime and compiler, which load and compile without a GPU."""

from pathlib import Path

import pytest

from crossbuf._apis.hip import declarations, libraries
from crossbuf._core.errors import Unsupported
from tests.fixtures import left_out_unless
from tests.standins.hip.releases import headers, runtime_6
from tests.support.processes import output_of

from .test_declarations import NOT_IN_5_2, version_of

_REPORT = """
import crossbuf
from crossbuf._apis.hip import declarations, libraries
runtime = libraries.open_runtime()
compiler = libraries.open_compiler(runtime, MAJOR, 0)
wanted = [(runtime, "hip" + name) for name in declarations.signatures(MAJOR)]
wanted += [(compiler, "hiprtc" + name) for name in declarations.COMPILER_SIGNATURES]
print("missing:", *(name for library, name in wanted if not hasattr(library, name)))
try:
    print("found", crossbuf.device("hip").name)
except crossbuf.Unsupported as error:
    print(error)
"""
_ANSWER = "found" if Path("/dev/kfd").exists() else "HIP has no usable device"


@pytest.fixture(scope="module")
def hip_6():
    folder = runtime_6()
    left_out_unless(folder, "needs micromamba, to install HIP 6")
    return folder


def loading(hip_6):
    """conda-forge's libraries need its libstdc++, so they come before NumPy."""
    names = [hip_6 / "libamdhip64.so.6", hip_6 / "libhiprtc.so.6"] if hip_6 else ["libamdhip64.so.5"]
    return "import ctypes\n" + "".join(f"ctypes.CDLL({str(name)!r})\n" for name in names)


def report(major, preamble):
    missing, answer = output_of(preamble + _REPORT.replace("MAJOR", str(major))).splitlines()
    return set(missing.split()[1:]), answer


def test_debians_runtime_has_the_symbols_and_answers_cleanly():
    missing, answer = report(5, loading(None))
    too_old = version_of(headers(5)) == (5, 2)
    assert missing <= (NOT_IN_5_2 if too_old else set())
    assert answer.startswith("HIP 5.2 is installed" if too_old else _ANSWER)


@pytest.mark.slow
def test_hip_6_has_the_symbols_and_answers_cleanly(hip_6):
    missing, answer = report(6, loading(hip_6))
    assert missing == {"hip" + declarations.IMPORT_IMAGE}
    assert answer.startswith(_ANSWER)


def test_a_missing_runtime_is_named(monkeypatch):
    monkeypatch.setattr(libraries, "_MAJORS", (98, 97))
    with pytest.raises(Unsupported, match=r"HIP needs AMD's runtime.*libamdhip64\.so\.98.*ROCM_PATH"):
        libraries.open_runtime()


def test_a_runtime_that_cannot_load_says_why(monkeypatch, tmp_path):
    monkeypatch.setattr(libraries, "_MAJORS", (98, 97))
    monkeypatch.setenv("ROCM_PATH", str(tmp_path))
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "libamdhip64.so.98").write_text("damaged")
    with pytest.raises(Unsupported, match="file too short"):
        libraries.open_runtime()


_COMPILE = """
from crossbuf import DriverError
from crossbuf._apis.hip import libraries
from crossbuf._apis.hip.compiler import Compiler, options_for
from crossbuf._cli.clients import streamed
from crossbuf._cli.demo import kernels
from tests.arrays.nvrtc_variants import VARIANTS
from tests.video import nvrtc_variants

compiler = Compiler(libraries.open_compiler(libraries.open_runtime(), MAJOR, 0))
# On HIP the kernel reaches images through linear memory.
sources = [variant.source() for variant in VARIANTS.values() if variant.resource[0] != "surface"]
sources += [source for name, source in nvrtc_variants.sources(None) if "resized" in name]
for index, source in enumerate([*sources, kernels.SOURCE, streamed._SOURCE]):
    architecture = ("gfx1030", "gfx90a:sramecc+:xnack-")[index % 2]
    code = compiler.compile(source, options_for(architecture))
    assert code.startswith(b"\\x7fELF") and b"amdhsa--" + architecture.encode() in code and b".kd" in code
try:
    compiler.compile("__global__ void broken() { nonsense; }", options_for("gfx1030"))
except DriverError as error:
    print(error)
"""


@pytest.mark.slow
def test_hiprtc_compiles_every_kernel_and_reports_errors():
    hip_6 = runtime_6()
    output = output_of(loading(hip_6) + _COMPILE.replace("MAJOR", "6" if hip_6 else "5"))
    assert "undeclared identifier 'nonsense'" in output


@pytest.mark.parametrize(
    ("minor", "installed", "first"),
    [
        (13, ["hiprtc07013.dll"], "hiprtc07013.dll"),
        (14, ["hiprtc0714.dll", "hiprtc0715.dll"], "hiprtc0714.dll"),
        (1, ["hiprtc0701.dll", "hiprtc07013.dll"], "hiprtc0701.dll"),
        (
            0,
            ["hiprtc0702.dll", "hiprtc07010.dll", "hiprtc-builtins0702.dll", "hiprtc0604.dll"],
            "hiprtc07010.dll",
        ),
    ],
)
def test_windows_has_two_ways_to_name_the_compiler(monkeypatch, tmp_path, minor, installed, first):
    monkeypatch.setattr(libraries, "_folder", lambda: tmp_path)
    # The runtime's own version may be on the search path, and in no folder that crossbuf knows.
    assert (first in libraries._compilers_on_windows(7, minor)) == bool(minor)
    for name in installed:
        (tmp_path / name).touch()
    assert next(name for name in libraries._compilers_on_windows(7, minor) if name in installed) == first

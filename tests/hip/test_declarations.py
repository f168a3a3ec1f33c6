"""The binding's signatures, structures and numbers, compiled against AMD's headers."""

import os
import re

import cffi
import pytest

from crossbuf._apis.hip import declarations
from crossbuf._apis.streamed import capture
from crossbuf._apis.streamed import driver as shared
from crossbuf._cli import glx
from tests.bindings.headers import refuted, signature_claim
from tests.standins.hip.releases import MAJORS, headers

_HEADER = """
#define __HIP_PLATFORM_AMD__
#define __HIP_DISABLE_CPP_FUNCTIONS__
#include <hip/hip_runtime_api.h>
#if HIP_VERSION_MAJOR > 5
#include <hip/amd_detail/amd_hip_gl_interop.h>
#endif
#include <hip/hiprtc.h>

// An enumeration passes as an int.
template <class T> using Plain = std::conditional_t<std::is_enum_v<T>, int, T>;
template <class R, class... P> Plain<R> (*plain(R (*)(P...)))(Plain<P>...);
"""
_HANDLE_TYPES = {
    "opaque-fd": "OpaqueFd",
    "dma-buf": "OpaqueFd",
    "opaque-win32": "OpaqueWin32",
    "opaque-win32-kmt": "OpaqueWin32Kmt",
    "d3d12-heap": "D3D12Heap",
    "d3d12-resource": "D3D12Resource",
}
_SEMAPHORE_TYPES = {
    "binary-win32": "OpaqueWin32",
    "binary-win32-kmt": "OpaqueWin32Kmt",
    "d3d12-fence": "D3D12Fence",
}
_FORMATS = {f"u{size}": f"UNSIGNED_INT{8 * size}" for size in (1, 2, 4)}
_FORMATS |= {f"i{size}": f"SIGNED_INT{8 * size}" for size in (1, 2, 4)} | {"f2": "HALF", "f4": "FLOAT"}
# Debian 12 has HIP 5.2, which crossbuf refuses. Its headers are otherwise 5.7's, as far as crossbuf looks.
NOT_IN_5_2 = {"hipStreamGetDevice", "hipArray3DGetDescriptor", "hipExternalMemoryDedicated"}


def _members(kind, path="", start=0):
    for name, field in kind.fields:
        if field.type.kind in ("struct", "union"):
            yield from _members(field.type, f"{path}{name}.", start + field.offset)
        elif not name.startswith("unused"):
            yield path + name, start + field.offset, field.type


def _structure_claims(major):
    types = cffi.FFI()
    types.cdef(declarations.structures(major))
    for name in types.list_types()[0]:
        yield name, f"sizeof({name}) == {types.sizeof(name)}"
        for member, offset, kind in _members(types.typeof(name)):
            size = f"sizeof({name}{{}}.{member}) == {types.sizeof(kind)}"
            yield f"{name}.{member}", f"offsetof({name}, {member}) == {offset} && {size}"


def _numbers(major):
    yield from ((name, value) for name, value in vars(declarations).items() if isinstance(value, int))
    yield from ((f"hipMemoryType{kind}", value) for kind, value in declarations.memory_types(major).items())
    for kind, value in shared.MEMORY_TYPES.items():
        yield f"hipExternalMemoryHandleType{_HANDLE_TYPES[kind]}", value
    for kind, name in _SEMAPHORE_TYPES.items():
        yield f"hipExternalSemaphoreHandleType{name}", shared.SEMAPHORE_TYPES[kind]
    yield from (
        (f"HIP_AD_FORMAT_{_FORMATS[element]}", value) for element, value in shared.ARRAY_FORMATS.items()
    )
    yield "hipErrorInvalidValue", shared.INVALID_VALUE
    yield "hipStreamCaptureModeRelaxed", capture.RELAXED
    yield "hipErrorStreamCaptureUnsupported", capture.CAPTURE_ERRORS[0]
    yield "hipErrorCapturedEvent", capture.CAPTURE_ERRORS[-1]
    yield "hipErrorNotReady", shared.NOT_READY
    yield "hipHostMallocPortable", shared.HOST_PORTABLE
    yield from ((name, shared.HOST_MAPPED) for name in ("hipHostMallocMapped", "hipHostRegisterMapped"))


def claims(major):
    tables = {"hip": declarations.signatures(major), "hiprtc": declarations.COMPILER_SIGNATURES}
    functions = {
        prefix + name: signature_claim(f"*plain({prefix}{name})", signature).replace("decltype", "Bare")
        for prefix, table in tables.items()
        for name, signature in table.items()
    }
    numbers = {name: f"{name} == {value}" for name, value in _numbers(major)}
    return functions | numbers | dict(_structure_claims(major))


def refuted_by(folder, major, scratch, patch):
    """hiprtc.h is the system's unless `folder` has one."""
    (scratch / "all_of_hip.h").write_text(_HEADER + "#define Bare(f) std::remove_reference_t<decltype(f)>\n")
    patch.setenv("CPATH", f"{scratch}{os.pathsep}{folder}")
    return refuted(["all_of_hip.h"], claims(major))


def version_of(folder):
    text = (folder / "hip" / "hip_version.h").read_text()
    return tuple(int(re.search(rf"HIP_VERSION_{part} (\d+)", text)[1]) for part in ("MAJOR", "MINOR"))


@pytest.mark.parametrize("major", [5, *(pytest.param(major, marks=pytest.mark.slow) for major in MAJORS[1:])])
def test_the_headers_agree(major, tmp_path, monkeypatch):
    folder = headers(major)
    assert version_of(folder)[0] == major
    expected = NOT_IN_5_2 if version_of(folder) == (5, 2) else set()
    assert refuted_by(folder, major, tmp_path, monkeypatch) == expected


def test_another_versions_layouts_are_refuted(tmp_path, monkeypatch):
    wrong = {
        "HIP_MEMCPY3D",
        "hipExternalMemoryHandleDesc",
        "hipMemoryTypeArray",
        "hipDeviceProp_t.gcnArchName",
    }
    assert wrong <= refuted_by(headers(5), 6, tmp_path, monkeypatch)


def test_the_calls_that_make_a_glx_context_for_hip():
    tables = {"X": glx.X_SIGNATURES, "glX": glx.GLX_SIGNATURES}
    signatures = {prefix + name: text for prefix, table in tables.items() for name, text in table.items()}
    said = {name: signature_claim(name, text) for name, text in signatures.items()}
    said |= {name: f"{name} == {value}" for name, value in vars(glx).items() if isinstance(value, int)}
    assert refuted(["GL/glx.h"], said) == set()

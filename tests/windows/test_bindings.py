"""Slots, structures and constants agree with MinGW's d3d12.h, dxgi.h and windows.h."""

import re
import subprocess
from uuid import UUID

import pytest

from crossbuf._apis.d3d12 import declarations, formats, queues
from crossbuf._apis.d3d12.binding import ffi
from crossbuf._apis.opengl import headless, systems
from tests.standins.building import MINGW

pytestmark = pytest.mark.usefixtures("lane")
_PRELUDE = "#define INITGUID\n#include <stddef.h>\n#include <d3d12.h>\n#include <dxgi.h>\n"


def refuted(claims):
    source = _PRELUDE + '#line 1 "claims"\n' + "".join(f'_Static_assert({claim}, "");\n' for claim in claims)
    command = [MINGW, "-fsyntax-only", "-w", "-ftrack-macro-expansion=0", "-x", "c", "-"]
    errors = subprocess.run(command, input=source, capture_output=True, text=True).stderr
    assert all(line.startswith("claims:") for line in errors.splitlines() if "error" in line), errors
    return {claims[int(line) - 1] for line in re.findall(r"^claims:(\d+):\d+: error", errors, re.MULTILINE)}


def call_claim(function, signature, *, this=False):
    """That the function takes as many arguments, and gives a result of that size."""
    result, parameters = signature[:-1].split("(")
    count = this + (0 if parameters in ("", "void") else parameters.count(",") + 1)
    call = f"{function}({', '.join('0' * count)})"
    return f"sizeof({call}) == {1 if result == 'void' else ffi.sizeof(result)}"


def method_claims():
    for name, interface in declarations.INTERFACES.items():
        for method, (slot, signature) in interface.methods.items():
            yield f"offsetof({name}Vtbl, {method}) == {slot} * sizeof(void *)"
            yield call_claim(f"(({name}Vtbl *)0)->{method}", signature, this=True)


def structure_claims():
    for name in re.findall(r"} (\w+);", declarations.STRUCTS):
        yield f"sizeof({name}) == {ffi.sizeof(name)}"
        for member, field in ffi.typeof(name).fields:
            yield f"offsetof({name}, {member}) == {field.offset}"
            yield f"sizeof((({name} *)0)->{member}) == {ffi.sizeof(field.type)}"


def constant_claims():
    for name, value in vars(declarations).items():
        if type(value) is int:
            yield f"{'' if name.startswith(('D3D_', 'DXGI_', 'GENERIC_')) else 'D3D12_'}{name} == {value}"
    yield from (f"(unsigned){name} == {code}u" for code, name in declarations.HRESULTS.items())
    yield from (f"DXGI_FORMAT_{format.name} == {format.code}" for format in formats.ALL)
    yield f"sizeof(PIXELFORMATDESCRIPTOR) == {headless.PIXELFORMATDESCRIPTOR_SIZE}"
    yield from (f"{name} == {value}" for name, value in vars(headless).items() if name.startswith("PFD_"))


def function_claims():
    tables = (
        declarations.FUNCTIONS,
        queues.KERNEL32_SIGNATURES,
        systems.USER32_SIGNATURES,
        headless.GDI32_SIGNATURES,
    )
    for prefix, table in [*(("", table) for table in tables), ("wgl", systems.WGL_SIGNATURES)]:
        yield from (call_claim(prefix + name, signature) for name, signature in table.items())


def test_declarations_match_the_headers():
    claims = [*method_claims(), *structure_claims(), *constant_claims(), *function_claims()]
    assert len(claims) > 300 and refuted(claims) == set()


def test_interface_identifiers_match_the_headers():
    text = subprocess.check_output([MINGW, "-E", "-P", "-x", "c", "-"], input=_PRELUDE, text=True)
    for name, interface in declarations.INTERFACES.items():
        parts = re.findall(r"0x(\w+)", re.search(rf"\bIID_{name} =(.*?);", text)[1])
        assert UUID("".join(parts)) == UUID(interface.iid), name


def test_planted_mistakes_are_caught():
    mistakes = [
        "offsetof(ID3D12FenceVtbl, Signal) == 9 * sizeof(void *)",
        call_claim("((ID3D12DeviceVtbl *)0)->GetAdapterLuid", "uint64_t()", this=True),
        call_claim("((ID3D12FenceVtbl *)0)->GetCompletedValue", "unsigned()", this=True),
    ]
    assert refuted(mistakes) == set(mistakes)

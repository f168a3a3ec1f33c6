"""The generated declarations agree with the registry and with the headers."""

import re

from crossbuf._apis.vulkan import generated
from crossbuf._apis.vulkan.binding import ffi
from tests.bindings.headers import refuted
from tools import generate_vulkan

_NAMES = re.findall(r"\} (\w+);", generated.STRUCTS)


def test_the_file_is_what_the_generator_writes():
    assert generate_vulkan.generate(generate_vulkan.REGISTRY) == generate_vulkan.OUTPUT.read_text()


def test_layouts_and_constants_match_the_headers(tmp_path):
    windows = tmp_path / "windows_types.h"
    windows.write_text(
        "using HANDLE = void *; using HINSTANCE = HANDLE; using HWND = HANDLE; using HMONITOR = HANDLE;\n"
        "using LPCWSTR = const wchar_t *; using DWORD = uint32_t; struct SECURITY_ATTRIBUTES;\n"
    )
    claims = {"planted": "offsetof(VkSubmitInfo, pNext) == 4"}
    for name in _NAMES:
        claims[name] = f"sizeof({name}) == {ffi.sizeof(name)}"
        for member, field in ffi.typeof(name).fields:
            claims[name, member] = (
                f"offsetof({name}, {member}) == {field.offset}"
                f" && sizeof({name}::{member}) == {ffi.sizeof(field.type)}"
            )
    for name, value in vars(generated).items():
        if type(value) is int:
            claims[name] = f"VK_{name} == {value}{'ULL' * (value >= 1 << 63)}"
    assert len(claims) > 500
    assert refuted([windows, "vulkan/vulkan_core.h", "vulkan/vulkan_win32.h"], claims) == {"planted"}

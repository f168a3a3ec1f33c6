"""`connect_wgpu` itself. wgpu makes one instance in a process, so each test has its own."""

import json
import re
from pathlib import Path

import pytest

from tests.bindings.headers import refuted
from tests.support.processes import output_of

pytestmark = pytest.mark.slow
NATIVE = Path(__file__).parents[2] / "src" / "native"
# What follows it shows how a new buffer reaches the CPU, and that it does.
REPORT = """
    import json, numpy as np, wgpu
    device = wgpu.gpu.request_adapter_sync().request_device_sync()
    with crossbuf.buffer(4, "uint8", home=device) as buffer:
        with buffer.access("cpu") as array:
            array[...] = 7
        assert bytes(device.queue.read_buffer(buffer.native)) == bytes([7] * 4)
        route = buffer.route("cpu")
    print(json.dumps([route.name, route.rejected.get("mapped", ""), [str(each.message) for each in warned]]))
"""
START = """
    import warnings, crossbuf
    warned = (catching := warnings.catch_warnings(record=True)).__enter__()
"""


@pytest.fixture
def outcome(tmp_path):
    """The route's name, why it is not `mapped`, and the warnings."""

    def run(source, after="", **variables):
        variables = {"XDG_RUNTIME_DIR": str(tmp_path)} | variables
        return json.loads(output_of(START + source + REPORT + after, **variables))

    return run


@pytest.mark.parametrize("search_path", [None, "", "/etc/xdg:/nowhere"])
def test_it_can_be_repeated_and_leaves_no_trace(outcome, tmp_path, search_path):
    (temporary := tmp_path / 'a "folder" é').mkdir()
    before = f"""
    import ctypes, os, tempfile
    os.environ.pop("XDG_CONFIG_DIRS", None)
    os.environ.update({{"XDG_CONFIG_DIRS": {search_path!r}}} if {search_path is not None} else {{}})
    import wgpu.backends.wgpu_native
    environment = dict(os.environ)
    assert crossbuf.connect_wgpu() is crossbuf.connect_wgpu() is None
    """
    after = """
    crossbuf.connect_wgpu()
    assert dict(os.environ) == environment and not os.listdir(tempfile.gettempdir()) and not warned
    assert bool(ctypes.CDLL(None).getenv(b"XDG_CONFIG_DIRS")) == ("XDG_CONFIG_DIRS" in environment)
    """
    assert outcome(before, after, TMPDIR=str(temporary)) == ["mapped", "", []]


def test_only_wgpus_instance_has_the_layer(outcome):
    after = """
    from crossbuf._core import native

    def is_hooked(home):
        vk = crossbuf.device(home)._context.vk
        found = (ctypes.c_char_p * 4)()
        ctypes.CDLL(None).dladdr(ctypes.c_void_p(vk._find("vkQueueSubmit")), found)
        return found[0].decode() == native.extension.__file__

    assert is_hooked(device) and not is_hooked("vulkan")
    """
    assert outcome("    import ctypes; crossbuf.connect_wgpu()", after)[0] == "mapped"


def test_wgpus_instance_can_still_be_given_options(outcome):
    source = """
    crossbuf.connect_wgpu()
    from wgpu.backends.wgpu_native.extras import set_instance_extras
    set_instance_extras(backends=["Vulkan"])
    """
    assert outcome(source)[0] == "mapped"


@pytest.mark.parametrize(
    ("source", "variables", "reason", "warns"),
    [
        ("", {}, "call crossbuf.connect_wgpu() before", False),
        ("import wgpu; wgpu.gpu.request_adapter_sync(); crossbuf.connect_wgpu()", {}, "came after", True),
        ("crossbuf.connect_wgpu()", {"CROSSBUF_NATIVE": "0"}, "needs crossbuf's C extension", True),
        (
            "crossbuf.connect_wgpu(); from wgpu.backends.wgpu_native import extras\n"
            "    extras.set_instance_extras(backends=['GL'])",
            {},
            "this device's is OpenGL",
            False,
        ),
        ("crossbuf.connect_wgpu()", {"CROSSBUF_NO_WGPU_LAYER": "1"}, "loader left out", False),
        (
            "import tempfile; tempfile.tempdir = '/proc'; crossbuf.connect_wgpu()",
            {},
            "could not write",
            False,
        ),
        (
            "import sys, wgpu.backends.wgpu_native, unittest.mock as mock; connect = crossbuf.connect_wgpu\n"
            "    with mock.patch.object(sys, 'platform', 'darwin'): connect()",
            {},
            "Linux only",
            True,
        ),
        (
            "crossbuf.connect_wgpu(); from wgpu.backends.wgpu_native import GPUCommandEncoder\n"
            "    GPUCommandEncoder.clear_buffer = lambda *_: None",
            {},
            "does not call Vulkan as",
            False,
        ),
    ],
    ids=["never", "late", "no-extension", "opengl", "disabled", "no-folder", "macos", "other-wgpu"],
)
def test_otherwise_it_is_staged_and_says_why(outcome, source, variables, reason, warns):
    name, why_not, warned = outcome(f"    {source}", **variables)
    assert name == "staged" and reason in why_not
    assert [reason in warning for warning in warned] == [True] * warns


def test_without_wgpu_it_says_so():
    source = """
    import sys, pytest, crossbuf
    sys.modules["wgpu"] = None
    print(pytest.raises(crossbuf.Unsupported, crossbuf.connect_wgpu).value)
    """
    assert "needs the package wgpu" in output_of(source)


def test_the_layers_declarations_are_those_of_vulkans_headers():
    text = (NATIVE / "vulkan_subset.h").read_text()
    spellings = {
        "TYPE_TIMELINE_SEMAPHORE_FEATURES": "STRUCTURE_TYPE_PHYSICAL_DEVICE_TIMELINE_SEMAPHORE_FEATURES"
    }
    claims = {}
    for name in re.findall(r"^    ([A-Z_]+) = ", text, re.MULTILINE):
        real = spellings.get(name, re.sub("^TYPE", "STRUCTURE_TYPE", name))
        claims[name] = f"int({name}) == int(VK_{real})"
    for body, name in re.findall(
        r"^typedef struct (?:\w+ )?\{(.*?)\} (\w+);", text, re.MULTILINE | re.DOTALL
    ):
        for member in re.findall(r"(\w+)(?:\[\d+\])?[,;]", body.replace("HEADER;", "sType; pNext;")):
            real = "u.pLayerInfo" if member == "pLayerInfo" else member
            claims[f"{name}.{member}"] = (
                f"offsetof({name}, {member}) == offsetof(Vk{name}, {real}) "
                f"&& sizeof({name}::{member}) == sizeof(Vk{name}{{}}.{real})"
            )
    claims["planted"] = "offsetof(BufferCreateInfo, size) == offsetof(VkBufferCreateInfo, usage)"
    assert len(claims) > 60
    assert refuted(["vulkan/vk_layer.h", NATIVE / "vulkan_subset.h"], claims) == {"planted"}

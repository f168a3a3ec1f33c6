"""Which EGL device a GPU is. This machine has one, so a list of several is put in place of EGL's."""

import moderngl
import pytest

import crossbuf
from crossbuf._apis.opengl import egl_devices
from crossbuf._apis.opengl.headless import headless_context
from crossbuf._apis.opengl.systems import EGL
from crossbuf._core.ffi import ffi
from tests.support.interception import intercepted
from tests.support.stage import Case

EXTENSIONS = {
    "uuid": "EGL_EXT_device_persistent_id",
    "ordinal": "EGL_NV_device_cuda",
    "node": "EGL_EXT_device_drm_render_node",
}


def listing(*devices, opened=None):
    """EGL lists `devices`, each a dict of what it can tell. Any one's display is the real device's."""
    texts = []

    def handler(call, signature, function, arguments):
        if call == "eglQueryDevicesEXT":
            room, handles, count = arguments
            count[0] = len(devices)
            for index in range(room):
                handles[index] = index + 1
            return 1
        if call == "eglGetPlatformDisplayEXT":
            opened.append(arguments[1] - 1)
            return function(0x31DD, 0, ffi.NULL)
        if not call.startswith("eglQueryDevice"):
            return function(*arguments)
        device, key = devices[arguments[0] - 1], arguments[1]
        if call == "eglQueryDeviceStringEXT":
            text = {0x3055: " ".join(map(EXTENSIONS.get, device)), 0x3377: device.get("node")}[key]
            texts.append(ffi.new("char[]", text.encode()))
            return texts[-1]
        if call == "eglQueryDeviceBinaryEXT":
            ffi.memmove(arguments[3], device["uuid"], 16)
            return 1
        # NVIDIA's driver has no answer for a GPU that CUDA_VISIBLE_DEVICES hides.
        arguments[2][0] = device["ordinal"] or 0
        return device["ordinal"] is not None

    return intercepted(handler)


def test_a_context_on_that_index_is_on_that_device(vulkan_standin):
    vulkan = crossbuf.device("vulkan")
    gl = moderngl.create_standalone_context(backend="egl", device_index=crossbuf.egl_index(vulkan))
    assert crossbuf.device("opengl").uuid == vulkan.uuid
    gl.release()


def test_the_uuid_counts_before_the_ordinal(cuda_standin, monkeypatch):
    # Older Mesa has no function for the UUID. The list answers for it, so any address will do.
    find = EGL.find
    monkeypatch.setattr(EGL, "find", lambda egl, name: find(egl, name) or find(egl, "eglQueryDevicesEXT"))
    uuid = crossbuf.device("cuda:0").uuid
    with listing({"uuid": bytes(16), "ordinal": 0}, {}, {"uuid": uuid, "ordinal": 3}):
        assert crossbuf.egl_index("cuda:0") == 2


def test_an_older_driver_gives_only_the_ordinal(cuda_standin):
    with listing({"ordinal": None}, {"ordinal": 1}, {"ordinal": 0}):
        assert [crossbuf.egl_index(f"cuda:{ordinal}") for ordinal in (0, 1)] == [2, 1]


def test_mesa_gives_a_node_with_a_pci_address(cuda_standin, monkeypatch, tmp_path):
    for node, address in (("renderD128", "0000:03:00.0"), ("renderD129", "0000:c1:00.0")):
        (tmp_path / address).mkdir()
        (tmp_path / node).mkdir()
        (tmp_path / node / "device").symlink_to(tmp_path / address)
    monkeypatch.setattr(egl_devices, "_DRM_CLASS", tmp_path)
    monkeypatch.setattr(crossbuf.device("cuda:1")._context, "pci", (0, 0xC1, 0, 0))
    with listing({"node": "/dev/dri/renderD128"}, {"node": "/dev/dri/renderD129"}):
        assert crossbuf.egl_index("cuda:1") == 1


def test_a_gpu_that_egl_lacks_gets_a_remedy(cuda_standin):
    with pytest.raises(crossbuf.Unsupported, match="NVIDIA_DRIVER_CAPABILITIES"):
        crossbuf.egl_index("cuda:1")


def test_the_warning_for_the_wrong_gpu_names_the_index(cuda_standin, stage):
    stage.parties("opengl", "cuda-second")
    with listing({"ordinal": 0}, {}, {"ordinal": 1}), pytest.warns(crossbuf.FallbackWarning) as caught:
        stage.scene(Case("opengl", "cuda-second"))
    assert "device_index=2" in str(caught[0].message)


def test_a_headless_context_goes_on_the_matching_gpu(cuda_standin):
    opened, near = [], crossbuf.device("cuda:1")._context
    with listing({"ordinal": 0}, {"ordinal": 1}, opened=opened), headless_context(near=near):
        assert opened == [1]

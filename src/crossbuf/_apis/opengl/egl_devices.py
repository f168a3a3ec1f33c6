"""EGL's list of devices, and which of them is a given GPU."""

import re
import sys
from pathlib import Path

from ..._core.context import Context
from ..._core.errors import Unsupported
from ..._core.ffi import Functions, ffi
from ..._core.identity import Identity
from .systems import EGL

EGL_SIGNATURES = {
    "QueryDeviceAttribEXT": "unsigned(uintptr_t, int, intptr_t *)",
    "QueryDeviceBinaryEXT": "unsigned(uintptr_t, int, int, void *, int *)",
    "QueryDeviceStringEXT": "char *(uintptr_t, int)",
}
EGL_EXTENSIONS, EGL_CUDA_DEVICE_NV, EGL_DEVICE_UUID_EXT = 0x3055, 0x323A, 0x335C
EGL_DRM_DEVICE_FILE_EXT, EGL_DRM_RENDER_NODE_FILE_EXT = 0x3233, 0x3377

_DRM_CLASS = Path("/sys/class/drm")
_DRM_NODES = {
    "EGL_EXT_device_drm_render_node": EGL_DRM_RENDER_NODE_FILE_EXT,
    "EGL_EXT_device_drm": EGL_DRM_DEVICE_FILE_EXT,
}


def _text(pointer: object) -> str:
    return str(ffi.string(pointer).decode(errors="replace")) if pointer else ""


def client_extensions(egl: EGL) -> list[str]:
    return _text(egl.calls.QueryString(0, EGL_EXTENSIONS)).split()


class EGLDevice:
    """One entry of the list. Asking about it initialises no display."""

    def __init__(self, calls: Functions, handle: int) -> None:
        self._calls = calls
        self.handle = handle
        self._extensions = _text(calls.QueryDeviceStringEXT(handle, EGL_EXTENSIONS)).split()
        self.software = "EGL_MESA_device_software" in self._extensions

    def identity(self) -> Identity:
        return Identity(uuid=self._uuid(), pci=self._pci_address())

    def _uuid(self) -> bytes | None:
        uuid, size = ffi.new("unsigned char[16]"), ffi.new("int *")
        known = "EGL_EXT_device_persistent_id" in self._extensions and self._calls.QueryDeviceBinaryEXT(
            self.handle, EGL_DEVICE_UUID_EXT, len(uuid), uuid, size
        )
        return bytes(uuid) if known else None

    def _pci_address(self) -> tuple[int, int, int, int] | None:
        for extension, key in _DRM_NODES.items():
            node = extension in self._extensions and _text(self._calls.QueryDeviceStringEXT(self.handle, key))
            device = (_DRM_CLASS / Path(node).name / "device").resolve().name if node else ""
            if re.fullmatch(r"[\da-f]+:[\da-f]+:[\da-f]+\.\d", device):
                domain, bus, slot, function = (int(part, 16) for part in re.split("[:.]", device))
                return domain, bus, slot, function
        return None

    def cuda_ordinal(self) -> int | None:
        ordinal = ffi.new("intptr_t *")
        known = "EGL_NV_device_cuda" in self._extensions and self._calls.QueryDeviceAttribEXT(
            self.handle, EGL_CUDA_DEVICE_NV, ordinal
        )
        return int(ordinal[0]) if known else None


def egl_devices(egl: EGL) -> list[EGLDevice]:
    if "EGL_EXT_platform_device" not in client_extensions(egl):
        return []
    count = ffi.new("int *")
    egl.calls.QueryDevicesEXT(0, ffi.NULL, count)
    handles = ffi.new("uintptr_t[]", count[0])
    egl.calls.QueryDevicesEXT(len(handles), handles, count)
    calls = Functions("egl", EGL_SIGNATURES, egl.find)
    return [EGLDevice(calls, handle) for handle in handles[0 : count[0]]]


def matching(devices: list[EGLDevice], gpu: Context) -> EGLDevice | None:
    found = [device for device in devices if device.identity().matches(gpu.identity)]
    if not found and gpu.api == "cuda":
        # Older drivers give no UUID, and a MIG instance's is not its GPU's.
        found = [device for device in devices if device.cuda_ordinal() == gpu.ordinal]
    if not found and gpu.software:
        found = [device for device in devices if device.software]
    return found[0] if found else None


def index_of(gpu: Context) -> int:
    if sys.platform != "linux":
        raise Unsupported("EGL lists devices only on Linux. Elsewhere, the system chooses OpenGL's GPU.")
    egl = EGL()
    devices = egl_devices(egl)
    device = matching(devices, gpu)
    # A toolkit may check for errors after its own next call, and a device may have refused a query.
    egl.calls.GetError()
    if device is None:
        raise Unsupported(
            f"None of EGL's {len(devices)} devices is {gpu}. Install that GPU's EGL driver; in a container "
            "with an NVIDIA GPU, add `graphics` to NVIDIA_DRIVER_CAPABILITIES."
        )
    return devices.index(device)

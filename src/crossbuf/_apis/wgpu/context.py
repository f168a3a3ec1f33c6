"""A wgpu device and its one queue."""

from typing import Any, NoReturn
from weakref import WeakValueDictionary

from ..._core.capabilities import HostSharing
from ..._core.context import Context, Queue
from ..._core.errors import Unsupported
from ..._core.external import NoHandles

_CLOSED_OFF = "wgpu exposes no native handles, and neither imports nor exports memory"
_known: WeakValueDictionary[int, "WgpuContext"] = WeakValueDictionary()


def _refuse(*_: object, **__: object) -> NoReturn:
    raise Unsupported(f"{_CLOSED_OFF}. Make the object with wgpu, and `share` it.")


class _NoMapping(HostSharing):
    import_host = emit_to_host = _refuse

    def obstacle(self) -> str:
        return "wgpu exposes no native handles, and maps no memory that shaders can use"


class WgpuContext(Context):
    api = "wgpu"
    graphics = True
    external = NoHandles(_CLOSED_OFF)
    host_sharing = _NoMapping()
    allocate = copy = _refuse

    def __init__(self, device: Any) -> None:
        super().__init__()
        self.device = device
        info = device.adapter.info
        self.name, self.driver = info["device"], f"{info['backend_type']} {info['description']}"
        self.software = info["adapter_type"] == "CPU"

    def native(self, queue: Queue) -> Any:
        return self.device.queue

    def wait(self, queue: Queue) -> None:
        """Nothing to wait for: wgpu copies what it is given at once, and a download waits by itself."""


def context_of(resource: Any) -> WgpuContext:
    device = resource._device
    return _known.get(id(device)) or _known.setdefault(id(device), WgpuContext(device))

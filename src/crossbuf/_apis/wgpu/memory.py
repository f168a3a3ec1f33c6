"""What the buffers and textures that wgpu allocated have in common. Its queue uploads and downloads them."""

from abc import abstractmethod
from typing import Any

from ..._core.context import Context, Queue
from ..._core.errors import DriverError, Unsupported
from ..._core.layout import Box, Bytes, Layout
from ..._core.memory import Memory
from ..._core.operations import Operation, python_operation
from ..._core.wgpu_natives import WgpuObject


def is_destroyed(gpu_device: Any) -> bool:
    """Whether the user has called `destroy`. The driver's device lives on until wgpu's is dropped."""
    return getattr(gpu_device, "_poller", True) is None


def check_not_destroyed(gpu_device: Any) -> None:
    """wgpu would end the process if it were asked to submit."""
    if is_destroyed(gpu_device):
        raise DriverError("wgpu", "submit", 0, "the device was destroyed")


class WgpuMemory(Memory):
    # The usage flags COPY_SRC and COPY_DST.
    copy_source: int
    copy_target: int

    def __init__(self, context: Context, layout: Layout, native: WgpuObject) -> None:
        super().__init__(context, layout)
        self.resource = native.resource
        self.queue = context.native(None)
        self._on_written = native.on_written
        if not self.resource.usage & self.copy_target:
            self.read_only = "it was made without the usage COPY_DST"

    def native(self, queue: Queue) -> Any:
        return self.resource

    @abstractmethod
    def fetch(self, box: Box) -> Bytes:
        """`box` on the host, shaped as by `copy_layout.rows`. It may be overwritten by the next call."""

    def check_copyable(self) -> None:
        raise Unsupported(self.context.external.lack)

    def check_can_submit(self) -> None:
        check_not_destroyed(self.resource._device)
        if self.resource._internal is None:
            raise DriverError("wgpu", "submit", 0, "wgpu has released the object, as after presenting it")
        if getattr(self.resource, "map_state", "unmapped") != "unmapped":
            raise DriverError("wgpu", "submit", 0, "the GPUBuffer is mapped")

    def check_readable(self, what: str = "Reading, and a write or block that keeps some values,") -> None:
        self.check_can_submit()
        if not self.resource.usage & self.copy_source:
            raise Unsupported(
                f"{what} needs the usage COPY_SRC, which this {type(self.resource).__name__} was made "
                "without. Give it that usage; with pygfx, share it before the first frame. Without it, you "
                'can write whole rows, and use mode "overwrite".'
            )

    def emit_written(self) -> list[Operation]:
        tell = self._on_written
        return (
            [python_operation(self.context, "tell the library that the contents changed", tell)]
            if tell
            else []
        )

    def close(self) -> None:
        self.resource = self._on_written = None

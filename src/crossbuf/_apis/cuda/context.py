"""A CUDA device's primary context."""

from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from typing import Any

from ..._core.hostmem import array_at
from ..._core.layout import Box, Bytes, Layout
from ..._core.lease import Lease
from ..._core.protocol import Context, Memory
from ..._core.waiting import wait_until
from .binding import LEGACY_STREAM, call, create, cu, is_done
from .convert import CudaConverter
from .external import CudaExternalSharing
from .host import CudaHostSharing
from .memory import CudaMemory, allocate_array, allocate_linear, copy_box
from .registration import CudaRegistrar
from .streams import Events, as_stream

_ALREADY_CURRENT = nullcontext()
# Users' work on any stream may still use these. Drivers wait before freeing, but do not promise to.
_SEEN_BY_USERS = (
    cu.cuMemFree,
    cu.cuMemFreeHost,
    cu.cuMemHostUnregister,
    cu.cuMemUnmap,
    cu.cuArrayDestroy,
    cu.cuMipmappedArrayDestroy,
)


class _Pushed:
    def __init__(self, handle: int) -> None:
        self._handle = handle

    def __enter__(self) -> None:
        call(cu.cuCtxPushCurrent, self._handle)

    def __exit__(self, *_: object) -> None:
        cu.cuCtxPopCurrent()


class CudaContext(Context):
    api = "cuda"
    default_queue = LEGACY_STREAM
    converter: CudaConverter
    host_sharing: CudaHostSharing

    def __init__(self, ordinal: int) -> None:
        super().__init__()
        self.ordinal = ordinal
        self.device = call(cu.cuDeviceGet, ordinal)
        self.name = call(cu.cuDeviceGetName, 256, self.device).split(b"\0")[0].decode()
        self.uuid = bytes(call(cu.cuDeviceGetUuid, self.device).bytes)
        version = call(cu.cuDriverGetVersion)
        self.driver = f"CUDA driver {version // 1000}.{version % 1000 // 10}"
        self.events = Events(self)
        self.converter = CudaConverter(self)
        self.host_sharing = CudaHostSharing(self)
        self.registrar = CudaRegistrar(self)
        self.external = CudaExternalSharing(self)

    @cached_property
    def handle(self) -> int:
        """Retained on first use, since a context takes much memory, and kept until exit."""
        return int(create(cu.cuDevicePrimaryCtxRetain, self.device))

    def current(self) -> AbstractContextManager[None]:
        """Current for a `with` block, after which the thread has what it had."""
        return _ALREADY_CURRENT if int(call(cu.cuCtxGetCurrent)) == self.handle else _Pushed(self.handle)

    def attribute(self, name: str) -> int:
        attribute = getattr(cu.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(call(cu.cuDeviceGetAttribute, attribute, self.device))

    def lease(
        self, kind: str, destroy: Any, handle: object, *needs: object, owner: Context | None = None
    ) -> Lease:
        def free() -> None:
            with self.current():
                if destroy in _SEEN_BY_USERS:
                    call(cu.cuCtxSynchronize)
                call(destroy, *(handle if isinstance(handle, tuple) else (handle,)))

        return Lease(owner or self, f"cuda {kind}", free, *needs)

    def queue_for(self, stream: object) -> int:
        return as_stream(stream)

    def allocate(self, layout: Layout, queue: int, *, image: bool, host_visible: bool = False) -> Memory:
        if image:
            return allocate_array(self, layout)
        if host_visible and self.host_sharing.obstacle() is None:
            return self.host_sharing.allocate(layout, queue)
        return allocate_linear(self, layout, queue)

    def allocate_staging(self, nbytes: int) -> Bytes:
        with self.current():
            address = int(create(cu.cuMemHostAlloc, max(nbytes, 1), cu.CU_MEMHOSTALLOC_PORTABLE))
        return array_at(
            address, (max(nbytes, 1),), owner=self.lease("pinned memory", cu.cuMemFreeHost, address)
        )

    def copy(self, source: Memory, target: Memory, box: Box, queue: int) -> None:
        assert isinstance(source, CudaMemory) and isinstance(target, CudaMemory)
        with self.current():
            copy_box(source.place(box), target.place(box), source.layout, box, queue)

    def wait(self, queue: int) -> None:
        with self.current():
            wait_until(lambda: is_done(cu.cuStreamQuery, queue), self)

    def order(self, first: int, then: int) -> None:
        if first != then:
            self.events.order(first, then)

    def copies_to_images(self, image: Memory) -> bool:
        return True

    def check(self) -> None:
        self.events.let_go()
        super().check()

    def collect(self) -> None:
        self.events.let_go()
        super().collect()

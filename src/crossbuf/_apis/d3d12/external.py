"""Direct3D 12's part in the `external` route. Resources rest in the common state, so fences do it all."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

from ..._core.context import Queue
from ..._core.errors import DriverError, Unsupported
from ..._core.external import ExternalSharing, Point, Semaphore
from ..._core.handles import D3D12_FENCE, D3D12_HEAP, D3D12_RESOURCE, Handle
from ..._core.layout import Layout
from ..._core.memory import Memory
from ..._core.wine import under_wine
from . import declarations as c
from .allocation import allocate, import_heap, import_resource, shared_handle
from .binding import Com
from .faults import NO_SHARED_HANDLES
from .queues import wait_for

if TYPE_CHECKING:
    from .context import D3D12Context


def _if_it_shares(*kinds: str) -> Any:
    return property(lambda sharing: () if sharing.lack else kinds)


class D3D12ExternalSharing(ExternalSharing):
    memory_imports = memory_exports = _if_it_shares(D3D12_RESOURCE, D3D12_HEAP)
    semaphore_imports = semaphore_exports = _if_it_shares(D3D12_FENCE)

    def __init__(self, context: "D3D12Context") -> None:
        self._context = context

    @cached_property
    def lack(self) -> str:  # type: ignore[override]
        """No query tells whether handles can be made."""
        try:
            with self._new_fence() as fence:
                shared_handle(self._context, fence, D3D12_FENCE).close()
        except (Unsupported, DriverError) as error:
            cause = NO_SHARED_HANDLES if under_wine() else "this Direct3D 12 makes no shared handles"
            return f"{cause}: {error}"
        return ""

    def allocate(
        self, layout: Layout, queue: Queue, kinds: Sequence[str], *, image: bool, host_visible: bool
    ) -> Memory:
        return allocate(self._context, layout, image=image, kind=kinds[0])

    def import_memory(self, handle: Handle, layout: Layout, queue: Queue) -> Memory:
        return (import_heap if handle.kind == D3D12_HEAP else import_resource)(self._context, handle, layout)

    def acquire(self, memories: Sequence[Memory], queue: Queue, wait: Point | None) -> None:
        if wait:
            self._context.queue.call("Wait", _fence(wait).pointer, wait.value)

    def release(self, memories: Sequence[Memory], queue: Queue, signal: Point | None) -> None:
        if signal:
            self._context.queue.call("Signal", _fence(signal).pointer, signal.value)
        else:
            self._context.wait(queue)

    def _new_fence(self) -> Com:
        return self._context.device.create("CreateFence", "ID3D12Fence", 0, c.FENCE_FLAG_SHARED)

    def _semaphore(self, fence: Com) -> Semaphore:
        return Semaphore(D3D12_FENCE, fence, self._context.lease("fence", fence))

    def new_semaphore(self, kind: str) -> tuple[Semaphore, Handle]:
        fence = self._new_fence()
        return self._semaphore(fence), shared_handle(self._context, fence, kind)

    def import_semaphore(self, handle: Handle) -> Semaphore:
        return self._semaphore(self._context.device.create("OpenSharedHandle", "ID3D12Fence", handle.value))

    def wait_on_host(self, point: Point) -> None:
        wait_for(self._context.device, _fence(point), point.value, "The party that signals wait=")

    def signal_on_host(self, point: Point) -> None:
        _fence(point).call("Signal", point.value)


def _fence(point: Point) -> Com:
    return cast("Com", point.semaphore.value)
